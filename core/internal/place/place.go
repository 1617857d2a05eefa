// Package place finds nodes for a job's next tasks: one task, or a gang as a whole. It works as a trial on the books,
// so each member sees those before it, and it leaves quota to its caller.
package place

import (
	"cmp"
	"slices"

	"github.com/allot-scheduler/allot/core/internal/cluster"
	"github.com/allot-scheduler/allot/core/internal/job"
	"github.com/allot-scheduler/allot/core/internal/packing"
	"github.com/allot-scheduler/allot/core/internal/resource"
)

// maxDoublings of a search's budget keep the longest hold of the partition's lock under ten milliseconds.
const maxDoublings = 3

// trial is one attempt to place some members.
type trial struct {
	books   *job.Books
	cluster *cluster.Cluster
	job     *job.Job
	kinds   []Kind
	attempt int
	budget  int
}

// Kind is members that are interchangeable.
type Kind struct {
	Ask   cluster.Ask
	Tasks []*job.Task
}

// Place tries to put all the members of one job on nodes. If they fit it leaves them there, live, as part of the
// books' trial. Attempt counts the earlier searches for them that gave up.
func Place(books *job.Books, members []*job.Task, attempt int) packing.Verdict {
	j := members[0].Job
	topology := j.Required != nil || j.Preferred != nil
	if len(members) == 1 && !topology {
		if ask := members[0].Ask(); put(books, members[0], &ask) {
			return packing.Fits
		}
		return packing.DoesNotFit
	}
	if !books.Cluster.Free.Holds(job.Total(members)) {
		return packing.DoesNotFit
	}
	t := &trial{
		books: books, cluster: books.Cluster, job: j, kinds: Kinds(books.Cluster, members),
		attempt: attempt, budget: packing.StepsPerMillisecond << min(attempt, maxDoublings),
	}
	if topology {
		return t.inTopology()
	}
	return t.within(job.Cell{})
}

// At tries to put each member on the node of the hold in the same place, as Place does.
func At(books *job.Books, members []*job.Task, nodes []*cluster.Node) bool {
	mark := books.Mark()
	for i, member := range members {
		if ask := member.Ask(); books.Cluster.Check(&ask, nodes[i]) != cluster.NoMiss {
			books.Undo(mark)
			return false
		}
		books.Try(member, nodes[i], resource.Live)
	}
	return true
}

func put(books *job.Books, task *job.Task, ask *cluster.Ask) bool {
	n := books.Cluster.Best(ask)
	if n != nil {
		books.Try(task, n, resource.Live)
	}
	return n != nil
}

// Kinds sorts members into kinds, the most constrained first: by how few nodes they may use, then the largest. Those
// that other tasks attract come last, since they may be waiting for another member.
func Kinds(c *cluster.Cluster, members []*job.Task) (kinds []Kind) {
	type key struct {
		shape   *cluster.Shape
		profile uint64
		pin     string
		trouble *job.Trouble
	}
	index := map[key]int{}
	for _, t := range members {
		k := key{t.Shape, t.Labels.Profile, t.Pin, t.Trouble}
		at, ok := index[k]
		if !ok {
			at, index[k], kinds = len(kinds), len(kinds), append(kinds, Kind{Ask: t.Ask()})
		}
		kinds[at].Tasks = append(kinds[at].Tasks, t)
	}
	choices := func(k Kind) int {
		switch {
		case len(k.Ask.Shape.Spec.GetAffinity()) > 0:
			return c.Len() + 1
		case k.Ask.Pin != "":
			return 0
		}
		return c.Eligible(k.Ask.Shape)
	}
	slices.SortStableFunc(kinds, func(a, b Kind) int {
		return cmp.Or(cmp.Compare(choices(a), choices(b)),
			cmp.Compare(b.Ask.Shape.Request.PartOf(c.Capacity), a.Ask.Shape.Request.PartOf(c.Capacity)))
	})
	return kinds
}

// In returns the kind's question, narrowed to a cell.
func (k *Kind) In(cell job.Cell) cluster.Ask {
	ask := k.Ask
	ask.Within = job.Cell{cmp.Or(cell[0], ask.Within[0]), cell[1]}
	return ask
}

// within places every member inside one cell: greedily, and if that strands one, by search.
func (t *trial) within(cell job.Cell) packing.Verdict {
	mark := t.books.Mark()
	stranded := t.greedy(cell, false)
	if stranded == nil {
		return packing.Fits
	}
	t.books.Undo(mark)
	if len(t.kinds) == 1 && (len(stranded.Tasks) == 1 || !stranded.Ask.Relational()) {
		return packing.DoesNotFit // one by one is the best that there is for tasks that are equal and independent
	}
	return t.search(cell)
}

// greedy gives each member that has no node its best in a cell, and returns a kind of which one found none. Unless it
// is to place as many as it can, it stops there.
func (t *trial) greedy(cell job.Cell, asManyAsCan bool) (stranded *Kind) {
	for i := range t.kinds {
		k := &t.kinds[i]
		ask := k.In(cell)
		for _, task := range k.Tasks {
			if task.Node == nil && !put(t.books, task, &ask) {
				stranded = k
				break
			}
		}
		if stranded != nil && !asManyAsCan {
			break
		}
	}
	return stranded
}
