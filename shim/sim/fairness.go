package sim

import (
	"cmp"
	"slices"
)

// entitlement is how a queue stands against an ideal scheduler, which could cut tasks to any size and move them at no cost.
// Such a scheduler would divide what the queues hold together by guarantee, then by weight, giving none more than it
// asks or its max allows. All amounts are dominant shares of the cluster.
type entitlement struct {
	// holds and wants are of this moment, and include the queue's children. floor is the guaranteed part of wants.
	holds, wants, floor float64
	// demand is what wants measures, by resource.
	demand vector
	// owed sums its ideal part over the hours in which some task waited, and got how much of that it held.
	owed, got float64
}

// judge adds some hours of the present state to every queue's entitlement.
func (l *ledger) judge(hours float64) {
	l.weigh(&l.root)
	l.root.divide(l.root.holds, hours)
}

func (l *ledger) weigh(a *account) {
	a.holds, a.wants, a.demand = 0, 0, nil
	if a.placed+a.waiting == 0 {
		return
	}
	demand := l.vector(nil)
	if len(a.children) == 0 {
		demand.add(a.held, 1)
		demand.add(a.asked, 1)
		a.holds, a.wants = l.dominant(a.held), l.dominant(demand)
	}
	for _, child := range a.children {
		l.weigh(child)
		a.holds, a.wants = a.holds+child.holds, a.wants+child.wants
		demand.add(child.demand, 1)
	}
	allowed, guaranteed := 1.0, 0.0
	for i, amount := range demand {
		if amount > 0 && a != &l.root {
			allowed = min(allowed, a.max[i]/amount)
		}
	}
	a.wants = max(a.holds, a.wants*allowed)
	for i := range demand {
		demand[i] *= allowed
		if a != &l.root && l.capacity[i] > 0 {
			guaranteed = max(guaranteed, min(demand[i], a.guaranteed[i])/l.capacity[i])
		}
	}
	a.demand, a.floor = demand, min(guaranteed, a.wants)
}

// divide gives a queue its ideal part, and passes that down to its children by water-filling.
func (a *account) divide(part, hours float64) {
	a.owed += float64(part * hours)
	a.got += float64(min(part, a.holds) * hours)
	var wanting []*account
	var floors, weights float64
	for _, child := range a.children {
		if child.wants > 0 {
			wanting = append(wanting, child)
			floors, weights = floors+child.floor, weights+child.weight
		}
	}
	honoured := 1.0
	if floors > part {
		honoured = part / floors
	}
	slices.SortStableFunc(wanting, func(x, y *account) int {
		return cmp.Compare((x.wants-x.floor)/x.weight, (y.wants-y.floor)/y.weight)
	})
	rest := max(part-floors, 0)
	for _, child := range wanting {
		extra := min(child.wants-child.floor, rest*child.weight/weights)
		rest, weights = rest-extra, weights-child.weight
		child.divide(float64(child.floor*honoured)+extra, hours)
	}
}

// fairness is the part of what was owed that was held. With nothing owed there is no such part.
func fairness(got, owed float64) *float64 {
	if owed <= 0 {
		return nil
	}
	return new(round(got / owed))
}
