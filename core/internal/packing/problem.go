// Package packing decides whether a gang's tasks fit a set of nodes all at
// once, for the gangs that greedy placement fails on.
//
// It is pure: the same problem and budget give the same answer. It assumes
// that requests are not negative and that the vectors of one problem have one
// length.
package packing

// Kind is a number of equal tasks.
type Kind struct {
	Request []int64 // dense over the problem's resources
	Count   int
}

// Bin is a node. Bins with equal Free, Takes and Class are interchangeable.
type Bin struct {
	Free  []int64 // a negative amount blocks only the kinds that ask for it
	Takes []bool  // Takes[k]: the node is eligible for kind k
	Class uint64  // whatever else tells nodes apart to the Rules, such as topology domains
}

// Rules judges the constraints among the members, and between them and tasks
// already placed. Add and Remove come in stack order. What Allows says may
// depend on which members were added, but not on the order they came in.
type Rules interface {
	Allows(kind, bin int) bool
	Add(kind, bin int)
	Remove(kind, bin int)
}

// Problem asks for a bin for every task of every kind.
type Problem struct {
	Kinds []Kind
	Bins  []Bin // of equal bins, the earlier are used first
	Rules Rules // nil if size and Takes are all that counts

	// OrderMatters says that Allows can turn from false to true as members are
	// added, as with affinity and spread. Otherwise a placement that the rules
	// allow in one order, they allow in any, and any part of it too.
	OrderMatters bool

	// Attempt counts the earlier calls that gave up on this problem. Each
	// attempt explores differently.
	Attempt int
}

// Verdict is what a search found out.
type Verdict int

// DoesNotFit is proved. GaveUp only says that the budget ran out.
const (
	Fits Verdict = iota
	DoesNotFit
	GaveUp
)

func (v Verdict) String() string {
	return [...]string{"fits", "does not fit", "gave up"}[v]
}

// Pick puts one task of a kind on a bin.
type Pick struct{ Kind, Bin int }
