package simulation

import (
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/allot-scheduler/allot/shim/sim"
)

// BenchmarkMonth reads and plays a month of a large cluster.
func BenchmarkMonth(b *testing.B) {
	var text strings.Builder
	workload := sim.Workload{Nodes: 5000, Queues: 10, Jobs: 50_000, Tasks: 1_000_000, Span: 30 * 24 * time.Hour, Load: 0.8, Seed: 1}
	if err := workload.Generate(&text); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		report, err := NewRun(parse(b, text.String()), zap.NewNop()).Play(b.Context())
		if err != nil {
			b.Fatal(err)
		}
		if report.Total.Finished != workload.Jobs {
			b.Fatalf("total = %+v", report.Total)
		}
		b.ReportMetric(float64(report.Total.Evictions), "evictions")
	}
}
