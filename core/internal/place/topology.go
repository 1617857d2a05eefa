package place

import (
	"cmp"
	"math"
	"slices"

	"github.com/allot-scheduler/allot/core/internal/cluster"
	"github.com/allot-scheduler/allot/core/internal/job"
	"github.com/allot-scheduler/allot/core/internal/packing"
	"github.com/allot-scheduler/allot/core/internal/resource"
)

// area is a cell, or a whole required domain, with the room that it has for the members.
type area struct {
	cell job.Cell
	// slots is how many of each kind would fit if there were no other kind.
	slots []int
	free  resource.Vector
	// room is how many times over it holds the members that have no node, at most. Whole is whether it might hold all
	// that the job still has to start.
	room  float64
	whole bool
}

// inTopology keeps the job in the cells in which it is, else takes the tightest that fits so that large ones stay free.
func (t *trial) inTopology() packing.Verdict {
	verdict := packing.DoesNotFit
	tried := map[job.Cell]bool{}
	fits := func(cell job.Cell) bool {
		if tried[cell] {
			return false
		}
		tried[cell] = true
		if v := t.within(cell); v != packing.DoesNotFit {
			verdict = v
		}
		return verdict == packing.Fits
	}
	home := t.kinds[0].Ask.Within[0]
	for _, cell := range t.job.Cells() {
		if cell[0] == home && (cell[1] != nil || t.job.Preferred == nil) && fits(cell) {
			return packing.Fits
		}
	}
	if home != nil && t.job.Preferred == nil {
		return verdict
	}
	cells, domains := t.survey()
	for _, a := range t.rank(cells) {
		if a.room >= 1 && fits(a.cell) {
			return packing.Fits
		}
	}
	for _, a := range t.rank(domains) {
		if a.room >= 1 && (t.overFewCells(a.cell[0], cells) || fits(a.cell)) {
			return packing.Fits
		}
	}
	return verdict
}

// survey measures the preferred cells and the required domains. Without a required topology all nodes are one domain.
func (t *trial) survey() (cells, domains []*area) {
	areas := map[job.Cell]*area{}
	find := func(cell job.Cell) *area {
		a := areas[cell]
		if a == nil {
			a = &area{cell: cell, slots: make([]int, len(t.kinds))}
			if areas[cell] = a; cell[1] != nil {
				cells = append(cells, a)
			} else {
				domains = append(domains, a)
			}
		}
		return a
	}
	for i := range t.kinds {
		ask := &t.kinds[i].Ask
		for n := range t.cluster.Candidates(ask) {
			slots := n.Free.Times(ask.Shape.Request, math.MaxInt32)
			if slots == 0 {
				continue
			}
			counted := slices.ContainsFunc(t.kinds[:i], func(k Kind) bool {
				return n.Free.Holds(k.Ask.Shape.Request) && t.cluster.Suits(&k.Ask, n) == cluster.NoMiss
			})
			add := func(a *area) {
				if a.slots[i] += slots; !counted {
					a.free.Grow(len(n.Free))
					for r, free := range n.Free {
						a.free[r] += max(free, 0)
					}
				}
			}
			cell := t.job.CellOf(n)
			if add(find(job.Cell{cell[0]})); cell[1] != nil {
				add(find(cell))
			}
		}
	}
	return cells, domains
}

// rank sorts areas: those that might hold all of the job, the tightest first, and then the rest, the roomiest first.
// An elastic job so chooses a place in which it can grow.
func (t *trial) rank(areas []*area) []*area {
	var unplaced, all resource.Vector
	counts, waiting := make([]int, len(t.kinds)), map[*cluster.Shape]int{}
	for _, g := range t.job.Groups {
		waiting[g.Shape] += g.Count
		all.Add(g.Shape.Request, int64(min(g.Count, t.cluster.Capacity.Times(g.Shape.Request, g.Count)+1)))
	}
	for i, k := range t.kinds {
		for _, task := range k.Tasks {
			if task.Node == nil {
				counts[i]++
				unplaced.Add(task.Shape.Request, 1)
			} else if task.State != job.Ghost {
				waiting[task.Shape]--
				all.Add(task.Shape.Request, -1)
			}
		}
	}
	unused := t.job.Unused()
	for _, a := range areas {
		a.room, a.whole = math.Inf(1), a.free.Holds(all) && a.free.Holds(unused)
		for i, count := range counts {
			if count > 0 {
				a.room = min(a.room, float64(a.slots[i])/float64(count))
				a.whole = a.whole && a.slots[i] >= waiting[t.kinds[i].Ask.Shape]
			}
		}
		for r, amount := range unplaced {
			if amount > 0 {
				a.room = min(a.room, float64(a.free.At(r))/float64(amount))
			}
		}
		a.whole = a.whole && a.room >= 1
	}
	t.cluster.Steps += 8 * len(areas)
	slices.SortFunc(areas, func(a, b *area) int {
		switch {
		case a.whole && b.whole:
			return cmp.Or(cmp.Compare(a.room, b.room), job.CompareCells(a.cell, b.cell))
		case a.whole:
			return -1
		case b.whole:
			return 1
		}
		return cmp.Or(cmp.Compare(b.room, a.room), job.CompareCells(a.cell, b.cell))
	})
	return areas
}

// overFewCells spreads the members over the preferred cells of one domain: it fills the roomiest until the rest fit one.
func (t *trial) overFewCells(domain *cluster.Domain, cells []*area) bool {
	left := slices.DeleteFunc(slices.Clone(cells), func(a *area) bool { return a.cell[0] != domain })
	mark := t.books.Mark()
	for ; len(left) > 0; left = left[1:] {
		if t.greedy(t.rank(left)[0].cell, true) == nil {
			return true
		}
	}
	t.books.Undo(mark)
	return false
}
