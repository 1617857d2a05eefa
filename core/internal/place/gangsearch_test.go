package place

import (
	"flag"
	"slices"
	"testing"

	"github.com/allot-scheduler/allot/core/internal/packing"
	"github.com/allot-scheduler/allot/core/internal/placetest"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

var (
	smallGangs   = flag.Uint64("small", 2000, "small gangs to compare with brute force")
	plantedGangs = flag.Uint64("gangs", 6, "planted gangs for each workload")
)

func TestSmallGangsAgreeWithBruteForce(t *testing.T) {
	var fit, hard uint64
	for seed := range *smallGangs {
		g := placetest.SmallGang(seed)
		want := packing.DoesNotFit
		if g.Fits() {
			if want, fit = packing.Fits, fit+1; !g.FirstFitDecreasing() {
				hard++
			}
		}
		f := newFixture(t, g)
		if got, _ := f.persist(); got != want {
			t.Fatalf("seed %d: %v, but by brute force it %v\n%v", seed, got, want, g)
		}
		if err := g.Check(f.starts()); want == packing.Fits && err != nil {
			t.Fatalf("seed %d: %v\n%v", seed, err, g)
		}
	}
	t.Logf("of %d gangs %d fit, and first-fit-decreasing misses %d of those", *smallGangs, fit, hard)
	if fit < *smallGangs/5 || hard < *smallGangs/50 {
		t.Error("the gangs are too easy or too hard to show anything")
	}
}

func TestPlantedGangsStart(t *testing.T) {
	var gangs, started, greedy uint64
	for _, w := range placetest.Workloads {
		var fit, atOnce, ffd uint64
		for seed := range *plantedGangs {
			g := w.Plant(seed)
			if g.FirstFitDecreasing() {
				ffd++
			}
			f := newFixture(t, g)
			switch verdict, calls := f.persist(); verdict {
			case packing.DoesNotFit:
				t.Fatalf("%s, seed %d: ruled out a gang that fits", w.Name, seed)
			case packing.Fits:
				if err := g.Check(f.starts()); err != nil {
					t.Fatalf("%s, seed %d: %v", w.Name, seed, err)
				}
				if fit++; calls == 1 {
					atOnce++
				}
			}
		}
		t.Logf("%-30s of %d: %4d start, %4d in the first call; first-fit-decreasing %4d", w.Name, *plantedGangs, fit, atOnce, ffd)
		gangs, started, greedy = gangs+*plantedGangs, started+fit, greedy+ffd
	}
	t.Logf("of %d gangs %d start; first-fit-decreasing %d", gangs, started, greedy)
	if started*100 < gangs*99 || greedy*2 > gangs {
		t.Error("want 99% to start, and first-fit-decreasing to fail at least half")
	}
}

// These are too large to try every arrangement of, and common enough that giving up on them would not do.
func TestLargeGangsWithRelationsAreDecidedAtOnce(t *testing.T) {
	with := func(s *allotv1.Shape, size int64) *allotv1.Shape {
		s.Request = placetest.Amounts(size, 0)
		return s
	}
	nearOwn := with(&allotv1.Shape{Affinity: placetest.Terms("rack", "w")}, 4)
	nearHead := with(&allotv1.Shape{Affinity: placetest.Terms("rack", "head")}, 4)
	onePerHost := with(&allotv1.Shape{AntiAffinity: placetest.Terms("host", "w")}, 1)
	onePerRack := with(&allotv1.Shape{AntiAffinity: placetest.Terms("rack", "w")}, 1)
	even := with(&allotv1.Shape{Spread: []*allotv1.Spread{placetest.Even("rack", "w")}}, 4)
	port := with(&allotv1.Shape{Tokens: []*allotv1.Token{{Name: "port"}}}, 1)
	head := members(1, "head", cpus(2))
	for name, c := range map[string]struct {
		members []placetest.Task
		want    packing.Verdict
	}{
		"near each other":                {members(100, "w", nearOwn), packing.Fits},
		"near each other, one too many":  {members(101, "w", nearOwn), packing.DoesNotFit},
		"near their head":                {slices.Concat(members(99, "w", nearHead), head), packing.Fits},
		"near their head, one too many":  {slices.Concat(members(100, "w", nearHead), head), packing.DoesNotFit},
		"one per host":                   {slices.Concat(members(650, "w", onePerHost), head), packing.Fits},
		"one per host, one too many":     {slices.Concat(members(651, "w", onePerHost), head), packing.DoesNotFit},
		"one per rack, one too many":     {slices.Concat(members(22, "w", onePerRack), head), packing.DoesNotFit},
		"one port, one too many":         {slices.Concat(members(651, "w", port), head), packing.DoesNotFit},
		"even over racks":                {slices.Concat(members(21*60+1, "w", even), head), packing.Fits},
		"even over racks, one too many":  {slices.Concat(members(21*60+2, "w", even), head), packing.DoesNotFit},
		"near a task that is not there":  {members(50, "w", nearHead), packing.DoesNotFit},
		"larger than any node, and rest": {slices.Concat(members(500, "w", cpus(1)), members(1, "head", cpus(9))), packing.DoesNotFit},
	} {
		g := placetest.Gang{World: racks(append(slices.Repeat([]int{30}, 20), 50)...), Members: c.members}
		if got := newFixture(t, g).start(0, len(g.Members)); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

// BenchmarkStep shows what a step costs, which every budget rests on.
func BenchmarkStep(b *testing.B) {
	for _, w := range placetest.Workloads {
		b.Run(w.Name, func(b *testing.B) {
			var fixtures []*fixture
			for seed := range uint64(20) {
				fixtures = append(fixtures, newFixture(b, w.Plant(seed)))
			}
			steps := 0
			for b.Loop() {
				for _, f := range fixtures {
					f.Cluster.Steps = 0
					Place(&f.Books, f.members, 2)
					f.Undo(0)
					steps += f.Cluster.Steps
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(steps), "ns/step")
		})
	}
}
