package resource

// Charge is the way in which a task takes up a node and a queue.
type Charge uint8

const (
	// Live is a task that runs, or is being bound.
	Live Charge = iota
	// Leaving is a task that terminates. It counts for fit and max, and not for shares or gang minimums.
	Leaving
	// Held is room kept for a task that has a claim to it.
	Held
	// Reserved is room that a task waits to come free. It counts in no share, and may exceed what there is.
	Reserved
)

// Ledger is what a node or a queue is charged, by Charge.
type Ledger [Reserved + 1]Vector

// Taken is how much of resource i a newcomer cannot have. Holds are filled from what leaves, so the two overlap.
func (l *Ledger) Taken(i int) int64 {
	return l[Live].At(i) + max(l[Leaving].At(i), l[Held].At(i)+l[Reserved].At(i))
}

// Total adds up some of the charges.
func (l *Ledger) Total(charges ...Charge) (total Vector) {
	for _, charge := range charges {
		total.Add(l[charge], 1)
	}
	return total
}
