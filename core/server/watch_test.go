package server

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/allot-scheduler/allot/core/config"
	"github.com/allot-scheduler/allot/core/internal/journal"
	ct "github.com/allot-scheduler/allot/internal/coretest"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// openWatch returns a function that waits for the watch's next moment.
func openWatch(t *testing.T, core ct.Core, request *allotv1.WatchRequest) func() (*allotv1.WatchResponse, error) {
	request.IntervalMs = max(request.IntervalMs, 1)
	stream := must(core.Watch(t.Context(), request))
	return func() (*allotv1.WatchResponse, error) { return allotv1.NextMoment(stream.Recv) }
}

func until(next func() (*allotv1.WatchResponse, error), reached func(*allotv1.WatchResponse) bool) {
	for !reached(must(next())) {
	}
}

func tasks(from, to int, fact func(id string) *allotv1.Fact) (facts []*allotv1.Fact) {
	for i := from; i < to; i++ {
		facts = append(facts, fact(fmt.Sprint("t", i)))
	}
	return facts
}

func waitingTask(id string) *allotv1.Fact { return ct.Task(id, "j", 1, "") }

// The snapshot takes several messages, and tasks come and go while it is sent.
func TestEveryMomentOfAWatchIsWholeAndTheLastEqualsTheList(t *testing.T) {
	_, core := start(t)
	shim := core.Open(t, &allotv1.Hello{})
	shim.Settle(append([]*allotv1.Fact{ct.Node("n", ct.Cores(1000)), ct.Shape(1, ct.Cores(1)), ct.Job("j", "a")}, tasks(0, 2000, waitingTask)...)...)

	var watching sync.WaitGroup
	copied := map[string]*allotv1.TaskStatus{}
	next := openWatch(t, core, &allotv1.WatchRequest{Queues: true, Tasks: true})
	watching.Go(func() {
		var root *allotv1.QueueStatus
		for m := (&allotv1.WatchResponse{}); m.Partition.GetSession() != allotv1.SessionState_SESSION_STATE_DISCONNECTED; {
			m = must(next())
			for _, id := range m.TasksGone {
				delete(copied, id)
			}
			for _, task := range m.Tasks {
				copied[task.Task.Id] = task
			}
			if len(m.Queues) > 0 {
				root = m.Queues[0]
			}
			var used int64
			for _, task := range copied {
				if task.Task.Node != "" {
					used += task.Request["cpu"]
				}
			}
			if int64(len(copied)) != m.Partition.Tasks || used != root.Usage["cpu"] {
				t.Errorf("%d tasks that use %d, beside %v and %v", len(copied), used, m.Partition, root)
			}
		}
	})
	for i := 0; i < 3000; i += 50 {
		shim.Settle(append(tasks(i, i+50, ct.TaskGone), tasks(2000+i, 2050+i, waitingTask)...)...)
	}
	shim.Cut()
	watching.Wait()

	listed := map[string]*allotv1.TaskStatus{}
	for _, task := range must(core.ListTasks(t.Context(), &allotv1.ListTasksRequest{PageSize: 5000})).Tasks {
		listed[task.Task.Id] = task
	}
	if len(listed) != 2000 || !maps.EqualFunc(copied, listed, func(a, b *allotv1.TaskStatus) bool { return proto.Equal(a, b) }) {
		t.Errorf("the watch has %d tasks and the list %d, or they differ", len(copied), len(listed))
	}
}

func TestAWatchResumesOnlyWhereItCan(t *testing.T) {
	_, core := start(t)
	shim := core.Open(t, &allotv1.Hello{})
	shim.Settle(ct.Node("old", nil), ct.Node("goes", nil))
	first := must(openWatch(t, core, &allotv1.WatchRequest{Nodes: true})())
	shim.Settle(ct.NodeGone("goes"), ct.Node("new", nil))
	resume := func(core ct.Core, jobs bool) *allotv1.WatchResponse {
		return must(openWatch(t, core, &allotv1.WatchRequest{Nodes: true, Jobs: jobs, Revision: first.Revision, Instance: first.Instance})())
	}
	if m := resume(core, false); m.Snapshot || len(m.Nodes) != 1 || m.Nodes[0].Node.Name != "new" || !slices.Equal(m.NodesGone, []string{"goes"}) {
		t.Errorf("resumed with %v", m)
	}
	if m := resume(core, true); !m.Snapshot || len(m.Nodes) != 2 {
		t.Errorf("resumed with other kinds: %v", m)
	}

	_, restarted := start(t)
	restarted.Open(t, &allotv1.Hello{}).Settle(ct.Node("old", nil), ct.Node("other", nil), ct.Node("new", nil))
	if m := resume(restarted, false); !m.Snapshot || len(m.Nodes) != 3 {
		t.Errorf("resumed on another core: %v", m)
	}

	live := openWatch(t, core, &allotv1.WatchRequest{Nodes: true})
	must(live())
	core.Open(t, &allotv1.Hello{}).Settle(ct.Node("again", nil))
	until(live, func(m *allotv1.WatchResponse) bool { return m.Snapshot })
	if m := resume(core, false); !m.Snapshot || len(m.Nodes) != 1 {
		t.Errorf("resumed in another session: %v", m)
	}
}

func TestAWatchTellsOfTheConfigurationAndEndsWithItsPartitionOrItsCore(t *testing.T) {
	s, core := start(t)
	stays, goes := openWatch(t, core, &allotv1.WatchRequest{}), openWatch(t, core, &allotv1.WatchRequest{Partition: "other"})
	if m := must(stays()); !m.Snapshot || len(m.Queues) != 3 || len(must(goes()).Queues) != 1 {
		t.Errorf("got %v", m)
	}
	s.Reload(config.Config{}, errors.New("a typo"))
	if m := must(stays()); m.ConfigError != "a typo" || len(m.Queues) > 0 || must(goes()).ConfigError != "a typo" {
		t.Errorf("got %v", m)
	}
	s.Reload(config.Default(), nil)
	until(stays, func(m *allotv1.WatchResponse) bool { return len(m.Queues) == 1 })
	end := func(next func() (*allotv1.WatchResponse, error)) (err error) {
		for err == nil {
			_, err = next()
		}
		return err
	}
	expectStatus(t, end(goes), codes.NotFound, "removed from the configuration")
	expectStatus(t, end(openWatch(t, core, &allotv1.WatchRequest{IntervalMs: 1 << 40})), codes.InvalidArgument, "interval_ms")
	core.Stop()
	expectStatus(t, end(stays), codes.Unavailable, "shutting down")
}

func TestAWatcherThatStopsReadingIsDroppedAndSchedulingGoesOn(t *testing.T) {
	s := New(twoPartitions(), zap.NewNop())
	s.readers.patience = 50 * time.Millisecond
	core := ct.Serve(t, s.Serve, grpc.WithStaticStreamWindowSize(64<<10))
	shim := core.Open(t, &allotv1.Hello{})
	shim.Settle(append(oneTask("a"), tasks(0, 3000, func(id string) *allotv1.Fact { return waitingTask(id + strings.Repeat("x", 200)) })...)...)
	stuck := openWatch(t, core, &allotv1.WatchRequest{Tasks: true})
	if bound := shim.Settle(ct.Node("more", ct.Cores(5))).Bound(); len(bound) != 5 {
		t.Errorf("bound %d tasks", len(bound))
	}
	ct.Eventually(t, "the watcher is dropped", func() bool {
		_, metrics := ct.Get(s.Handler(), "/metrics")
		return strings.Contains(metrics, `allot_readers_dropped_total{partition="default"} 1`)
	})
	_, err := stuck()
	expectStatus(t, err, codes.ResourceExhausted, "too slow")
	expectMetrics(t, s, `allot_watches{partition="default"} 0`)
}

func TestAWatcherThatMissesTooManyRemovalsIsDroppedAndThenGetsASnapshot(t *testing.T) {
	s, core := start(t)
	shim := core.Open(t, &allotv1.Hello{})
	shim.Settle(oneTask("a")...)
	// Calling the watch's steps by hand keeps it from reading while the tasks come and go.
	w := newWatch(s, must(s.partition("default")), &allotv1.WatchRequest{Tasks: true})
	var last *allotv1.WatchResponse
	keep := func(m *allotv1.WatchResponse) error { last = m; return nil }
	must(w.catchUp(time.Now(), keep))
	shim.Settle(append(tasks(0, journal.MinGone+1, waitingTask), ct.JobGone("j"))...)
	_, err := w.catchUp(time.Now(), keep)
	expectStatus(t, err, codes.ResourceExhausted, "fallen behind")
	if m := must(openWatch(t, core, &allotv1.WatchRequest{Tasks: true, Revision: last.Revision, Instance: last.Instance})()); !m.Snapshot {
		t.Errorf("resumed with %d removals", len(m.TasksGone))
	}
}
