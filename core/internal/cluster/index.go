package cluster

import (
	"iter"
	"math/bits"

	"github.com/allot-scheduler/allot/core/internal/ordered"
	"github.com/allot-scheduler/allot/core/internal/resource"
)

// index holds the open nodes in the order in which they are chosen, with their free resources as each entry's size,
// so that the first fit is found without a scan.
//
// A search that keeps meeting nodes outside some set, such as a shape's eligible nodes, earns that set one of the
// tree's marks, and skips them from then on. Marks only save time: no answer depends on which sets have one.
type index struct {
	tree   ordered.Tree[*Node]
	spread bool
	marked [64]nodeSet
	turn   int
}

// openMark is on every entry, so that the tree summarises it.
const openMark = 1

// nodeSet is a set of nodes that can earn a mark.
type nodeSet interface {
	has(*Node) bool
	// members yields at least the nodes that it has.
	members(*Cluster) iter.Seq[*Node]
	marker() *mark
}

type mark struct {
	bit    uint64
	wasted int
}

func (m *mark) marker() *mark { return m }

// nodeKey orders nodes for packing. Nodes with accelerators come last, so that other work leaves them alone. Equal
// nodes are scattered, so that a search for one zone's does not first pass all of another's.
type nodeKey struct {
	precious bool
	free     [3]int64
	scatter  ordered.Hash
}

// Before reports whether n is chosen before other when both take a task and it likes them equally.
func (n *Node) Before(other *Node) bool {
	a, b := &n.key, &other.key
	if a.precious != b.precious {
		return b.precious
	}
	for i := range a.free {
		if a.free[i] != b.free[i] {
			return a.free[i] < b.free[i]
		}
	}
	if a.scatter != b.scatter {
		return a.scatter < b.scatter
	}
	return n.Name < other.Name
}

// SetSpread chooses the emptiest node first, or the fullest.
func (c *Cluster) SetSpread(spread bool) {
	if spread != c.index.spread {
		c.index.spread = spread
		for n := range c.byName.All() {
			c.reindex(n)
		}
	}
}

func (c *Cluster) close(n *Node) {
	if n.Open() {
		c.countFree(n, -1)
		c.index.tree.Remove(&n.indexed)
	}
}

func (c *Cluster) reopen(n *Node) {
	c.measure(n)
	if n.resting || n.closed() != "" {
		return
	}
	n.indexed.Marks = openMark
	for _, set := range c.index.marked {
		if set != nil && set.has(n) {
			n.indexed.Marks |= set.marker().bit
		}
	}
	c.countFree(n, 1)
	c.index.tree.Insert(&n.indexed)
}

func (c *Cluster) reindex(n *Node) {
	if !n.Open() {
		c.measure(n)
		return
	}
	c.countFree(n, -1)
	c.measure(n)
	c.countFree(n, 1)
	c.index.tree.Fix(&n.indexed)
}

func (c *Cluster) measure(n *Node) {
	n.Free = n.Free[:0]
	for i, capacity := range n.Capacity {
		n.Free = append(n.Free, capacity-n.Ledger.Taken(i))
	}
	n.indexed.Size = n.Free
	n.key.precious = len(n.accelerators) > 0
	n.key.free = [3]int64{0, n.Free.At(resource.CPU), n.Free.At(resource.Memory)}
	for _, i := range n.accelerators {
		n.key.free[0] += n.Free[i]
	}
	if c.index.spread {
		n.key.free = [3]int64{-n.key.free[0], -n.key.free[1], -n.key.free[2]}
	}
}

func (c *Cluster) countFree(n *Node, sign int64) {
	c.Free.Grow(len(n.Free))
	for i, free := range n.Free {
		c.Free[i] += sign * max(free, 0)
	}
}

// waste records a visit to a node outside the set. Once those have cost as much as marking would, it marks the set.
func (c *Cluster) waste(set nodeSet, visits, size int) {
	m := set.marker()
	if m.wasted += visits; m.bit != 0 || m.wasted < 64+2*size {
		return
	}
	c.index.turn = c.index.turn%63 + 1
	if old := c.index.marked[c.index.turn]; old != nil {
		c.unmark(old)
	}
	m.bit, c.index.marked[c.index.turn] = 1<<c.index.turn, set
	c.remark(set, set.members(c))
}

// remark brings the set's mark up to date on some nodes.
func (c *Cluster) remark(set nodeSet, nodes iter.Seq[*Node]) {
	for n := range nodes {
		c.setMark(n, set.marker().bit, set.has(n))
	}
}

func (c *Cluster) unmark(set nodeSet) {
	m := set.marker()
	if m.bit == 0 {
		return
	}
	for n := range set.members(c) {
		c.setMark(n, m.bit, false)
	}
	c.index.marked[bits.TrailingZeros64(m.bit)], *m = nil, mark{}
}

func (c *Cluster) setMark(n *Node, bit uint64, on bool) {
	if n.Open() && (n.indexed.Marks&bit != 0) != on {
		c.Steps += 2
		n.indexed.Marks ^= bit
		c.index.tree.Fix(&n.indexed)
	}
}
