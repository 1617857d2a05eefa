package packing

// rounding is a relative margin that keeps a bound in floating point, where
// totals cannot overflow, from ruling out an exact fit.
const rounding = 1e-9

// measure notes what the kinds could take of a group, and says whether that is
// anything at all.
func (m *model) measure(g *group) (useful bool) {
	g.usable = make([]float64, len(g.Free))
	for k := range m.kinds {
		n := m.holds(g, g.Free, k)
		useful = useful || n > 0
		m.kinds[k].slots += n * len(g.bins)
		for r, ask := range m.kinds[k].Request {
			g.usable[r] += float64(n) * float64(ask)
		}
	}
	for r := range m.room {
		g.usable[r] = min(g.usable[r], float64(max(g.Free[r], 0)))
		m.room[r] += float64(len(g.bins)) * g.usable[r]
	}
	return useful
}

// slack is how much usable room of a resource any placement leaves over.
func (m *model) slack(r int) float64 {
	return m.room[r]*(1+rounding) - m.asked[r]
}

// ruledOut says whether a kind lacks slots, or a resource lacks room.
func (m *model) ruledOut() bool {
	for _, k := range m.kinds {
		if k.slots < k.Count {
			return true
		}
	}
	for r := range m.room {
		if m.slack(r) < 0 {
			return true
		}
	}
	return false
}
