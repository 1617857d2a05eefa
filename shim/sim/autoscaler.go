package sim

import (
	"maps"
	"slices"
)

// pool is a Pool and the nodes that it has or has ordered.
type pool struct {
	*Pool
	// slots holds a node at the index that names it. A node that has been retired leaves nil.
	slots []*node
}

// bin is what is left of a node that is empty or on its way, as the autoscaler fills it in its mind.
type bin struct {
	pool *pool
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
		for _, n := range pool.slots {
			if n != nil && len(n.tasks) == 0 {
				bins = append(bins, bin{pool, maps.Clone(pool.Resources)})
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
				pool := p.order(g.spec)
				if pool == nil {
					break
				}
				bins = append(bins, bin{pool, maps.Clone(pool.Resources)})
			}
			for name, amount := range g.spec.Requests {
				bins[at].free[name] -= amount
			}
		}
	}
}

func (b bin) takes(t *Tasks) bool {
	for name, amount := range t.Requests {
		if amount > b.free[name] {
			return false
		}
	}
	for key, value := range t.Selector {
		if label, set := b.pool.Labels[key]; !set || label != value {
			return false
		}
	}
	return !slices.ContainsFunc(b.pool.Taints, func(taint string) bool { return !slices.Contains(t.Tolerate, taint) })
}

// order boots a node for the task in the first pool that suits it and may grow, and returns that pool or nil.
func (p *player) order(t *Tasks) *pool {
	for _, pool := range p.pools {
		slot := slices.Index(pool.slots, nil)
		if slot < 0 && len(pool.slots) == pool.Max || !(bin{pool, pool.Resources}).takes(t) {
			continue
		}
		if slot < 0 {
			slot, pool.slots = len(pool.slots), append(pool.slots, nil)
		}
		n := pool.node(slot, pool.Max)
		n.pool, pool.slots[slot] = pool, n
		p.agenda.planAside(p.now+pool.BootTime, func() {
			p.addNode(n)
			p.retireIfIdle(n)
			p.ledger.note(Event{AtMs: p.now.Milliseconds(), Kind: ScaledUp, Subject: pool.Name, Nodes: 1})
		})
		return pool
	}
	return nil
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
