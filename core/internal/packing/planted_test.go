package packing

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
)

var plantedGangs = flag.Int("gangs", 40, "planted gangs for each workload")

// A planter makes a gang that is known to fit, by filling nodes with it.
type planter struct {
	*rand.Rand
	Problem
	members int
	alone   bool // a node holds at most one task of the first kind
}

// shapes are the ways to draw a request: millicores, MiB and GPUs.
var shapes = []func(*planter) []int64{
	func(p *planter) []int64 { // as people write them
		cpu := p.oneOf(1, 2, 3, 4, 6, 8, 12, 16, 24, 30)
		return []int64{cpu * 1000, cpu * p.oneOf(1, 2, 4, 6, 8) << 10, p.oneOf(0, 0, 0, 1, 1, 2, 4)}
	},
	func(p *planter) []int64 { // whole numbers
		return []int64{(1 + p.Int64N(32)) * 1000, (1 + p.Int64N(128)) << 10, p.Int64N(4)}
	},
	func(p *planter) []int64 { // odd amounts of one order of size
		return []int64{4000 + p.Int64N(16000), 16000 + p.Int64N(64000), p.Int64N(3)}
	},
}

func (p *planter) oneOf(values ...int64) int64 { return values[p.IntN(len(values))] }

// fill draws tasks into free until it holds most of them or none fits.
func (p *planter) fill(free []int64, most int) (kinds []int, left []int64) {
	left = slices.Clone(free)
	for len(kinds) < most {
		order := p.Perm(len(p.Kinds))
		i := slices.IndexFunc(order, func(k int) bool {
			return fits(p.Kinds[k].Request, left) && (!p.alone || k > 0 || !slices.Contains(kinds, 0))
		})
		if i < 0 {
			break
		}
		kinds = append(kinds, order[i])
		subtract(left, p.Kinds[order[i]].Request)
	}
	return kinds, left
}

func (p *planter) add(free []int64, kinds []int) {
	p.Bins = append(p.Bins, Bin{Free: free, Takes: slices.Repeat([]bool{true}, len(p.Kinds))})
	for _, k := range kinds {
		p.Kinds[k].Count++
		p.members--
	}
}

// full adds a node of the given size, filled in the best of several tries.
func (p *planter) full(free []int64, tries int) {
	var best []int
	least := 4.0
	for range tries {
		if kinds, left := p.fill(free, p.members); size(left, free) < least {
			best, least = kinds, size(left, free)
		}
	}
	p.add(free, best)
}

// tailored adds a node that is larger than its tasks by at most percent.
func (p *planter) tailored(tasks int, percent int64) {
	room := []int64{1 << 40, 1 << 40, 1 << 40}
	kinds, left := p.fill(room, min(tasks, p.members))
	subtract(room, left)
	for r := range room {
		room[r] += p.Int64N(room[r]*percent/100 + 1)
	}
	p.add(room, kinds)
}

func (p *planter) leftover() []int64 {
	return []int64{(8 + p.Int64N(88)) * 1000, (32 + p.Int64N(480)) << 10, p.Int64N(9)}
}

var (
	mediumNode = []int64{64_000, 256 << 10, 8}
	largeNode  = []int64{192_000, 768 << 10, 16}
)

var workloads = []struct {
	name    string
	addNode func(*planter)
}{
	{"equal nodes", func(p *planter) { p.full(mediumNode, 1) }},
	{"equal nodes almost full", func(p *planter) { p.full(mediumNode, 30) }},
	{"large nodes almost full", func(p *planter) { p.full(largeNode, 30) }},
	{"three node sizes", func(p *planter) { p.full([][]int64{mediumNode, largeNode, {32_000, 256 << 10, 0}}[p.IntN(3)], 5) }},
	{"leftovers", func(p *planter) { p.full(p.leftover(), 1) }},
	{"leftovers almost full", func(p *planter) { p.full(p.leftover(), 30) }},
	{"1-4 a node, no slack", func(p *planter) { p.tailored(1+p.IntN(4), 0) }},
	{"2-8 a node, no slack", func(p *planter) { p.tailored(2+p.IntN(7), 0) }},
	{"2-8 a node, 2% slack", func(p *planter) { p.tailored(2+p.IntN(7), 2) }},
	{"2-8 a node, 10% slack", func(p *planter) { p.tailored(2+p.IntN(7), 10) }},
	{"8-16 a node, no slack", func(p *planter) { p.tailored(8+p.IntN(9), 0) }},
	{"8-16 a node, 2% slack", func(p *planter) { p.tailored(8+p.IntN(9), 2) }},
	{"16-48 a node, no slack", func(p *planter) { p.tailored(16+p.IntN(33), 0) }},
	{"16-48 a node, 2% slack", func(p *planter) { p.tailored(16+p.IntN(33), 2) }},
	{"almost full, and eligibility", func(p *planter) {
		before := slices.Clone(p.Kinds)
		p.full(mediumNode, 30)
		for k, kind := range p.Kinds {
			p.Bins[len(p.Bins)-1].Takes[k] = kind.Count > before[k].Count || p.IntN(2) == 0
		}
	}},
	{"almost full, and anti-affinity", func(p *planter) {
		p.Rules, p.alone = &testRules{apart: [][2]int{{0, 0}}}, true
		p.full(mediumNode, 30)
	}},
	{"full, and zone spread", func(p *planter) {
		p.Rules, p.OrderMatters = &testRules{spread: []int{0}}, true
		kinds, _ := p.fill(mediumNode, max(1, p.members/zones))
		for zone := range uint64(zones) {
			p.add(mediumNode, kinds)
			p.Bins[len(p.Bins)-1].Class = zone
		}
	}},
	{"no slack, and useless nodes", func(p *planter) {
		p.tailored(2+p.IntN(7), 0)
		p.add([]int64{p.Int64N(1000), p.Int64N(1 << 20), p.Int64N(9)}, nil)
	}},
	{"no slack, and one spare node", func(p *planter) {
		if p.tailored(2+p.IntN(7), 0); p.members == 0 {
			p.add(slices.Clone(p.Kinds[0].Request), nil)
		}
	}},
}

func plant(seed uint64, addNode func(*planter)) Problem {
	p := &planter{Rand: rand.New(rand.NewPCG(seed, 2))}
	p.members = 8 + p.IntN(249)
	shape := shapes[p.IntN(len(shapes))]
	for range p.oneOf(2, 3, 4, 5, 5, 6, 6, 6) {
		p.Kinds = append(p.Kinds, Kind{Request: shape(p)})
	}
	for p.members > 0 {
		addNode(p)
	}
	p.Shuffle(len(p.Bins), func(i, j int) { p.Bins[i], p.Bins[j] = p.Bins[j], p.Bins[i] })
	if r, ok := p.Rules.(*testRules); ok {
		r.bins = p.Bins
	}
	return p.Problem
}

func fits(request, free []int64) bool {
	for r, ask := range request {
		if ask > free[r] {
			return false
		}
	}
	return true
}

func subtract(free, request []int64) {
	for r, ask := range request {
		free[r] -= ask
	}
}

func size(v, node []int64) (sum float64) {
	for r := range v {
		sum += float64(v[r]) / float64(max(node[r], 1))
	}
	return sum
}

func firstFitDecreasing(p Problem) bool {
	l := newLedger(p)
	var order []int
	for k := range p.Kinds {
		order = append(order, k)
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(size(p.Kinds[b].Request, mediumNode), size(p.Kinds[a].Request, mediumNode))
	})
	for _, k := range order {
		for b := range p.Bins {
			for l.add(k, b) {
			}
		}
	}
	return l.done()
}

// persist calls Solve as placement does, with a budget that doubles, and
// returns the last verdict and the number of calls.
func persist(t testing.TB, p Problem) (verdict Verdict, calls int) {
	for verdict = GaveUp; verdict == GaveUp && p.Attempt < 6; p.Attempt++ {
		verdict, _ = solve(t, p, StepsPerMillisecond<<min(p.Attempt, 5))
	}
	return verdict, p.Attempt
}

func TestPlantedGangsStart(t *testing.T) {
	var gangs, started, greedy int
	for _, w := range workloads {
		var fit, atOnce, ffd int
		for seed := range uint64(*plantedGangs) {
			p := plant(seed, w.addNode)
			if firstFitDecreasing(plant(seed, w.addNode)) {
				ffd++
			}
			switch verdict, calls := persist(t, p); verdict {
			case DoesNotFit:
				t.Fatalf("%s, seed %d: ruled out a gang that fits: %s", w.name, seed, describe(p))
			case Fits:
				if fit++; calls == 1 {
					atOnce++
				}
			}
		}
		t.Logf("%-30s of %d: %4d start, %4d in the first call; first-fit-decreasing %4d", w.name, *plantedGangs, fit, atOnce, ffd)
		gangs, started, greedy = gangs+*plantedGangs, started+fit, greedy+ffd
	}
	t.Logf("of %d gangs %d start; first-fit-decreasing %d", gangs, started, greedy)
	if started*100 < gangs*99 || greedy*2 > gangs {
		t.Error("want 99% to start, and first-fit-decreasing to fail at least half")
	}
}

// BenchmarkStep shows what a step costs, which StepsPerMillisecond rests on.
func BenchmarkStep(b *testing.B) {
	for _, w := range workloads {
		var problems []Problem
		for seed := range uint64(20) {
			problems = append(problems, plant(seed, w.addNode))
		}
		b.Run(w.name, func(b *testing.B) {
			total := 0
			for b.Loop() {
				for _, p := range problems {
					_, _, steps := Solve(p, 4*StepsPerMillisecond)
					total += steps
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(total), "ns/step")
		})
	}
}
