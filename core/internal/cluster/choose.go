package cluster

import (
	"math"

	"github.com/allot-scheduler/allot/core/internal/resource"
)

const (
	// fewNodes are quicker to try one by one than through the index.
	fewNodes = 64
	// softSpreadScore is what each task by which a domain exceeds the emptiest costs its nodes.
	softSpreadScore = -20
)

// choice is the first few nodes, in the partition's order, among those with the highest score so far.
type choice struct {
	score int
	nodes [maxLookahead]*Node
	count int
}

// Best returns the node that the task should have, or nil if none takes it. Among the nodes that its preferences score
// highest, that is the first in the partition's order, unless the task would strand accelerators there and fewer on one
// of the next few.
func (c *Cluster) Best(a *Ask) *Node {
	f := c.compute(a.Shape.filter)
	best := choice{score: math.MinInt}
	if few, ok := c.shortlist(a, fewNodes); ok {
		for _, n := range few {
			if c.Check(a, n) == NoMiss {
				best.offer(n, f.tierOf(n).score+c.score(a, n))
			}
		}
		return c.leastStranding(best.nodes[:best.count], a.Shape.Request)
	}
	ceiling := a.Shape.highestScore()
	for _, t := range f.tiers {
		if t.count > 0 && t.score+ceiling >= best.score {
			c.searchTier(a, t, t.score+ceiling, &best)
		}
	}
	return c.leastStranding(best.nodes[:best.count], a.Shape.Request)
}

func (best *choice) offer(n *Node, score int) {
	if score < best.score {
		return
	}
	if score > best.score {
		best.score, best.count = score, 0
	}
	at := best.count
	for at > 0 && n.Before(best.nodes[at-1]) {
		at--
	}
	if at < maxLookahead {
		copy(best.nodes[at+1:], best.nodes[at:best.count])
		best.nodes[at], best.count = n, min(best.count+1, maxLookahead)
	}
}

// searchTier walks the index until no later node can be chosen.
func (c *Cluster) searchTier(a *Ask, t *tier, ceiling int, best *choice) {
	need := openMark | t.bit
	for _, d := range a.Within {
		if d != nil {
			need |= d.bit
		}
	}
	// A term's mark shuns both its matches and its repellers, which is right only for a task that is both.
	var shunned *Term
	for _, term := range a.Shape.antiAffinity {
		if term.matches(a.Labels) {
			shunned, need = term, need|term.bit
			break
		}
	}
	var outsideTier, outsideDomain, repelled, highest int
	request := a.Shape.Request
	c.Steps += 4
	c.index.tree.Search(nil, func(free []int64, marks uint64) bool {
		return marks&need == need && resource.Vector(free).Holds(request)
	}, func(n *Node) bool {
		if !t.has(n) {
			c.Steps++
			outsideTier++
			return true
		}
		switch c.Check(a, n) {
		case NoMiss:
			score := t.score + c.score(a, n)
			best.offer(n, score)
			if score < ceiling {
				return true
			}
			highest++
			return highest < c.lookahead() && c.strands(n, request) > 0
		case MissTopology:
			outsideDomain++
		case MissAntiAffinity, MissRepelled:
			repelled++
		}
		return true
	})
	if outsideTier > 0 {
		c.waste(t, outsideTier, t.count)
	}
	for _, d := range a.Within {
		if d != nil && outsideDomain > 0 {
			c.waste(d, outsideDomain, len(d.Nodes))
		}
	}
	if shunned != nil && repelled > 0 {
		c.waste(shunned, repelled, 4*c.Len())
	}
}

// score is how much the task likes a node for the tasks around it.
func (c *Cluster) score(a *Ask, n *Node) (score int) {
	for _, p := range a.Shape.preferences {
		switch count := int(p.at(n).present); {
		case p.weight < 0:
			score += p.weight * count
		case count > 0:
			score += p.weight
		}
	}
	for _, rule := range a.Shape.softSpread {
		if rule.topology.Of(n) == nil {
			score += softSpreadScore * len(rule.levels) // worse than the fullest domain
		} else {
			score += softSpreadScore * int(max(rule.at(n).present-c.emptiest(rule.Term, 0), 0))
		}
	}
	return score
}

// highestScore is a bound on score.
func (s *Shape) highestScore() (score int) {
	for _, p := range s.preferences {
		if p.weight > 0 && p.occupied > 0 {
			score += p.weight
		}
	}
	return score
}
