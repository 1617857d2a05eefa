package placetest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// Gang is members that ask to start in a world. Equal members share one shape, and are next to each other.
type Gang struct {
	World
	Members []Task
	// Required and Preferred are its job's topologies.
	Required, Preferred string
}

func (g Gang) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "required %q, preferred %q\n", g.Required, g.Preferred)
	for _, n := range g.Nodes {
		fmt.Fprintln(&text, "node", n)
	}
	for _, t := range slices.Concat(g.Placed, g.Members) {
		fmt.Fprintf(&text, "task on %q, pin %q, %v: %v\n", t.Node.GetName(), t.Pin, t.Labels, t.Shape)
	}
	return text.String()
}

// try puts a member on a node that takes it. Members come after the first so many placed tasks.
func (g *Gang) try(t Task, n *allotv1.Node, before int) bool {
	if g.Required != "" {
		value := n.GetLabels()[g.Required]
		if value == "" || len(g.Placed) > before && g.Placed[before].Node.GetLabels()[g.Required] != value {
			return false
		}
	}
	if !g.Takes(n, t) {
		return false
	}
	t.Node = n
	g.Placed = append(g.Placed, t)
	return true
}

// Fits tries every member on every node, in every order.
func (g Gang) Fits() bool {
	before, seen := len(g.Placed), map[string]bool{}
	g.Placed = slices.Clone(g.Placed)
	on := make([]byte, len(g.Members)) // each member's node, counted from 1
	var extend func() bool
	extend = func() bool {
		if done := len(g.Placed)-before == len(on); done || seen[string(on)] {
			return done
		}
		seen[string(on)] = true
		for i, t := range g.Members {
			if on[i] != 0 || i > 0 && on[i-1] == 0 && g.Members[i-1].Shape == t.Shape {
				continue
			}
			for at, n := range g.Nodes {
				if g.try(t, n, before) {
					if on[i] = byte(at + 1); extend() {
						return true
					}
					on[i], g.Placed = 0, g.Placed[:len(g.Placed)-1]
				}
			}
		}
		return false
	}
	return extend()
}

// Start is a member, by its index, and the name of its node.
type Start struct {
	Member int
	Node   string
}

// Check says what is wrong with starting the gang in this order.
func (g Gang) Check(starts []Start) error {
	before, started := len(g.Placed), map[int]bool{}
	g.Placed = slices.Clone(g.Placed)
	for _, s := range starts {
		at := slices.IndexFunc(g.Nodes, func(n *allotv1.Node) bool { return n.GetName() == s.Node })
		if started[s.Member] || !g.try(g.Members[s.Member], g.Nodes[at], before) {
			return fmt.Errorf("%v is not allowed, of %v", s, starts)
		}
		started[s.Member] = true
	}
	if len(starts) != len(g.Members) {
		return fmt.Errorf("%d of %d members started", len(starts), len(g.Members))
	}
	return nil
}

// FirstFitDecreasing reports whether the gang starts when each member, the largest first, takes the first node.
func (g Gang) FirstFitDecreasing() bool {
	before := len(g.Placed)
	g.Placed = slices.Clone(g.Placed)
	members := slices.Clone(g.Members)
	slices.SortStableFunc(members, func(a, b Task) int {
		return cmp.Compare(size(vector(b.Shape.GetRequest()), mediumNode), size(vector(a.Shape.GetRequest()), mediumNode))
	})
	return all(members, func(t Task) bool {
		return slices.ContainsFunc(g.Nodes, func(n *allotv1.Node) bool { return g.try(t, n, before) })
	})
}
