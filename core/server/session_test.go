package server

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/allot-scheduler/allot/core/config"
	ct "github.com/allot-scheduler/allot/internal/coretest"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// twoPartitions has the queues a and b in the default one.
func twoPartitions() config.Config {
	return config.Config{Partitions: []config.Partition{{Name: "default", Queues: []config.Queue{{Name: "a"}, {Name: "b"}}}, {Name: "other"}}}
}

func start(t *testing.T, options ...grpc.DialOption) (*Server, ct.Core) {
	s := New(twoPartitions(), zap.NewNop())
	core := ct.Serve(t, s.Serve, options...)
	t.Cleanup(func() {
		if err := s.Check(); err != nil {
			t.Error(err)
		}
	})
	return s, core
}

// oneTask is a snapshot in which the task "t" fits the node "n".
func oneTask(queue string) []*allotv1.Fact {
	return []*allotv1.Fact{ct.Node("n", ct.Cores(2)), ct.Shape(1, ct.Cores(1)), ct.Job("j", queue), ct.Task("t", "j", 1, "")}
}

func expectStatus(t *testing.T, err error, code codes.Code, words string) {
	t.Helper()
	if got := status.Convert(err); got.Code() != code || !strings.Contains(got.Message(), words) {
		t.Errorf("got %v, want %v with %q", err, code, words)
	}
}

func expectBound(t *testing.T, outcome ct.Outcome, task string) {
	t.Helper()
	if outcome.Bound()[task] == "" {
		t.Fatalf("%s was not bound: %v", task, outcome)
	}
}

func statusOf(t *testing.T, core ct.Core) *allotv1.PartitionStatus {
	t.Helper()
	reply, err := core.ListPartitions(t.Context(), &allotv1.ListPartitionsRequest{})
	if err != nil {
		t.Fatal(err)
	}
	return reply.Partitions[0]
}

func awaitDisconnect(t *testing.T, core ct.Core) {
	ct.Eventually(t, "the session has ended", func() bool { return statusOf(t, core).Session == allotv1.SessionState_SESSION_STATE_DISCONNECTED })
}

func TestNothingIsDecidedBeforeTheSnapshotIsComplete(t *testing.T) {
	_, core := start(t)
	shim := core.Open(t, &allotv1.Hello{Shim: "test"})
	shim.Send(false, oneTask("a")...)
	last := shim.Send(false)
	if early := shim.Until(func(d *allotv1.Decisions) bool { return d.Acknowledged == last }); early.Settled || len(early.GetDecisions()) > 0 {
		t.Fatalf("during the snapshot: %v", early)
	}
	if got := statusOf(t, core); got.Session != allotv1.SessionState_SESSION_STATE_SYNCING || got.Shim != "test" {
		t.Errorf("during the snapshot: %v", got)
	}
	expectBound(t, shim.Settle(), "t")
	if got := statusOf(t, core); got.Session != allotv1.SessionState_SESSION_STATE_LIVE {
		t.Errorf("after the snapshot: %v", got)
	}
}

func TestABadFactIsRejectedByItself(t *testing.T) {
	_, core := start(t)
	shim := core.Open(t, &allotv1.Hello{})
	shim.Settle()
	outcome := shim.Settle(slices.Concat(
		[]*allotv1.Fact{ct.Shape(2, ct.Amounts{"memory": 1 << 62}), {}}, oneTask("a"), []*allotv1.Fact{ct.Task("u", "j", 2, "")})...)
	var got []string
	for _, r := range outcome.Rejections {
		got = append(got, fmt.Sprint(r.Sequence, r.Index, " ", r.Field))
	}
	if want := []string{`2 0 shape.request["memory"]`, "2 1 kind", "2 6 task.shape"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	expectBound(t, outcome, "t")
}

func TestABreachOfTheProtocolEndsTheSession(t *testing.T) {
	_, core := start(t)
	expectStatus(t, core.Connect(t).Hello(&allotv1.Hello{Partition: "nowhere"}), codes.NotFound, `has ["default" "other"]`)
	expectStatus(t, core.Connect(t).Hello(&allotv1.Hello{Protocol: 2}), codes.FailedPrecondition, "this core speaks 1")
	expectStatus(t, core.Connect(t).Hello(&allotv1.Hello{Shim: strings.Repeat("x", 513)}), codes.InvalidArgument, "hello.shim")
	expectStatus(t, core.Open(t, &allotv1.Hello{}).Hello(&allotv1.Hello{}), codes.InvalidArgument, "only the first message")

	shim := core.Connect(t)
	shim.Send(true)
	expectStatus(t, shim.End(), codes.InvalidArgument, "starts with a hello")

	shim = core.Open(t, &allotv1.Hello{})
	shim.Settle()
	if err := shim.Stream.Send(&allotv1.SessionRequest{Kind: &allotv1.SessionRequest_Facts{Facts: &allotv1.Facts{Sequence: 1}}}); err != nil {
		t.Fatal(err)
	}
	expectStatus(t, shim.End(), codes.InvalidArgument, "facts.sequence")

	shim = core.Open(t, &allotv1.Hello{VirtualClock: true})
	for _, shim.NowMS = range []int64{2000, 1000} {
		shim.Send(true)
	}
	expectStatus(t, shim.End(), codes.InvalidArgument, "never runs backwards")

	shim = core.Open(t, &allotv1.Hello{})
	shim.Send(true, ct.NodeGone(strings.Repeat("x", allotv1.MaxMessageBytes)))
	expectStatus(t, shim.End(), codes.ResourceExhausted, "larger than max")
}

func TestEpochsFence(t *testing.T) {
	_, core := start(t)
	first := core.Open(t, &allotv1.Hello{Epoch: 5})
	first.Settle(oneTask("a")...)
	expectStatus(t, core.Connect(t).Hello(&allotv1.Hello{Epoch: 4}), codes.Aborted, "epoch 5")
	expectBound(t, first.Settle(ct.Task("u", "j", 1, "")), "u")
	before := statusOf(t, core)

	equal := core.Open(t, &allotv1.Hello{Epoch: 5})
	expectStatus(t, first.End(), codes.Aborted, "epoch 5")
	if after := statusOf(t, core); after.Tasks != 0 || after.Revision <= before.Revision || after.Session != allotv1.SessionState_SESSION_STATE_SYNCING {
		t.Errorf("a new session must start from nothing, at a later revision than %d: %v", before.Revision, after)
	}
	higher := core.Open(t, &allotv1.Hello{Epoch: 6})
	expectStatus(t, equal.End(), codes.Aborted, "epoch 6")
	expectBound(t, higher.Settle(oneTask("a")...), "t")

	// A shim that has since been told to do without leader election must not be kept out for ever.
	higher.Cut()
	awaitDisconnect(t, core)
	if left := statusOf(t, core); left.Tasks != 1 {
		t.Errorf("what the last shim left is not shown: %v", left)
	}
	expectBound(t, core.Open(t, &allotv1.Hello{}).Settle(oneTask("a")...), "t")
}

func TestAShimThatClosesItsSideIsSentTheRest(t *testing.T) {
	_, core := start(t)
	shim := core.Open(t, &allotv1.Hello{})
	last := shim.Send(true, oneTask("a")...)
	if err := shim.Stream.CloseSend(); err != nil {
		t.Fatal(err)
	}
	expectBound(t, shim.Until(ct.Settled(last)), "t")
	if err := shim.End(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func refuse(task string, retryAfter time.Duration) *allotv1.Fact {
	return &allotv1.Fact{Kind: &allotv1.Fact_Refusal{Refusal: &allotv1.Refusal{Task: task, RetryAfterMs: retryAfter.Milliseconds()}}}
}

func TestADeadlineWakesTheCoreByItself(t *testing.T) {
	_, core := start(t)
	shim := core.Open(t, &allotv1.Hello{})
	shim.Settle(oneTask("a")...)
	shim.Send(true, refuse("t", 0))
	shim.Until(func(d *allotv1.Decisions) bool { return ct.Outcome{Decisions: d}.Bound()["t"] != "" })
}

func TestAVirtualClockMovesOnlyWithFacts(t *testing.T) {
	_, core := start(t)
	shim := core.Open(t, &allotv1.Hello{VirtualClock: true})
	shim.NowMS = 1000
	shim.Settle(oneTask("a")...)
	outcome := shim.Settle(refuse("t", time.Minute))
	if got := statusOf(t, core).NowMs; got != 1000 {
		t.Errorf("the clock shows %d", got)
	}
	if again := shim.Settle(); again.NextDeadlineMs != outcome.NextDeadlineMs || len(again.GetDecisions()) > 0 {
		t.Errorf("a heartbeat after %v gave %v", outcome, again)
	}
	for len(outcome.Bound()) == 0 {
		if outcome.NextDeadlineMs <= shim.NowMS {
			t.Fatalf("at %d the task waits with no deadline: %v", shim.NowMS, outcome)
		}
		shim.NowMS = outcome.NextDeadlineMs
		outcome = shim.Settle()
	}
	if shim.NowMS != 61_000 {
		t.Errorf("the task was bound at %d", shim.NowMS)
	}
}

func TestAShimThatStopsReadingHoldsUpOnlyItself(t *testing.T) {
	s, core := start(t, grpc.WithStaticStreamWindowSize(1<<16))
	shim := core.Open(t, &allotv1.Hello{})
	shim.Settle()
	g := s.setup.Load().partitions["default"]
	var session *session
	g.control(func() { session = g.session })

	// Each empty fact is answered with a rejection.
	empty := slices.Repeat([]*allotv1.Fact{{}}, 1000)
	var last uint64
	ct.Eventually(t, "both queues of the session are full", func() bool {
		last = shim.Send(true, empty...)
		return len(session.outbox) == outboxSize && len(session.inbox) == inboxSize
	})
	if got := statusOf(t, core); got.Session != allotv1.SessionState_SESSION_STATE_LIVE {
		t.Errorf("got %v", got)
	}
	if got, want := len(shim.Until(ct.Settled(last)).Rejections), int(last-1)*len(empty); got != want {
		t.Errorf("got %d rejections, want %d", got, want)
	}
}

func TestALargeAnswerIsSplitAndAcknowledgedLast(t *testing.T) {
	_, core := start(t)
	shim := core.Open(t, &allotv1.Hello{})
	const facts = 100_000 // Their rejections are more than a client takes in one message.
	last, seen, messages := shim.Send(true, slices.Repeat([]*allotv1.Fact{{}}, facts)...), 0, 0
	shim.Until(func(d *allotv1.Decisions) bool {
		seen, messages = seen+len(d.Rejections), messages+1
		return d.Acknowledged == last
	})
	if seen != facts || messages < 5 {
		t.Errorf("%d rejections came with or before the acknowledgement, in %d messages", seen, messages)
	}
}

func TestAPanicResetsOnlyItsPartition(t *testing.T) {
	s, core := start(t)
	failing, other := core.Open(t, &allotv1.Hello{}), core.Open(t, &allotv1.Hello{Partition: "other"})
	failing.Settle(oneTask("a")...)
	other.Settle(oneTask("")...)

	err := s.setup.Load().partitions["default"].hold(forRound, func() error { panic("a broken invariant") })
	expectStatus(t, err, codes.Internal, "was reset")
	expectStatus(t, failing.End(), codes.Internal, "was reset")
	if got := statusOf(t, core); got.Tasks != 0 {
		t.Errorf("state is left: %v", got)
	}
	expectBound(t, other.Settle(ct.Task("u", "j", 1, "")), "u")
	expectBound(t, core.Open(t, &allotv1.Hello{}).Settle(oneTask("a")...), "t")
	expectMetrics(t, s, `allot_partition_resets_total{partition="default"} 1`, `allot_partition_resets_total{partition="other"} 0`)
}
