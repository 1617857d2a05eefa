package integration_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

var observed = workload{nodes: 10_000, queues: 100, depth: 1, tasks: 500_000, jobSize: 100, shapes: 20}

// place sends a workload's nodes, calls ready, and returns how long it then takes to place all the tasks.
func (r *rig) place(ready func()) time.Duration {
	r.exchange(batches(slices.Collect(r.workload.nodeFacts())), true, nil)
	var facts []*allotv1.Fact
	for j := range r.workload.jobs() {
		facts = append(facts, r.workload.jobFacts(j, r.shapes)...)
	}
	ready()
	runtime.GC()
	placed, start := 0, time.Now()
	r.exchange(batches(facts), true, func(d *allotv1.Decision) { placed += len(d.GetBind().GetAssignments()) })
	if placed != r.workload.tasks {
		r.b.Fatalf("placed %d of %d tasks", placed, r.workload.tasks)
	}
	return time.Since(start)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// BenchmarkQueries reads every page of each list of a large partition, from the request to the decoded reply, and then
// copies the partition.
func BenchmarkQueries(b *testing.B) {
	r := startRig(b, observed)
	defer r.stop()
	r.place(func() {})
	runtime.GC()
	type page interface{ GetNextPageToken() string }
	ctx := b.Context()
	tasks := func(request *allotv1.ListTasksRequest) func(string) (page, error) {
		return func(token string) (page, error) {
			request.PageToken = token
			return r.core.ListTasks(ctx, request)
		}
	}
	for _, list := range []struct {
		name string
		read func(token string) (page, error)
	}{
		{"queues", func(string) (page, error) { return r.core.ListQueues(ctx, &allotv1.ListQueuesRequest{}) }},
		{"nodes", func(token string) (page, error) {
			return r.core.ListNodes(ctx, &allotv1.ListNodesRequest{PageToken: token})
		}},
		{"nodes-by-label", func(token string) (page, error) {
			return r.core.ListNodes(ctx, &allotv1.ListNodesRequest{PageToken: token, Labels: map[string]string{zoneLabel: "zone-3"}})
		}},
		{"jobs", func(token string) (page, error) {
			return r.core.ListJobs(ctx, &allotv1.ListJobsRequest{PageToken: token})
		}},
		{"jobs-waiting", func(token string) (page, error) {
			return r.core.ListJobs(ctx, &allotv1.ListJobsRequest{PageToken: token, Waiting: true})
		}},
		{"tasks", tasks(&allotv1.ListTasksRequest{})},
		{"tasks-by-queue", tasks(&allotv1.ListTasksRequest{Queue: "q7"})},
		{"tasks-by-name", tasks(&allotv1.ListTasksRequest{Names: []string{"team/job-77-7"}})},
		{"tasks-by-job", tasks(&allotv1.ListTasksRequest{Job: jobID(77)})},
		{"decisions", func(token string) (page, error) {
			return r.core.ListDecisions(ctx, &allotv1.ListDecisionsRequest{PageToken: token})
		}},
	} {
		b.Run(list.name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				for token, first := "", true; first || token != ""; first = false {
					start := time.Now()
					reply, err := list.read(token)
					if err != nil {
						b.Fatal(err)
					}
					times, token = append(times, time.Since(start)), reply.GetNextPageToken()
				}
			}
			slices.Sort(times)
			b.ReportMetric(milliseconds(times[len(times)/2]), "page-p50-ms")
			b.ReportMetric(milliseconds(times[len(times)*99/100]), "page-p99-ms")
			b.ReportMetric(milliseconds(times[len(times)-1]), "page-max-ms")
		})
	}
	b.Run("what-if", func(b *testing.B) {
		stop := r.probe()
		for b.Loop() {
			reply, err := r.core.WhatIf(ctx, &allotv1.WhatIfRequest{RemoveNodes: []string{nodeName(0), nodeName(1)}})
			if err != nil || len(reply.QueuesAfter) != observed.queues+1 {
				b.Fatal(err)
			}
		}
		times := stop()
		b.ReportMetric(milliseconds(times[len(times)*99/100]), "batch-p99-ms")
		b.ReportMetric(milliseconds(times[len(times)-1]), "batch-max-ms")
	})
}

// probe times an empty batch's way through the live partition a hundred times a second. Stop returns the times in order.
func (r *rig) probe() (stop func() []time.Duration) {
	var times []time.Duration
	var stopped atomic.Bool
	var probing sync.WaitGroup
	probing.Go(func() {
		for ticks := time.Tick(10 * time.Millisecond); !stopped.Load(); <-ticks {
			start := time.Now()
			r.shim.Settle()
			times = append(times, time.Since(start))
		}
	})
	return func() []time.Duration {
		stopped.Store(true)
		probing.Wait()
		slices.Sort(times)
		return times
	}
}

// BenchmarkWatchers places the same tasks alone, and watched by 50 readers of the queues and by what a dashboard asks
// for. The readers decode their messages on the same cores. Give it several iterations: it compares the medians.
func BenchmarkWatchers(b *testing.B) {
	watches := append(slices.Repeat([]*allotv1.WatchRequest{{Queues: true, IntervalMs: 1000}}, 50), &allotv1.WatchRequest{
		Queues: true, Nodes: true, Jobs: true, Decisions: []allotv1.DecisionKind{allotv1.DecisionKind_DECISION_KIND_EVICT},
		// A dashboard waits a second more for each 2,500 nodes.
		IntervalMs: 5000,
	})
	var alone, watched []time.Duration
	var moments atomic.Int64
	for b.Loop() {
		r := startRig(b, observed)
		alone = append(alone, r.place(func() {}))
		r.stop()

		r = startRig(b, observed)
		ctx, cancel := context.WithCancel(b.Context())
		var synced, reading sync.WaitGroup
		watched = append(watched, r.place(func() {
			for _, request := range watches {
				synced.Add(1)
				reading.Go(func() {
					if err := r.watch(ctx, request, sync.OnceFunc(synced.Done), &moments); ctx.Err() == nil {
						b.Error(err)
					}
				})
			}
			synced.Wait()
		}))
		cancel()
		reading.Wait()
		r.stop()
	}
	rate := func(times []time.Duration) float64 {
		slices.Sort(times)
		return float64(observed.tasks) / times[len(times)/2].Seconds()
	}
	b.ReportMetric(rate(alone), "alone-placed/s")
	b.ReportMetric(rate(watched), "watched-placed/s")
	b.ReportMetric(100*(1-rate(watched)/rate(alone)), "cost-%")
	b.ReportMetric(float64(moments.Load())/float64(len(watches)*len(watched)), "updates/watcher")
}

// watch reads until it fails. It calls synced after the snapshot, and counts the moments that follow.
func (r *rig) watch(ctx context.Context, request *allotv1.WatchRequest, synced func(), moments *atomic.Int64) error {
	defer synced()
	stream, err := r.core.Watch(ctx, request)
	for err == nil {
		var m *allotv1.WatchResponse
		if m, err = allotv1.NextMoment(stream.Recv); m.GetSnapshot() {
			synced()
		} else if err == nil {
			moments.Add(1)
		}
	}
	return err
}
