package cluster

import (
	"iter"
	"slices"

	"github.com/allot-scheduler/allot/core/internal/resource"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// Shape is what a task needs from a node, with its constraints interned.
type Shape struct {
	Spec    *allotv1.Shape
	Request resource.Vector
	// Serial is unique in the partition. A shim's id can be used again.
	Serial uint64

	refs         int
	filter       *filter
	affinity     []*Term
	antiAffinity []*Term
	spread       []spread
	softSpread   []spread
	preferences  []preference
	nodeTokens   []*allotv1.Token
	wideTokens   []*allotv1.Token
	terms        []*Term // every term above
}

type spread struct {
	*Term
	maxSkew, minDomains int32
}

type preference struct {
	*Term
	weight int
}

// NewShape interns a shape, with one reference.
func (c *Cluster) NewShape(spec *allotv1.Shape) (*Shape, error) {
	request, err := c.Names.Intern(spec.GetRequest(), resource.MaxWorkNames)
	if err != nil {
		return nil, err
	}
	c.serial++
	s := &Shape{Spec: spec, Request: request, Serial: c.serial, refs: 1, filter: c.acquireFilter(&allotv1.Shape{
		NodeRules: spec.GetNodeRules(), Tolerations: spec.GetTolerations(), NodePreferences: spec.GetNodePreferences(),
	})}
	term := func(spec *allotv1.TaskTerm, scope *allotv1.Shape) *Term {
		t := c.acquireTerm(spec, scope)
		s.terms = append(s.terms, t)
		return t
	}
	for _, t := range spec.GetAffinity() {
		s.affinity = append(s.affinity, term(t, nil))
	}
	for _, t := range spec.GetAntiAffinity() {
		if t := term(t, nil); !slices.Contains(s.antiAffinity, t) {
			s.antiAffinity = append(s.antiAffinity, t)
		}
	}
	for _, rule := range spec.GetSpread() {
		scope := &allotv1.Shape{NodeRules: rule.GetScope(), Tolerations: spec.GetTolerations()}
		if !rule.GetHonorTaints() {
			scope.Tolerations = []*allotv1.Toleration{{Operator: allotv1.Operator_OPERATOR_EXISTS}}
		}
		if r := (spread{term(rule.GetTerm(), scope), rule.GetMaxSkew(), rule.GetMinDomains()}); rule.GetSoft() {
			s.softSpread = append(s.softSpread, r)
		} else {
			s.spread = append(s.spread, r)
		}
	}
	for _, p := range spec.GetTaskPreferences() {
		s.preferences = append(s.preferences, preference{term(p.GetTerm(), nil), int(p.GetWeight())})
	}
	for _, token := range spec.GetTokens() {
		if token.GetPartitionWide() {
			s.wideTokens = append(s.wideTokens, token)
		} else {
			s.nodeTokens = append(s.nodeTokens, token)
		}
	}
	return s, nil
}

// Retain takes one more reference.
func (s *Shape) Retain() *Shape {
	s.refs++
	return s
}

// ReleaseShape drops a reference, and with the last one all that the shape interned.
func (c *Cluster) ReleaseShape(s *Shape) {
	if s.refs--; s.refs > 0 {
		return
	}
	for _, t := range s.terms {
		c.releaseTerm(t)
	}
	c.releaseFilter(s.filter)
	c.Names.Release(s.Request)
}

// Relational reports whether the occupant and others can matter to each other by more than their size.
func (o *Occupant) Relational() bool {
	s := o.Shape
	return len(o.Labels.terms)+len(s.terms)+len(s.Spec.GetTokens())+len(s.Spec.GetAttachments()) > 0
}

// Attracted reports whether placing other tasks can make a node take this shape.
func (s *Shape) Attracted() bool { return len(s.affinity)+len(s.spread) > 0 }

// Ties yields the terms through which the occupant and tasks on other nodes can matter to each other. Nil stands for
// the partition-wide tokens.
func (o *Occupant) Ties() iter.Seq[*Term] {
	return func(yield func(*Term) bool) {
		for _, terms := range [2][]*Term{o.Labels.terms, o.Shape.terms} {
			for _, t := range terms {
				if !yield(t) {
					return
				}
			}
		}
		if len(o.Shape.wideTokens) > 0 {
			yield(nil)
		}
	}
}

// Topology is the one over which the term counts.
func (t *Term) Topology() *Topology { return t.topology }
