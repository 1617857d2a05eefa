package shim

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

func TestABindStaysInFlightAcrossSessionsUntilItIsAnswered(t *testing.T) {
	b := newBench(t, Options{})
	b.submit("a", "b", "c")
	b.facts()
	b.decide(bind(1, false, "a", "b", "c"))
	b.SetTask(&allotv1.Task{Id: "a", Job: "j", State: waiting, Name: "stale"}, cpu(1))
	b.RefuseBind("c", Refusal{Message: "no"})
	b.expect("task a j TASK_STATE_WAITING stale", "refusal c 1 no")

	b.reconnect()
	b.expect("job j", "shape", "task b j TASK_STATE_BINDING n", "task c j TASK_STATE_WAITING", "task a j TASK_STATE_BINDING n stale")
	b.RefuseBind("a", Refusal{Scope: allotv1.RefusalScope_REFUSAL_SCOPE_NODE})
	b.SetTask(placed("j", "b", running), cpu(1))
	b.RefuseBind("b", Refusal{Message: "too late"})
	b.expect("refusal a REFUSAL_SCOPE_NODE", "task a j TASK_STATE_WAITING stale", "task b j TASK_STATE_RUNNING n")
}

func TestARefusalBeforeTheSnapshotLeavesOnlyAWaitingTask(t *testing.T) {
	b := newBench(t, Options{})
	b.submit("a")
	b.facts()
	b.decide(bind(1, false, "a"))
	b.reconnect()
	b.RefuseBind("a", Refusal{})
	b.expect("job j", "shape", "task a j TASK_STATE_WAITING")
}

func TestAnEvictionStaysInFlightAcrossSessions(t *testing.T) {
	b := newBench(t, Options{})
	b.submit()
	b.SetTask(placed("j", "a", running), cpu(1))
	b.SetTask(placed("j", "b", running), cpu(1))
	b.SetTask(placed("j", "c", terminating), cpu(1))
	b.facts()
	b.decide(evict(1, false, "a", "c", "gone"), evict(2, true, "b"), evict(3, false, "gone"))
	b.expectHeard("evict a", "evict b")
	b.reconnect()
	b.expect("job j", "shape", "task a j TASK_STATE_TERMINATING n", "task b j TASK_STATE_RUNNING n", "task c j TASK_STATE_TERMINATING n")
	b.RefuseEviction("a", Refusal{RetryAfter: time.Second})
	b.expect("refusal a 1000", "task a j TASK_STATE_RUNNING n")
}

func TestADecisionIsActedOnOnceAndOnlyForWhatExists(t *testing.T) {
	b := newBench(t, Options{})
	b.submit("a", "b", "c")
	b.facts()
	b.DeleteTask("b", 0)
	admit := func(id uint64, job string) *allotv1.Decision {
		return &allotv1.Decision{Id: id, Kind: &allotv1.Decision_Admit{Admit: &allotv1.Admit{Job: job}}}
	}
	b.decide(bind(1, false, "a", "b"), admit(2, "j"), admit(2, "j"), admit(3, "gone"), &allotv1.Decision{Id: 4}, bind(1, false, "c"))
	b.expectHeard("bind a", "admit j")
}

func TestAGangThatLostAMemberIsRefusedWhole(t *testing.T) {
	b := newBench(t, Options{})
	b.submit("a", "b")
	b.facts()
	b.DeleteTask("b", 0)
	b.decide(bind(1, true, "a", "b"))
	b.expectHeard()
	b.expect("task_gone b", "refusal a 1 REFUSAL_SCOPE_NOT_TRIED another member of its gang no longer waits")
	b.decide(bind(2, true, "a"))
	b.expectHeard("bind a")
}

func TestARefusalIsKeptWithinTheProtocolsLimits(t *testing.T) {
	b := newBench(t, Options{})
	b.submit("a")
	b.facts()
	b.decide(bind(1, false, "a"))
	b.RefuseBind("a", Refusal{Message: "\xff" + strings.Repeat("é", 9000), RetryAfter: 1000 * time.Hour})
	refusal := b.facts()[0].GetRefusal()
	if m := refusal.GetMessage(); len(m) > 4096 || len(m) < 4000 || !utf8.ValidString(m) || refusal.GetRetryAfterMs() != 86_400_000 {
		t.Errorf("refusal of %d bytes with retry after %d ms", len(m), refusal.GetRetryAfterMs())
	}
}

func TestWaitingNamesTheShapeAndTheTasksThatWait(t *testing.T) {
	var got []Waiting
	b := newBench(t, Options{Waiting: func(w Waiting) { got = append(got, w) }})
	b.submit("a", "b", "c")
	b.SetTask(&allotv1.Task{Id: "large", Job: "j", State: waiting}, cpu(2))
	shape := b.facts()[1].GetShape().GetId()
	wait := func(id uint64, job string, shape uint64) *allotv1.Decision {
		return &allotv1.Decision{Id: id, Kind: &allotv1.Decision_Waiting{Waiting: &allotv1.Waiting{Job: job, Shape: shape}}}
	}
	b.decide(bind(1, false, "b"), wait(2, "j", shape), wait(3, "j", 0), wait(4, "gone", shape), wait(5, "j", 999))
	if len(got) != 2 || got[0].Shape != cpu(1) || !slices.Equal(got[0].Tasks, []string{"a", "c"}) || got[1].Shape != (Shape{}) {
		t.Errorf("heard %v", got)
	}
}

// reject turns down facts of the last batch, by index, with the index as the message.
func (b *bench) reject(indexes ...uint32) {
	message := &allotv1.Decisions{}
	for _, i := range indexes {
		message.Rejections = append(message.Rejections, &allotv1.Rejection{Sequence: b.session.sequence, Index: i, Field: "field", Message: string('0' + rune(i))})
	}
	b.answer(message)
}

func TestARejectedShapeSurfacesOnItsTasks(t *testing.T) {
	b := newBench(t, Options{})
	b.submit("a", "b")
	b.expect("job j", "shape", "task a j TASK_STATE_WAITING", "task b j TASK_STATE_WAITING")
	b.reject(3, 2, 1, 77)
	b.expectHeard("task a field 1", "task b field 1")
}

func TestTheTasksOfARejectedJobTakeTheirRoomAndReturnWithIt(t *testing.T) {
	b := newBench(t, Options{})
	b.submit("a")
	b.SetTask(placed("j", "b", running), cpu(1))
	b.facts()
	b.reject(0, 2, 3)
	b.expectHeard("job j field 0", "task a field 0", "task b field 0")
	b.expect("task b TASK_STATE_RUNNING n")
	b.SetJob(&allotv1.Job{Id: "j", Name: "mended"})
	b.expect("job j mended", "task a j TASK_STATE_WAITING", "task b j TASK_STATE_RUNNING n")
}

func TestARejectionThatCrossesItsCorrectionLosesNoTask(t *testing.T) {
	b := newBench(t, Options{})
	b.submit("a")
	b.facts()
	b.SetJob(&allotv1.Job{Id: "j", Name: "mended"})
	b.reject(0, 2)
	b.expectHeard()
	b.expect("job j mended", "task a j TASK_STATE_WAITING")
}

func TestAFactThatCannotTravelIsRejectedByItself(t *testing.T) {
	b := newBench(t, Options{})
	b.SetNode(&allotv1.Node{Name: "garbled", Closed: "\xff"})
	b.SetNode(&allotv1.Node{Name: "huge", Closed: strings.Repeat("x", maxFactBytes)})
	b.SetTask(placed("", "a", running), ShapeOf(&allotv1.Shape{Withheld: "\xff"}))
	b.SetNode(&allotv1.Node{Name: "fine"})
	b.expect("task a TASK_STATE_RUNNING n", "node fine")
	b.reject(0)
	for i, want := range [][2]string{{"node garbled", "UTF-8"}, {"node huge", "limit"}, {"task a shape", "UTF-8"}} {
		if len(b.heard) != 3 || !strings.HasPrefix(b.heard[i], want[0]) || !strings.Contains(b.heard[i], want[1]) {
			t.Fatalf("heard %q, want %q at %d", b.heard, want, i)
		}
	}
}
