package packing

import (
	"math"
	"slices"
)

// The prices start high, so that bins first take the patterns that waste least,
// and move by half the shortage: at twice the shortage they swing and diverge.
const (
	firstPrice = 8
	priceRate  = 0.5
)

// balancer gives each bin a pattern, so that the patterns together cover the
// gang. It visits the bins in turn, and each takes the pattern that leaves the
// least shortage, squared. That alone would stall, so every kind is also wanted
// in a surplus, its price, which rises while the kind is short and falls while
// it is not. This is the method of multipliers: the prices tend to those of the
// linear relaxation, and the patterns wander close to its solution.
type balancer struct {
	*lister
	menus []menu // per group; nil where there are too many patterns
	seats []seat

	// Per kind.
	short  []float64 // tasks that the patterns lack; negative for a surplus
	price  []float64
	weight []float64 // its size, so that a large task counts for more
	want   []float64 // what the bin being visited should hold
}

type seat struct {
	group   int
	pattern pattern
}

// maxRefused is how many plans the rules may refuse before it is clear that
// they are the difficulty, and not the sizes.
const maxRefused = 8

func (m *model) balance() ([]Pick, Verdict) {
	b := newBalancer(m)
	listed := true
	for i := range m.groups {
		// Most steps may go to listing, and a group may take twice its part of those.
		patterns, complete := b.all(&m.groups[i], max(maxMenu, 2*(m.limit*3/4-m.steps)/(len(m.groups)-i+1)))
		switch {
		case !m.spend(0):
			return nil, GaveUp
		case !complete:
			patterns, listed = nil, false
		case len(patterns) == 0:
			return nil, DoesNotFit
		}
		b.menus = append(b.menus, patterns)
		b.seat(i)
	}
	order := slices.Clone(b.seats)
	for sweep, refused := 1, 0; refused < maxRefused && m.spend(1); sweep++ {
		if b.sweep(order) {
			if picks := m.follow(b.plan()); picks != nil {
				return picks, Fits
			}
			refused++
			b.scatter()
		}
		if listed && sweep&(sweep-1) == 0 && b.pricedOut() {
			return nil, DoesNotFit
		}
	}
	return nil, GaveUp
}

func newBalancer(m *model) *balancer {
	b := &balancer{lister: newLister(m), want: make([]float64, len(m.kinds))}
	for _, kind := range m.kinds {
		size := rounding
		for r, ask := range kind.Request {
			if ask > 0 {
				size += float64(ask) / m.room[r] * math.Pow(m.asked[r]/m.room[r], 4) // the scarce resources decide
			}
		}
		b.weight = append(b.weight, size)
		b.short = append(b.short, float64(kind.Count))
		b.price = append(b.price, firstPrice)
	}
	// A kind that weighs next to nothing would take too long to be heard.
	floor := slices.Max(b.weight) / 64
	for k := range b.weight {
		b.weight[k] = max(b.weight[k], floor)
	}
	return b
}

// seat starts each bin of a group on its part of the gang's mix.
func (b *balancer) seat(i int) {
	g := &b.groups[i]
	part := 1.0
	for r, asked := range b.asked {
		if asked > 0 {
			part = min(part, g.usable[r]/asked)
		}
	}
	var start pattern
	for k, kind := range b.kinds {
		b.want[k] = part*float64(kind.Count) + b.price[k]
	}
	if b.menus[i] != nil {
		start = b.closest(b.menus[i])
	} else {
		start = b.share(g, part)
	}
	for range g.bins {
		s := seat{i, make(pattern, len(b.kinds))}
		b.put(s, start)
		b.seats = append(b.seats, s)
	}
}

func (b *balancer) put(s seat, p pattern) {
	for k, n := range p {
		b.short[k] += float64(s.pattern[k] - n)
	}
	copy(s.pattern, p)
}

// sweep visits the bins in a new order and then moves the prices. It stops
// early and returns true if the patterns cover the gang.
func (b *balancer) sweep(order []seat) bool {
	shuffle(&b.dice, order)
	for _, s := range order {
		if slices.Max(b.short) <= 0 || !b.spend(2) {
			break
		}
		patterns := b.menus[s.group]
		if patterns == nil {
			patterns = b.near(&b.groups[s.group], s.pattern)
		}
		for k, n := range s.pattern {
			jitter := float64(b.dice.roll(9)-4) / 8 // breaks cycles
			b.want[k] = float64(n) + b.short[k] + b.price[k] + jitter
		}
		if len(patterns) > 0 {
			b.put(s, b.closest(patterns))
		}
	}
	for k, short := range b.short {
		b.price[k] = max(0, b.price[k]+priceRate*short)
	}
	return slices.Max(b.short) <= 0
}

// countsPerStep is how much of a menu is read in one step.
const countsPerStep = 16

// closest returns the pattern that falls least short of want.
func (b *balancer) closest(patterns menu) (best pattern) {
	b.spend(len(patterns) / countsPerStep)
	least, want, weight := math.Inf(1), b.want, b.weight
	for ; len(patterns) > 0; patterns = patterns[len(want):] {
		cost := 0.0
		for k, n := range patterns[:len(want)] {
			gap := want[k] - float64(n)
			gap += math.Abs(gap) // 0 for a surplus, without a branch
			cost += weight[k] * gap * gap
		}
		if cost < least {
			least, best = cost, pattern(patterns[:len(want)])
		}
	}
	return best
}

// plan returns a copy of the patterns, in the order of the bins.
func (b *balancer) plan() (plan []pattern) {
	for _, s := range b.seats {
		plan = append(plan, slices.Clone(s.pattern))
	}
	return plan
}

// scatter leaves a plan that the rules refused, by emptying some of its bins.
func (b *balancer) scatter() {
	empty := make(pattern, len(b.kinds))
	for _, s := range b.seats {
		if b.dice.roll(2) == 0 {
			b.put(s, empty)
		}
	}
}

// pricedOut says whether the prices prove that the gang does not fit: it is
// worth more than the bins can hold when each takes its dearest pattern.
func (b *balancer) pricedOut() bool {
	var gang, bins float64
	for k, kind := range b.kinds {
		gang += b.weight[k] * b.price[k] * float64(kind.Count)
	}
	for i, patterns := range b.menus {
		b.spend(len(patterns) / countsPerStep)
		dearest := 0.0
		for p := range slices.Chunk(patterns, len(b.kinds)) {
			worth := 0.0
			for k, n := range p {
				worth += b.weight[k] * b.price[k] * float64(n)
			}
			dearest = max(dearest, worth)
		}
		bins += dearest * float64(len(b.groups[i].bins))
	}
	return gang > bins*(1+rounding)
}
