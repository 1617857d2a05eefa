package cluster

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"

	"github.com/allot-scheduler/allot/core/internal/resource"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// softTaintScore is what an untolerated soft taint costs a node: more than the strongest single preference gives.
const softTaintScore = -150

// filter caches the part of a shape's check that depends only on a node's description. Shapes that differ in size
// share one. It is computed when a task first needs a node, and kept up to date from then on.
type filter struct {
	key  string
	refs int
	spec *allotv1.Shape // only rules, tolerations and node preferences

	computed bool
	eligible bitset
	count    int
	tiers    []*tier // the most preferred first
	// These two are worked out on demand, and dropped when a node changes.
	domains map[string]int
	sizes   []resource.Vector
}

// tier is the eligible nodes that a filter likes equally.
type tier struct {
	mark
	score int
	nodes bitset
	count int
}

func (t *tier) has(n *Node) bool { return t.nodes.has(n.slot) }

func (t *tier) members(c *Cluster) iter.Seq[*Node] { return c.nodesIn(t.nodes) }

func (c *Cluster) acquireFilter(spec *allotv1.Shape) *filter {
	key := canonical(spec)
	f := c.filters[key]
	if f == nil {
		f = &filter{key: key, spec: spec}
		c.filters[key] = f
	}
	f.refs++
	return f
}

func (c *Cluster) releaseFilter(f *filter) {
	if f.refs--; f.refs > 0 {
		return
	}
	for _, t := range f.tiers {
		c.unmark(t)
	}
	c.computed.Remove(f)
	delete(c.filters, f.key)
}

func (c *Cluster) compute(f *filter) *filter {
	if !f.computed {
		f.computed = true
		c.computed.Add(f)
		c.Steps += c.Len()
		for _, n := range c.slots {
			if n != nil {
				f.add(n)
			}
		}
	}
	return f
}

func (f *filter) add(n *Node) {
	hard, soft := untolerated(f.spec.GetTolerations(), n.Spec)
	if hard != nil || brokenRule(f.spec.GetNodeRules(), n.Spec) != nil {
		return
	}
	score := soft * softTaintScore
	for _, preference := range f.spec.GetNodePreferences() {
		if Matches(preference.GetSelector(), n.Spec.GetLabels()) {
			score += int(preference.GetWeight())
		}
	}
	at, found := slices.BinarySearchFunc(f.tiers, score, func(t *tier, score int) int { return cmp.Compare(score, t.score) })
	if !found {
		f.tiers = slices.Insert(f.tiers, at, &tier{score: score})
	}
	f.tiers[at].nodes.set(n.slot, true)
	f.tiers[at].count++
	f.eligible.set(n.slot, true)
	f.count, f.domains, f.sizes = f.count+1, nil, nil
}

func (f *filter) remove(n *Node) {
	if t := f.tierOf(n); t != nil {
		t.nodes.set(n.slot, false)
		t.count--
		f.eligible.set(n.slot, false)
		f.count, f.domains, f.sizes = f.count-1, nil, nil
	}
}

func (f *filter) tierOf(n *Node) *tier {
	for _, t := range f.tiers {
		if t.has(n) {
			return t
		}
	}
	return nil
}

// domainCount is how many domains hold an eligible node.
func (c *Cluster) domainCount(f *filter, topology *Topology) int {
	count, ok := f.domains[topology.Key]
	if !ok {
		for _, d := range topology.domains {
			if slices.ContainsFunc(d.Nodes, func(n *Node) bool { return f.eligible.has(n.slot) }) {
				count++
			}
		}
		if f.domains == nil {
			f.domains = map[string]int{}
		}
		f.domains[topology.Key] = count
	}
	return count
}

// largest returns the capacities of the eligible open nodes, less those that another of them holds.
func (c *Cluster) largest(f *filter) []resource.Vector {
	if f.sizes == nil {
		f.sizes = []resource.Vector{}
		for n := range c.nodesIn(f.eligible) {
			c.Steps++
			if n.closed() == "" && !slices.ContainsFunc(f.sizes, func(v resource.Vector) bool { return v.Holds(n.Capacity) }) {
				f.sizes = append(slices.DeleteFunc(f.sizes, n.Capacity.Holds), n.Capacity)
			}
		}
	}
	return f.sizes
}

// bitset is a set of node slots.
type bitset []uint64

func (b bitset) has(slot int) bool { return slot>>6 < len(b) && b[slot>>6]&(1<<(slot&63)) != 0 }

func (b *bitset) set(slot int, on bool) {
	for len(*b) <= slot>>6 {
		*b = append(*b, 0)
	}
	if (*b)[slot>>6] &^= 1 << (slot & 63); on {
		(*b)[slot>>6] |= 1 << (slot & 63)
	}
}

func (c *Cluster) nodesIn(set bitset) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for i, word := range set {
			for ; word != 0; word &= word - 1 {
				if !yield(c.slots[i<<6+bits.TrailingZeros64(word)]) {
					return
				}
			}
		}
	}
}
