package place

import (
	"slices"

	"github.com/allot-scheduler/allot/core/internal/cluster"
	"github.com/allot-scheduler/allot/core/internal/job"
	"github.com/allot-scheduler/allot/core/internal/ordered"
	"github.com/allot-scheduler/allot/core/internal/packing"
	"github.com/allot-scheduler/allot/core/internal/resource"
)

// search states the gang as a packing problem over the nodes of a cell that have room for some member, and solves it.
func (t *trial) search(cell job.Cell) packing.Verdict {
	if t.budget <= 0 {
		return packing.GaveUp
	}
	problem := packing.Problem{Attempt: t.attempt}
	r := &rules{trial: t, placed: make([]int, len(t.kinds))}
	width, relational := 0, false
	for _, k := range t.kinds {
		width = max(width, len(k.Ask.Shape.Request))
		relational = relational || k.Ask.Relational()
		problem.OrderMatters = problem.OrderMatters || k.Ask.Shape.Attracted()
	}
	takes := map[*cluster.Node][]bool{}
	for i := range t.kinds {
		k := &t.kinds[i]
		problem.Kinds = append(problem.Kinds, packing.Kind{Request: dense(k.Ask.Shape.Request, width), Count: len(k.Tasks)})
		ask, slots := k.In(cell), 0
		for n := range t.cluster.Candidates(&ask) {
			if !n.Free.Holds(ask.Shape.Request) || !problem.OrderMatters && t.cluster.Relations(&ask, n) != cluster.NoMiss {
				continue
			}
			if takes[n] == nil {
				takes[n], r.nodes = make([]bool, len(t.kinds)), append(r.nodes, n)
			}
			takes[n][i] = true
			slots += n.Free.Times(ask.Shape.Request, len(k.Tasks))
		}
		if slots < len(k.Tasks) {
			return packing.DoesNotFit
		}
	}
	slices.SortFunc(r.nodes, func(a, b *cluster.Node) int {
		if a.Before(b) {
			return -1
		}
		return 1
	})
	if relational {
		problem.Rules = r
	}
	topologies := t.topologies()
	for _, n := range r.nodes {
		bin := packing.Bin{Free: dense(n.Free, width), Takes: takes[n]}
		if relational {
			bin.Class = uint64(classOf(n, topologies))
		}
		problem.Bins = append(problem.Bins, bin)
	}

	picks, verdict, steps := packing.Solve(problem, t.budget)
	t.budget -= steps
	t.cluster.Steps += steps
	for _, pick := range picks {
		r.Add(pick.Kind, pick.Bin)
	}
	return verdict
}

func dense(v resource.Vector, width int) []int64 {
	out := make([]int64, width)
	for i := range out {
		out[i] = max(v.At(i), 0)
	}
	return out
}

// topologies returns those through which the members are tied to other tasks.
func (t *trial) topologies() (topologies []*cluster.Topology) {
	for _, k := range t.kinds {
		for term := range k.Ask.Ties() {
			if term != nil && !slices.Contains(topologies, term.Topology()) {
				topologies = append(topologies, term.Topology())
			}
		}
	}
	return topologies
}

// classOf tells apart nodes that differ to the members' relations. Two nodes that are each a domain of their own, and
// hold nothing that has relations, do not differ.
func classOf(n *cluster.Node, topologies []*cluster.Topology) (class ordered.Hash) {
	if len(n.Spec.GetAttachmentLimits()) > 0 || slices.ContainsFunc(n.Occupants, (*cluster.Occupant).Relational) {
		return class.Text(n.Name)
	}
	for _, topology := range topologies {
		if d := topology.Of(n); d != nil && len(d.Nodes) > 1 {
			class += ordered.Hash(0).Text(topology.Key).Text(d.Value)
		} else if d != nil {
			class += ordered.Hash(0).Text(topology.Key)
		}
	}
	return class
}

// rules lets the search judge relations by the one check that there is, on the books themselves.
type rules struct {
	*trial
	nodes  []*cluster.Node
	placed []int
}

func (r *rules) Allows(kind, bin int) bool {
	return r.cluster.Relations(&r.kinds[kind].Ask, r.nodes[bin]) == cluster.NoMiss
}

func (r *rules) Add(kind, bin int) {
	r.books.Try(r.kinds[kind].Tasks[r.placed[kind]], r.nodes[bin], resource.Live)
	r.placed[kind]++
}

func (r *rules) Remove(kind, _ int) {
	r.books.Undo(r.books.Mark() - 1)
	r.placed[kind]--
}
