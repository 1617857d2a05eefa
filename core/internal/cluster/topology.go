package cluster

import (
	"iter"
	"maps"
	"slices"
)

// Topology groups the present nodes by their value of one label.
type Topology struct {
	Key string

	cluster *Cluster
	refs    int
	bySlot  []domainPlace
	domains map[string]*Domain
}

type domainPlace struct {
	domain *Domain
	at     int
}

// Domain is the nodes with one value of a label. It lasts as long as it has one.
type Domain struct {
	mark
	Value string
	// Nodes are in no particular order.
	Nodes []*Node

	topology *Topology
}

func (d *Domain) has(n *Node) bool { return d.topology.Of(n) == d }

func (d *Domain) members(*Cluster) iter.Seq[*Node] { return slices.Values(d.Nodes) }

// AcquireTopology returns the topology of a label, which is kept up to date until it is released. It is nil for no label.
func (c *Cluster) AcquireTopology(key string) *Topology {
	if key == "" {
		return nil
	}
	t := c.topologies[key]
	if t == nil {
		t = &Topology{Key: key, cluster: c, domains: map[string]*Domain{}}
		c.topologies[key] = t
		c.Steps += c.Len()
		for n := range c.byName.All() {
			t.add(n)
		}
	}
	t.refs++
	return t
}

// Release undoes AcquireTopology.
func (t *Topology) Release() {
	if t == nil {
		return
	}
	if t.refs--; t.refs == 0 {
		for _, d := range t.domains {
			t.cluster.unmark(d)
		}
		delete(t.cluster.topologies, t.Key)
	}
}

// Of returns the domain of a present node, or nil if it lacks the label or there is no topology.
func (t *Topology) Of(n *Node) *Domain {
	if t == nil {
		return nil
	}
	return t.bySlot[n.slot].domain
}

// Domain returns the domain with that value, or nil.
func (t *Topology) Domain(value string) *Domain { return t.domains[value] }

// Domains returns the domains by value.
func (t *Topology) Domains() []*Domain {
	domains := make([]*Domain, 0, len(t.domains))
	for _, value := range slices.Sorted(maps.Keys(t.domains)) {
		domains = append(domains, t.domains[value])
	}
	return domains
}

func (t *Topology) add(n *Node) {
	if missing := len(t.cluster.slots) - len(t.bySlot); missing > 0 {
		t.bySlot = append(t.bySlot, make([]domainPlace, missing)...)
	}
	value, ok := n.Spec.GetLabels()[t.Key]
	if !ok {
		return
	}
	d := t.domains[value]
	if d == nil {
		d = &Domain{Value: value, topology: t}
		t.domains[value] = d
	}
	t.bySlot[n.slot] = domainPlace{d, len(d.Nodes)}
	d.Nodes = append(d.Nodes, n)
}

func (t *Topology) remove(n *Node) {
	place := t.bySlot[n.slot]
	d := place.domain
	if d == nil {
		return
	}
	end := len(d.Nodes) - 1
	d.Nodes[place.at], t.bySlot[d.Nodes[end].slot] = d.Nodes[end], place
	d.Nodes[end], d.Nodes, t.bySlot[n.slot] = nil, d.Nodes[:end], domainPlace{}
	if end == 0 {
		t.cluster.unmark(d)
		delete(t.domains, d.Value)
	}
}
