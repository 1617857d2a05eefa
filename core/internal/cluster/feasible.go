package cluster

import (
	"iter"
	"slices"

	"github.com/allot-scheduler/allot/core/internal/resource"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// Ask is a task in search of a node.
type Ask struct {
	*Occupant
	// Pin is the name of the only node that will do, if there is one.
	Pin string
	// Avoid names nodes that have refused it.
	Avoid []string
	// Topology, if set, is a label that the node must have.
	Topology *Topology
	// Within are domains that the node must be in. Either may be nil.
	Within [2]*Domain
}

// Miss is the first constraint that a node fails.
type Miss uint8

// The constraints, in the order in which they are checked. Those from MissRoom on depend on what occupies the nodes.
const (
	NoMiss Miss = iota
	MissClosed
	MissPin
	MissFilter
	MissRefused
	MissTopology
	MissRoom
	MissToken
	MissAttachments
	MissAffinity
	MissAntiAffinity
	MissRepelled
	MissSpread
)

// Check is the one test of whether a present node takes a task. Placement, eviction, reservation and explanation all
// use it, and it sees whatever a trial has put on the nodes.
func (c *Cluster) Check(a *Ask, n *Node) Miss {
	if miss := c.Suits(a, n); miss != NoMiss {
		return miss
	}
	if !n.Free.Holds(a.Shape.Request) {
		return MissRoom
	}
	return c.Relations(a, n)
}

// Suits is the part of Check that does not depend on what occupies the nodes.
func (c *Cluster) Suits(a *Ask, n *Node) Miss {
	c.Steps++
	switch {
	case !n.Open():
		return MissClosed
	case a.Pin != "" && a.Pin != n.Name:
		return MissPin
	case !c.compute(a.Shape.filter).eligible.has(n.slot):
		return MissFilter
	case slices.Contains(a.Avoid, n.Name):
		return MissRefused
	case a.Topology != nil && a.Topology.Of(n) == nil,
		a.Within[0] != nil && !a.Within[0].has(n), a.Within[1] != nil && !a.Within[1].has(n):
		return MissTopology
	}
	return NoMiss
}

// Relations is the part of Check that concerns other tasks, their size aside.
func (c *Cluster) Relations(a *Ask, n *Node) Miss {
	s := a.Shape
	switch {
	case !a.Relational():
		return NoMiss
	case len(s.Spec.GetTokens()) > 0 && c.takenToken(s, n) != nil:
		return MissToken
	case len(s.Spec.GetAttachments()) > 0 && c.fullAttachment(s, n) != "":
		return MissAttachments
	case len(s.affinity) > 0 && !attracted(a, n):
		return MissAffinity
	}
	for _, t := range s.antiAffinity {
		if count := t.at(n); count.present+count.held > 0 {
			return MissAntiAffinity
		}
	}
	for _, t := range a.Labels.terms {
		if len(t.repellers) > 0 && t.at(n).repellers > 0 {
			return MissRepelled
		}
	}
	for _, rule := range s.spread {
		if c.skewed(a, rule, n) {
			return MissSpread
		}
	}
	return NoMiss
}

func attracted(a *Ask, n *Node) bool {
	met, first := true, true
	for _, t := range a.Shape.affinity {
		if t.topology.Of(n) == nil {
			return false
		}
		met = met && t.at(n).present > 0
		first = first && t.occupied == 0 && t.matches(a.Labels)
	}
	return met || first
}

func (c *Cluster) skewed(a *Ask, rule spread, n *Node) bool {
	count := rule.at(n).present
	if rule.matches(a.Labels) {
		count++
	}
	return rule.topology.Of(n) == nil || count-c.emptiest(rule.Term, rule.minDomains) > rule.maxSkew
}

func clashes(token *allotv1.Token, with []*allotv1.Token) bool {
	return slices.ContainsFunc(with, func(other *allotv1.Token) bool {
		return token.GetName() == other.GetName() && (!token.GetShared() || !other.GetShared()) &&
			(token.GetPart() == "" || other.GetPart() == "" || token.GetPart() == other.GetPart())
	})
}

// tokenHolders yields each token of the shape that is taken, with an occupant that has it.
func (c *Cluster) tokenHolders(s *Shape, n *Node) iter.Seq2[*allotv1.Token, *Occupant] {
	return func(yield func(*allotv1.Token, *Occupant) bool) {
		for _, token := range s.nodeTokens {
			c.Steps += len(n.Occupants) / 4
			for _, o := range n.Occupants {
				if clashes(token, o.Shape.nodeTokens) && !yield(token, o) {
					return
				}
			}
		}
		for _, token := range s.wideTokens {
			for _, o := range c.wideTokens[token.GetName()] {
				if clashes(token, o.Shape.wideTokens) && !yield(token, o) {
					return
				}
			}
		}
	}
}

func (c *Cluster) takenToken(s *Shape, n *Node) *allotv1.Token {
	for token := range c.tokenHolders(s, n) {
		return token
	}
	return nil
}

// fullAttachment returns a kind of which the shape would take the node past its limit, or "".
func (c *Cluster) fullAttachment(s *Shape, n *Node) string {
	limits := n.Spec.GetAttachmentLimits()
	if len(limits) == 0 {
		return ""
	}
	c.Steps += len(n.Occupants)
	attached, counts := map[[2]string]bool{}, map[string]int32{}
	attach := func(a *allotv1.Attachment) (added bool) {
		key := [2]string{a.GetKind(), a.GetId()}
		if added = !attached[key]; added {
			attached[key] = true
			counts[a.GetKind()]++
		}
		return added
	}
	for _, a := range n.Spec.GetAttached() {
		attach(a)
	}
	for _, o := range n.Occupants {
		for _, a := range o.Shape.Spec.GetAttachments() {
			attach(a)
		}
	}
	for _, a := range s.Spec.GetAttachments() {
		if limit, limited := limits[a.GetKind()]; limited && attach(a) && counts[a.GetKind()] > limit {
			return a.GetKind()
		}
	}
	return ""
}

// Obstacles returns the occupants of any node whose going might mend the task's relations on this one. They come in
// no particular order, and may repeat.
func (c *Cluster) Obstacles(a *Ask, n *Node) (obstacles []*Occupant) {
	for _, o := range c.tokenHolders(a.Shape, n) {
		obstacles = append(obstacles, o)
	}
	if c.fullAttachment(a.Shape, n) != "" {
		for _, o := range n.Occupants {
			if len(o.Shape.Spec.GetAttachments()) > 0 {
				obstacles = append(obstacles, o)
			}
		}
	}
	inDomain := func(t *Term, o *Occupant) {
		if c.Steps++; t.topology.Of(o.Node) == t.topology.Of(n) {
			obstacles = append(obstacles, o)
		}
	}
	matchesOf := func(t *Term) {
		if !t.has(n) {
			for o := range t.placed() {
				inDomain(t, o)
			}
		}
	}
	for _, t := range a.Shape.antiAffinity {
		matchesOf(t)
	}
	for _, rule := range a.Shape.spread {
		if c.skewed(a, rule, n) {
			matchesOf(rule.Term)
		}
	}
	for _, t := range a.Labels.terms {
		if t.at(n).repellers > 0 {
			for o := range t.repellers {
				inDomain(t, o)
			}
		}
	}
	return obstacles
}

// Suitable reports whether some node would take the task if it were empty.
func (c *Cluster) Suitable(a *Ask) bool {
	request := a.Shape.Request
	if !slices.ContainsFunc(c.largest(c.compute(a.Shape.filter)), func(v resource.Vector) bool { return v.Holds(request) }) {
		return false
	}
	if a.Pin == "" && a.Topology == nil {
		return true
	}
	for n := range c.Candidates(a) {
		if n.Capacity.Holds(request) {
			return true
		}
	}
	return false
}

// Candidates yields the nodes that suit the task, in no particular order.
func (c *Cluster) Candidates(a *Ask) iter.Seq[*Node] {
	nodes := c.nodesIn(c.compute(a.Shape.filter).eligible)
	if few, ok := c.shortlist(a, c.Len()); ok {
		nodes = slices.Values(few)
	}
	return func(yield func(*Node) bool) {
		for n := range nodes {
			if c.Suits(a, n) == NoMiss && !yield(n) {
				return
			}
		}
	}
}

// Eligible is how many nodes the shape's rules and tolerations allow.
func (c *Cluster) Eligible(s *Shape) int { return c.compute(s.filter).count }

// shortlist returns at most limit nodes outside which none suits the task, if its pin or a domain gives such a list.
func (c *Cluster) shortlist(a *Ask, limit int) (nodes []*Node, ok bool) {
	if a.Pin != "" {
		if n := c.nodes[a.Pin]; n != nil && n.Present() {
			nodes = []*Node{n}
		}
		return nodes, true
	}
	for _, d := range a.Within {
		if d != nil && len(d.Nodes) <= limit {
			nodes, limit, ok = d.Nodes, len(d.Nodes), true
		}
	}
	return nodes, ok
}
