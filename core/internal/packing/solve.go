package packing

// StepsPerMillisecond is about how many steps make a millisecond of work.
const StepsPerMillisecond = 40_000

// Solve searches for about budget steps, after one pass over the bins that is
// not counted. The picks come in an order in which the rules allowed each, and
// every Add is undone before Solve returns.
func Solve(p Problem, budget int) (picks []Pick, verdict Verdict, steps int) {
	m := newModel(p)
	if m.ruledOut() {
		return nil, DoesNotFit, 0
	}
	m.limit = budget
	picks, verdict = m.backtrack()
	return picks, verdict, m.steps
}
