package cluster

import (
	"iter"
	"slices"

	"github.com/allot-scheduler/allot/core/internal/ordered"
	"github.com/allot-scheduler/allot/core/internal/resource"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// Term counts, per domain, the placed tasks that one task term matches, so that affinity, anti-affinity and spread
// are each a look-up. As a set of nodes, it is those in whose domain it counts nothing.
type Term struct {
	mark
	key      string
	id       uint64
	refs     int
	spec     *allotv1.TaskTerm
	topology *Topology
	// scope is set for a spread term, which counts only live tasks, and only on these nodes.
	scope *filter
	sets  map[*LabelSet]struct{}

	tallies map[*Domain]tally
	// repellers are the placed tasks that have this term as anti-affinity.
	repellers map[*Occupant]struct{}
	// occupied is how many domains hold a match, levels[c] how many hold exactly c, and floor is at most the least c.
	occupied int
	levels   []int32
	floor    int32
}

type tally struct {
	// present tasks attract and repel. Room that is only held for a task repels, but cannot satisfy an affinity.
	present, held, repellers int32
}

func (t *Term) at(n *Node) tally { return t.tallies[t.topology.Of(n)] }

func (t *Term) has(n *Node) bool { return t.at(n) == tally{} }

func (t *Term) members(c *Cluster) iter.Seq[*Node] { return c.byName.All() }

func (t *Term) matches(s *LabelSet) bool { return slices.Contains(s.terms, t) }

// acquireTerm interns a term. For a spread term, scope describes the nodes that count.
func (c *Cluster) acquireTerm(spec *allotv1.TaskTerm, scope *allotv1.Shape) *Term {
	key := canonical(&allotv1.Shape{Affinity: []*allotv1.TaskTerm{spec}})
	if scope != nil {
		key += "\x00" + canonical(scope)
	}
	t := c.terms[key]
	if t == nil {
		c.serial++
		t = &Term{
			key: key, id: ordered.Mix(c.serial), spec: spec, topology: c.AcquireTopology(spec.GetTopologyKey()),
			sets: map[*LabelSet]struct{}{}, tallies: map[*Domain]tally{}, repellers: map[*Occupant]struct{}{},
		}
		if scope != nil {
			t.scope = c.compute(c.acquireFilter(scope))
		}
		c.terms[key] = t
		c.labels.file(t)
		for o := range t.placed() {
			c.countMatch(t, o, 1)
		}
	}
	t.refs++
	return t
}

func (c *Cluster) releaseTerm(t *Term) {
	if t.refs--; t.refs > 0 {
		return
	}
	c.unmark(t)
	c.labels.unfile(t)
	t.topology.Release()
	if t.scope != nil {
		c.releaseFilter(t.scope)
	}
	delete(c.terms, t.key)
}

// placed yields the matching occupants of present nodes, in no particular order.
func (t *Term) placed() iter.Seq[*Occupant] {
	return func(yield func(*Occupant) bool) {
		for s := range t.sets {
			for o := s.placed; o != nil; o = o.next {
				if o.Node.Present() && !yield(o) {
					return
				}
			}
		}
	}
}

func (c *Cluster) countMatch(t *Term, o *Occupant, sign int32) {
	d := t.topology.Of(o.Node)
	if d == nil || t.scope != nil && (o.Charge != resource.Live || !t.scope.eligible.has(o.Node.slot)) {
		return
	}
	count := t.tallies[d]
	if o.Charge >= resource.Held {
		count.held += sign
	} else {
		t.level(count.present, -1)
		count.present += sign
		t.level(count.present, 1)
	}
	c.setTally(t, d, count)
}

func (c *Cluster) countRepeller(t *Term, o *Occupant, sign int32) {
	d := t.topology.Of(o.Node)
	if d == nil {
		return
	}
	if delete(t.repellers, o); sign > 0 {
		t.repellers[o] = struct{}{}
	}
	count := t.tallies[d]
	count.repellers += sign
	c.setTally(t, d, count)
}

func (c *Cluster) setTally(t *Term, d *Domain, count tally) {
	c.Steps += 2
	before := len(t.tallies)
	if count == (tally{}) {
		delete(t.tallies, d)
	} else {
		t.tallies[d] = count
	}
	if t.bit != 0 && len(t.tallies) != before {
		c.remark(t, d.members(c))
	}
}

func (t *Term) level(count, sign int32) {
	if count == 0 {
		return
	}
	for int(count) >= len(t.levels) {
		t.levels = append(t.levels, 0)
	}
	t.levels[count] += sign
	if t.occupied += int(sign); sign > 0 {
		t.floor = min(t.floor, count)
	}
}

// emptiest is the count of the spread term's emptiest domain.
func (c *Cluster) emptiest(t *Term, minDomains int32) int32 {
	if t.occupied == 0 || t.occupied < max(int(minDomains), c.domainCount(t.scope, t.topology)) {
		return 0
	}
	for t.levels[t.floor] == 0 {
		t.floor++
	}
	return t.floor
}
