package shim_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/allot-scheduler/allot/core/config"
	"github.com/allot-scheduler/allot/core/server"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
	"github.com/allot-scheduler/allot/shim"
)

// world is a real core, which can be killed or cut off, and a resource manager's record of ten 1-CPU tasks and one
// 4-CPU node. It lives in a synctest bubble, where time passes only when everything is at rest.
type world struct {
	t *testing.T

	mu       sync.Mutex
	core     *server.Server
	listener *bufconn.Listener
	lines    []net.Conn
	// decided counts the binds of each task, and bound holds those that were carried out.
	decided map[string]int
	bound   map[string]bool
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) { test(&world{t: t, decided: map[string]int{}, bound: map[string]bool{}}) })
}

// start runs a function in the background, and returns one that ends it and gives its error.
func (w *world) start(run func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- run(ctx) }()
	stop = sync.OnceValue(func() error { cancel(); return <-result })
	w.t.Cleanup(func() { _ = stop() })
	return stop
}

func (w *world) startCore() (stop func() error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	core, listener := server.New(config.Default(), zap.NewNop()), bufconn.Listen(1<<16)
	w.core, w.listener = core, listener
	return w.start(func(ctx context.Context) error { return core.Serve(ctx, listener) })
}

func (w *world) dial(ctx context.Context, _ string) (net.Conn, error) {
	w.mu.Lock()
	listener := w.listener
	w.mu.Unlock()
	if listener == nil {
		return nil, errors.New("connection refused")
	}
	line, err := listener.DialContext(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.lines = append(w.lines, line)
	}
	return line, err
}

func (w *world) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, line := range w.lines {
		line.Close()
	}
}

var oneCPU = shim.ShapeOf(&allotv1.Shape{Request: map[string]int64{"cpu": 1000}})

// newShim states the record. Its binds stay in flight until the test carries them out.
func (w *world) newShim(opts shim.Options) *shim.Client {
	opts.Core, opts.DialOptions = "passthrough:///core", []grpc.DialOption{grpc.WithContextDialer(w.dial)}
	opts.Bind = func(bind *allotv1.Bind) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, a := range bind.GetAssignments() {
			w.decided[a.GetTask()]++
		}
	}
	c := shim.New(opts)
	c.SetNode(&allotv1.Node{Name: "node", Capacity: map[string]int64{"cpu": 4000}})
	c.SetJob(&allotv1.Job{Id: "job", Namespace: "team"})
	for i := range 10 {
		w.state(c, fmt.Sprint("task-", i))
	}
	return c
}

func (w *world) state(c *shim.Client, id string) {
	task := &allotv1.Task{Id: id, Job: "job", State: allotv1.TaskState_TASK_STATE_WAITING}
	if w.bound[id] {
		task.State, task.Node = allotv1.TaskState_TASK_STATE_RUNNING, "node"
	}
	c.SetTask(task, oneCPU)
}

func (w *world) carryOut(c *shim.Client) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id := range w.decided {
		w.bound[id] = true
		w.state(c, id)
	}
}

// expect lets some seconds pass, and then checks the binds so far and the core's view of the job.
func (w *world) expect(binds int, placed, waiting int32) {
	w.t.Helper()
	<-time.After(10 * time.Second)
	synctest.Wait()
	total := 0
	w.mu.Lock()
	for _, times := range w.decided {
		total += times
	}
	w.mu.Unlock()
	conn, err := grpc.NewClient("passthrough:///core", grpc.WithContextDialer(w.dial), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		w.t.Fatal(err)
	}
	defer conn.Close()
	reply, err := allotv1.NewQueryServiceClient(conn).ListJobs(w.t.Context(), &allotv1.ListJobsRequest{})
	if err = errors.Join(err, w.core.Check()); err != nil {
		w.t.Fatal(err)
	}
	if jobs := reply.GetJobs(); total != binds || len(jobs) != 1 || jobs[0].GetRunningTasks() != placed || jobs[0].GetWaitingTasks() != waiting {
		w.t.Fatalf("%d binds and jobs %v; want %d binds, %d tasks placed and %d waiting", total, jobs, binds, placed, waiting)
	}
}

func TestNothingIsDecidedUntilBothSidesAreThereAndTheViewIsWhole(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.newShim(shim.Options{})
		w.start(c.Run)
		<-time.After(time.Minute)
		w.startCore()
		w.expect(0, 0, 10)
		c.MarkSynced()
		w.expect(4, 4, 6)
	})
}

func TestTheStateComesBackWholeAfterAnyLoss(t *testing.T) {
	inWorld(t, func(w *world) {
		stopCore := w.startCore()
		c := w.newShim(shim.Options{})
		c.MarkSynced()
		stopShim := w.start(c.Run)
		w.expect(4, 4, 6)

		w.cut()
		w.expect(4, 4, 6)

		w.cut()
		_ = stopCore()
		w.startCore()
		w.expect(4, 4, 6)

		// A bind that an earlier core decided is refused, and its room is used again.
		for id := range w.decided {
			delete(w.decided, id)
			c.RefuseBind(id, shim.Refusal{Scope: allotv1.RefusalScope_REFUSAL_SCOPE_NOT_TRIED})
			break
		}
		w.expect(4, 4, 6)

		w.carryOut(c)
		if err := stopShim(); err != nil {
			w.t.Fatal(err)
		}
		c = w.newShim(shim.Options{})
		c.MarkSynced()
		w.start(c.Run)
		w.expect(4, 4, 6)

		for id := range w.bound {
			c.DeleteTask(id, allotv1.TaskEnd_TASK_END_SUCCEEDED)
		}
		w.expect(8, 4, 2)
	})
}

func TestAHigherEpochFencesALowerOneWhicheverComesFirst(t *testing.T) {
	inWorld(t, func(w *world) {
		w.startCore()
		deposed, leader := w.newShim(shim.Options{}), w.newShim(shim.Options{})
		deposed.SetEpoch(1)
		leader.SetEpoch(2)
		leader.MarkSynced()
		stop := w.start(deposed.Run)
		w.expect(0, 0, 10)
		w.start(leader.Run)
		w.expect(4, 4, 6)
		for _, err := range []error{stop(), deposed.Run(w.t.Context())} {
			if !errors.Is(err, shim.ErrFenced) {
				w.t.Errorf("Run = %v, want it fenced", err)
			}
		}
		w.expect(4, 4, 6)
	})
}

func TestTheCoresWordOnABadShapeReachesItsTask(t *testing.T) {
	inWorld(t, func(w *world) {
		w.startCore()
		rejections := make(chan shim.Rejection, 10)
		c := w.newShim(shim.Options{Rejected: func(r shim.Rejection) { rejections <- r }})
		c.SetTask(&allotv1.Task{Id: "absurd", Job: "job", State: allotv1.TaskState_TASK_STATE_WAITING},
			shim.ShapeOf(&allotv1.Shape{Request: map[string]int64{"memory": 1 << 62}}))
		c.MarkSynced()
		w.start(c.Run)
		w.expect(4, 4, 6)
		if r := <-rejections; len(rejections) > 0 || r.Kind != shim.KindTask || r.ID != "absurd" || !strings.HasPrefix(r.Field, "shape.request") {
			w.t.Errorf("rejection = %+v, and %d more", r, len(rejections))
		}
	})
}

func TestAdvanceReturnsAfterTheDecisionsAndNeverGoesBack(t *testing.T) {
	inWorld(t, func(w *world) {
		w.startCore()
		c := w.newShim(shim.Options{VirtualClock: true})
		c.MarkSynced()
		w.start(c.Run)
		if _, err := c.Advance(w.t.Context(), 5000); err != nil || len(w.decided) != 4 {
			w.t.Fatalf("Advance = %v after %d binds", err, len(w.decided))
		}
		for id := range w.decided {
			c.RefuseBind(id, shim.Refusal{RetryAfter: time.Hour})
		}
		if deadline, err := c.Advance(w.t.Context(), 6000); err != nil || deadline <= 6000 || c.Pending() {
			w.t.Errorf("Advance = %d, %v, with refused tasks to try again", deadline, err)
		}
		if _, err := c.Advance(w.t.Context(), 5999); err == nil {
			w.t.Error("the clock went back")
		}
	})
}
