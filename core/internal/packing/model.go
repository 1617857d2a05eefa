package packing

import (
	"cmp"
	"math"
	"slices"
)

// model is a problem with its symmetry taken out: equal bins form a group, and
// what can play no part is gone.
type model struct {
	kinds  []kind // most constrained first
	groups []group
	tasks  int

	rules        Rules
	orderMatters bool

	steps, limit int
}

type kind struct {
	Kind
	id    int // index in the problem
	slots int // how many would fit if no other kind were there
}

type group struct {
	Bin
	bins []int // indices in the problem, no more than there are tasks
}

func newModel(p Problem) *model {
	m := &model{rules: p.Rules, orderMatters: p.Rules != nil && p.OrderMatters}
	for id, k := range p.Kinds {
		if k.Count > 0 {
			m.kinds = append(m.kinds, kind{Kind: k, id: id})
			m.tasks += k.Count
		}
	}
	m.groups = slices.DeleteFunc(groupBins(p.Bins, m.tasks), func(g group) bool {
		useless := true
		for k := range m.kinds {
			n := m.holds(&g, g.Free, k)
			m.kinds[k].slots += n * len(g.bins)
			useless = useless && n == 0
		}
		return useless
	})
	slices.SortStableFunc(m.kinds, func(a, b kind) int { return cmp.Compare(a.slots, b.slots) })
	return m
}

// groupBins gathers equal bins, and keeps the first few of each group.
func groupBins(bins []Bin, keep int) []group {
	var groups []group
	byHash := map[uint64]int{}
	at := -1
	for i := range bins {
		b := &bins[i]
		for h := uint64(0); at < 0 || !b.equal(&groups[at].Bin); h++ {
			key := b.hash() + h
			var known bool
			if at, known = byHash[key]; !known {
				at = len(groups)
				byHash[key] = at
				groups = append(groups, group{Bin: *b})
			}
		}
		if g := &groups[at]; len(g.bins) < keep {
			g.bins = append(g.bins, i)
		}
	}
	return groups
}

func (b *Bin) equal(o *Bin) bool {
	return b.Class == o.Class && slices.Equal(b.Free, o.Free) && slices.Equal(b.Takes, o.Takes)
}

func (b *Bin) hash() uint64 {
	h := mix(b.Class)
	for _, f := range b.Free {
		h = mix(h + uint64(f))
	}
	for _, takes := range b.Takes {
		if h *= 3; takes {
			h++
		}
	}
	return mix(h)
}

// mix scatters the bits of x (the SplitMix64 finaliser).
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// holds is how many tasks of kind k fit a bin of g that has free left.
func (m *model) holds(g *group, free []int64, k int) int {
	if !g.Takes[m.kinds[k].id] {
		return 0
	}
	n := int64(m.kinds[k].Count)
	for r, ask := range m.kinds[k].Request {
		if ask == 0 {
			continue
		}
		if free[r] < ask {
			return 0
		}
		n = min(n, free[r]/ask)
	}
	return int(n)
}

// take takes n tasks of kind k out of free, or gives them back if n is negative.
func (m *model) take(free []int64, k, n int) {
	for r, ask := range m.kinds[k].Request {
		free[r] -= int64(n) * ask
	}
}

// spend counts steps, and says whether the search may go on.
func (m *model) spend(steps int) bool {
	m.steps += steps
	return m.steps <= m.limit
}

// ruledOut applies the bounds that cost one pass over the groups: each kind
// needs its slots, and each resource its total in room that some kind can use.
func (m *model) ruledOut() bool {
	for _, k := range m.kinds {
		if k.slots < k.Count {
			return true
		}
	}
	return slices.ContainsFunc(m.slack(), func(s float64) bool { return s < 0 })
}

// rounding is a relative margin that keeps a bound in floating point, where
// totals cannot overflow, from ruling out an exact fit.
const rounding = 1e-9

// slack is, for each resource, the usable room less what the tasks ask.
func (m *model) slack() []float64 {
	if len(m.kinds) == 0 {
		return nil
	}
	slack := make([]float64, len(m.kinds[0].Request))
	usable := make([]float64, len(slack))
	for i := range m.groups {
		g := &m.groups[i]
		clear(usable)
		for k := range m.kinds {
			n := float64(m.holds(g, g.Free, k))
			for r, ask := range m.kinds[k].Request {
				usable[r] += n * float64(ask)
			}
		}
		for r, free := range g.Free {
			slack[r] += float64(len(g.bins)) * math.Min(usable[r], float64(max(free, 0))) * (1 + rounding)
		}
	}
	for _, k := range m.kinds {
		for r, ask := range k.Request {
			slack[r] -= float64(k.Count) * float64(ask)
		}
	}
	return slack
}
