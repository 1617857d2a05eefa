package sim

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// pool is a Pool and the nodes that it has or has ordered.
type pool struct {
	*Pool
	// slots holds a node at the index that names it. It is nil where one was retired or never ordered.
	slots []*node
}

// bin is what is left of a node that is empty or on its way, as the autoscaler fills it in its mind.
type bin struct {
	pool *pool
	slot int
	free map[string]int64
}

// scaleUp orders nodes for the tasks that ask for one. Like a real autoscaler it sees those tasks and nothing else:
// no queue, no gang and no task that does not exist yet.
func (p *player) scaleUp() {
	p.asking = slices.DeleteFunc(p.asking, func(g *group) bool {
		g.listed = g.wantsNodes > 0 && g.waiting > 0
		return !g.listed
	})
	if len(p.asking) == 0 {
		return
	}
	var bins []bin
	for _, pool := range p.pools {
		for slot, n := range pool.slots {
			if n != nil && len(n.tasks) == 0 {
				bins = append(bins, pool.bin(slot))
			}
		}
	}
	for _, g := range p.asking {
		at := 0 // The bins before it have no room for this group's tasks.
		for range min(g.wantsNodes, g.waiting) {
			for at < len(bins) && !bins[at].takes(g.spec) {
				at++
			}
			if at == len(bins) {
				pool, slot := p.order(g.spec)
				if pool == nil {
					break
				}
				bins = append(bins, pool.bin(slot))
			}
			for name, amount := range g.spec.Requests {
				bins[at].free[name] -= amount
			}
		}
	}
}

func (p *pool) bin(slot int) bin { return bin{p, slot, maps.Clone(p.Resources)} }

// selected returns the range of slots whose nodes have all of a selector's labels.
func (p *pool) selected(selector map[string]string) (from, to int) {
	to = p.Max
	for key, value := range selector {
		if label, set := p.Labels[key]; set {
			if label != value {
				return 0, 0
			}
			continue
		}
		size := min(p.Domains[key], p.Max)
		number, _ := strconv.Atoi(strings.TrimPrefix(value, p.Name+"-"))
		if size == 0 || number < 1 || number > p.Max || p.domain(number) != value {
			return 0, 0
		}
		from, to = max(from, (number-1)*size), min(to, number*size)
	}
	return from, to
}

func (b bin) takes(t *Tasks) bool {
	for name, amount := range t.Requests {
		if amount > b.free[name] {
			return false
		}
	}
	if from, to := b.pool.selected(t.Selector); b.slot < from || b.slot >= to {
		return false
	}
	return !slices.ContainsFunc(b.pool.Taints, func(taint string) bool { return !slices.Contains(t.Tolerate, taint) })
}

// order boots a node for the task in the first free slot that suits it, and returns where. The pool is nil for none.
func (p *player) order(t *Tasks) (*pool, int) {
	for _, pool := range p.pools {
		slot, _ := pool.selected(t.Selector)
		for slot < len(pool.slots) && pool.slots[slot] != nil {
			slot++
		}
		if !(bin{pool, slot, pool.Resources}).takes(t) {
			continue
		}
		for len(pool.slots) <= slot {
			pool.slots = append(pool.slots, nil)
		}
		n := pool.node(slot, pool.Max)
		n.pool, pool.slots[slot] = pool, n
		p.agenda.planAside(p.now+pool.BootTime, func() {
			p.addNode(n)
			p.retireIfIdle(n)
			p.ledger.note(Event{AtMs: p.now.Milliseconds(), Kind: ScaledUp, Subject: pool.Name, Nodes: 1})
		})
		return pool, slot
	}
	return nil, 0
}

func (p *player) retireIfIdle(n *node) {
	if n.pool == nil || n.pool.IdleTime == 0 || len(n.tasks) > 0 {
		return
	}
	n.retirement = p.agenda.planAside(p.now+n.pool.IdleTime, func() {
		p.removeNode(n)
		n.pool.slots[slices.Index(n.pool.slots, n)] = nil
		p.ledger.note(Event{AtMs: p.now.Milliseconds(), Kind: ScaledDown, Subject: n.pool.Name, Nodes: 1})
	})
}
