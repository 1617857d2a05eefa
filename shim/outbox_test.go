package shim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// mirror is what a core would know of one session. It fails on a fact that breaks the protocol's order.
type mirror struct {
	t      rapid.TB
	nodes  map[string]int64
	shapes map[uint64]int64
	jobs   map[string]*allotv1.Job
	tasks  map[string]*allotv1.Task
}

func newMirror(t rapid.TB) *mirror {
	return &mirror{t, map[string]int64{}, map[uint64]int64{}, map[string]*allotv1.Job{}, map[string]*allotv1.Task{}}
}

func (m *mirror) needShape(id uint64) {
	if _, known := m.shapes[id]; !known {
		m.t.Fatalf("shape %d is named before it is sent, or after it is gone", id)
	}
}

func (m *mirror) apply(fact *allotv1.Fact) {
	switch f := fact.GetKind().(type) {
	case *allotv1.Fact_Node:
		m.nodes[f.Node.GetName()] = f.Node.GetCapacity()["cpu"]
	case *allotv1.Fact_NodeGone:
		delete(m.nodes, f.NodeGone)
	case *allotv1.Fact_Shape:
		if _, known := m.shapes[f.Shape.GetId()]; known {
			m.t.Fatalf("shape %d is sent twice", f.Shape.GetId())
		}
		m.shapes[f.Shape.GetId()] = f.Shape.GetRequest()["cpu"]
	case *allotv1.Fact_ShapeGone:
		m.needShape(f.ShapeGone)
		delete(m.shapes, f.ShapeGone)
	case *allotv1.Fact_Job:
		for _, role := range f.Job.GetRoles() {
			m.needShape(role.GetShape())
		}
		m.jobs[f.Job.GetId()] = f.Job
	case *allotv1.Fact_JobGone:
		delete(m.jobs, f.JobGone)
		maps.DeleteFunc(m.tasks, func(_ string, t *allotv1.Task) bool { return t.GetJob() == f.JobGone })
	case *allotv1.Fact_Task:
		m.needShape(f.Task.GetShape())
		if f.Task.GetJob() != "" && m.jobs[f.Task.GetJob()] == nil {
			m.t.Fatalf("task %s comes before its job", f.Task.GetId())
		}
		m.tasks[f.Task.GetId()] = f.Task
	case *allotv1.Fact_TaskGone:
		delete(m.tasks, f.TaskGone.GetId())
	}
}

func (m *mirror) state() map[string]string {
	state := map[string]string{}
	for name, cpu := range m.nodes {
		state[name] = fmt.Sprint(cpu)
	}
	for id, j := range m.jobs {
		state[id] = fmt.Sprint(m.shapes[j.GetRoles()[0].GetShape()])
	}
	for id, t := range m.tasks {
		state[id] = fmt.Sprint(t.GetJob(), " ", m.shapes[t.GetShape()])
	}
	return state
}

func TestTheCoreEndsUpWithTheAuthorsFactsInAValidOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, core, want := newBench(t, Options{}), newMirror(t), map[string]string{}
		name := func(t *rapid.T, kind string) string { return fmt.Sprint(kind, rapid.IntRange(1, 3).Draw(t, kind)) }
		size := func(t *rapid.T) int64 { return rapid.Int64Range(1, 4).Draw(t, "cpu") }
		drain := func() {
			for _, fact := range b.facts() {
				core.apply(fact)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"set node": func(t *rapid.T) {
				node, n := name(t, "node"), size(t)
				b.SetNode(&allotv1.Node{Name: node, Capacity: map[string]int64{"cpu": n}})
				want[node] = fmt.Sprint(n)
			},
			"delete node": func(t *rapid.T) {
				node := name(t, "node")
				b.DeleteNode(node)
				delete(want, node)
			},
			"set job": func(t *rapid.T) {
				job, n := name(t, "job"), size(t)
				b.SetJob(&allotv1.Job{Id: job, Roles: []*allotv1.Role{{Name: "worker"}}}, cpu(n))
				want[job] = fmt.Sprint(n)
			},
			"delete job": func(t *rapid.T) {
				job := name(t, "job")
				b.DeleteJob(job)
				maps.DeleteFunc(want, func(id, state string) bool { return id == job || strings.HasPrefix(state, job) })
			},
			"set task": func(t *rapid.T) {
				task, job, n := name(t, "task"), name(t, "job"), size(t)
				if want[job] == "" {
					job = ""
				}
				b.SetTask(&allotv1.Task{Id: task, Job: job, State: running, Node: "node1"}, cpu(n))
				want[task] = fmt.Sprint(job, " ", n)
			},
			"delete task": func(t *rapid.T) {
				task := name(t, "task")
				b.DeleteTask(task, 0)
				delete(want, task)
			},
			"send": func(*rapid.T) { drain() },
			"reconnect": func(*rapid.T) {
				b.reconnect()
				core = newMirror(t)
			},
		})
		drain()
		if got := core.state(); !maps.Equal(got, want) {
			t.Fatalf("the core has %v, and the author %v", got, want)
		}
		for id := range want {
			b.DeleteTask(id, 0)
			b.DeleteJob(id)
		}
		drain()
		if left := len(core.shapes) + len(b.shapes) + len(b.shapeIDs) + len(b.jobs) + len(b.tasks); left != 0 {
			t.Fatalf("%d shapes, jobs or tasks outlive their use", left)
		}
	})
}

func TestChangesCoalesceAndDeletionsSurvive(t *testing.T) {
	b := newBench(t, Options{})
	b.SetNode(&allotv1.Node{Name: "kept"})
	b.SetNode(&allotv1.Node{Name: "replaced"})
	b.SetBudget(&allotv1.Budget{Id: "budget"})
	b.SetQueue(&allotv1.Queue{Path: "queue"})
	b.expect("node kept", "node replaced", "budget budget", "queue queue")

	b.SetNode(&allotv1.Node{Name: "kept"})
	b.expect()

	for i := range 1000 {
		b.SetNode(&allotv1.Node{Name: "kept", Closed: fmt.Sprint(i)})
		b.DeleteNode("replaced")
		b.SetNode(&allotv1.Node{Name: "replaced"})
		b.SetNode(&allotv1.Node{Name: fmt.Sprint("fleeting", i)})
		b.DeleteNode(fmt.Sprint("fleeting", i))
	}
	b.DeleteBudget("budget")
	b.DeleteQueue("queue")
	b.expect("node kept 999", "node_gone replaced", "node replaced", "budget_gone budget", "queue_gone queue")
}

func TestASuccessIsCountedBeforeItsTaskIsGone(t *testing.T) {
	b := newBench(t, Options{})
	b.submit("a", "b")
	b.facts()
	b.SetTask(placed("j", "a", running), cpu(1))
	b.SetJob(&allotv1.Job{Id: "j", Succeeded: 1})
	b.DeleteTask("a", allotv1.TaskEnd_TASK_END_SUCCEEDED)
	b.expect("job j 1", "task_gone a TASK_END_SUCCEEDED")
}

func TestATaskWithoutItsJobWaitsOrTakesItsRoom(t *testing.T) {
	b := newBench(t, Options{})
	b.SetTask(&allotv1.Task{Id: "a", Job: "j", State: waiting}, cpu(1))
	b.SetTask(placed("j", "b", running), cpu(1))
	b.expect("shape", "task b TASK_STATE_RUNNING n")
	b.SetJob(&allotv1.Job{Id: "j"})
	b.expect("job j", "task a j TASK_STATE_WAITING", "task b j TASK_STATE_RUNNING n")
}

func TestAShapeThatNeedsAnAbsentFeatureIsWithheld(t *testing.T) {
	b := newBench(t, Options{})
	b.SetJob(&allotv1.Job{Id: "j"})
	b.SetTask(&allotv1.Task{Id: "a", Job: "j", State: waiting}, ShapeOf(&allotv1.Shape{Features: []string{"old", "devices"}}))
	b.reconnect("old")
	if why := b.facts()[1].GetShape().GetWithheld(); !strings.Contains(why, `"devices"`) {
		t.Errorf("withheld = %q, want the feature named", why)
	}
	b.reconnect("old", "devices")
	b.expect("job j", "shape", "task a j TASK_STATE_WAITING")
}

func TestEqualShapesAreOneHandle(t *testing.T) {
	request := map[string]int64{"cpu": 1, "memory": 2, "gpu": 3, "pods": 4}
	if ShapeOf(&allotv1.Shape{Id: 7, Request: request}) != ShapeOf(&allotv1.Shape{Request: maps.Clone(request)}) || cpu(1) == cpu(2) {
		t.Error("handles do not compare as their content does")
	}
}

func TestASnapshotIsChunkedAndWaitsForAcknowledgement(t *testing.T) {
	b := newBench(t, Options{})
	const nodes = 2 * maxUnacknowledged
	for i := range nodes {
		b.SetNode(&allotv1.Node{Name: fmt.Sprint("node-with-a-name-of-some-length-", i)})
	}
	b.reconnect()
	var batches []*allotv1.Facts
	take := func() (facts int) {
		for batch := b.batch(); batch != nil; batch = b.batch() {
			if size := proto.Size(batch); size > batchBytes+100 {
				t.Fatalf("a batch has %d bytes", size)
			}
			batches, facts = append(batches, batch), facts+len(batch.GetFacts())
		}
		return facts
	}
	first := take()
	if first < maxUnacknowledged || first == nodes {
		t.Fatalf("%d facts left with none acknowledged", first)
	}
	b.answer(&allotv1.Decisions{})
	if total := first + take(); total != nodes {
		t.Fatalf("%d of %d facts arrived", total, nodes)
	}
	if at := slices.IndexFunc(batches, (*allotv1.Facts).GetSnapshotComplete); at != len(batches)-1 {
		t.Errorf("batch %d of %d ends the snapshot", at+1, len(batches))
	}
}

func TestWhatIsSetTogetherLeavesInOneBatchHoweverLarge(t *testing.T) {
	b := newBench(t, Options{})
	b.facts()
	const nodes = batchBytes / 8
	b.Together(func() {
		for i := range nodes {
			b.SetNode(&allotv1.Node{Name: fmt.Sprint("node-", i)})
			b.expect()
		}
	})
	b.SetNode(&allotv1.Node{Name: "later"})
	if got := len(b.batch().GetFacts()); got != nodes {
		t.Errorf("the batch has %d facts, want %d", got, nodes)
	}
	b.expect("node later")
}

// BenchmarkTaskLife sets a task as waiting and as running, deletes it, and encodes all three for the wire.
func BenchmarkTaskLife(b *testing.B) {
	bench, shape := newBench(b, Options{}), cpu(1)
	ids := make([]string, 10_000)
	for i := range ids {
		ids[i] = fmt.Sprintf("%036d", i)
	}
	bench.SetJob(&allotv1.Job{Id: "j"})
	for b.Loop() {
		for _, step := range []func(string){
			func(id string) { bench.SetTask(&allotv1.Task{Id: id, Job: "j", State: waiting}, shape) },
			func(id string) { bench.SetTask(placed("j", id, running), shape) },
			func(id string) { bench.DeleteTask(id, 0) },
		} {
			for _, id := range ids {
				step(id)
			}
			for bench.nextBatch(bench.session) != nil {
				bench.answer(&allotv1.Decisions{})
			}
		}
	}
	b.ReportMetric(float64(b.N*len(ids))/b.Elapsed().Seconds(), "tasks/s")
}
