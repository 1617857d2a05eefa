package main

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/allot-scheduler/allot/core/config"
	"github.com/allot-scheduler/allot/core/server"
	ct "github.com/allot-scheduler/allot/internal/coretest"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// expectRun runs a command line, and returns its standard output. Each of wants must be there or in its errors.
func expectRun(t *testing.T, line string, code int, wants ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	got := run(t.Context(), strings.Fields(line), &stdout, &stderr)
	all := stdout.String() + stderr.String()
	if got != code || strings.Contains(all, "\x1b") {
		t.Errorf("allot %s: exit code %d, want %d and no escape:\n%q", line, got, code, all)
	}
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(all), " "), want) {
			t.Errorf("allot %s lacks %q:\n%.3000s", line, want, all)
		}
	}
	return stdout.String()
}

// busyCore has more nodes than one page, and a job that waits for its queue's max.
func busyCore(t *testing.T) (*server.Server, *ct.Shim) {
	s := server.New(config.Config{Partitions: []config.Partition{{Name: "lab", Queues: []config.Queue{
		{Name: "research", Max: ct.Cores(2), Queues: []config.Queue{{Name: "vision"}}},
	}}}}, zap.NewNop())
	core := ct.Serve(t, s.Serve)
	t.Setenv("ALLOT_CORE", core.Conn.Target())
	facts := []*allotv1.Fact{
		ct.Shape(1, ct.Cores(2)), ct.Job("first", "research.vision"), ct.Task("first-0", "first", 1, "node-0"),
		ct.Job("second", "research.vision"), ct.Task("second-0", "second", 1, ""), ct.Job("\x1b[2J", "\x1b[2J"), ct.Task("odd-0", "\x1b[2J", 1, ""),
	}
	for i := range 2*pageSize + 1 {
		facts = append(facts, ct.Node(fmt.Sprint("node-", i), ct.Cores(4)))
	}
	shim := core.Open(t, &allotv1.Hello{Partition: "lab", Shim: "test"})
	shim.Settle(facts...)
	return s, shim
}

func TestGetAndExplainShowALiveCore(t *testing.T) {
	busyCore(t)
	expectRun(t, "get partitions", 0, "lab live 2001 3 3 on test")
	expectRun(t, "get queues", 0, "(root)", "└─ vision", "cpu 2 2 - 2 ██████████ 100%")
	expectRun(t, "get node node-0", 0, "node-0 open 1 ███░░ 2/4")
	expectRun(t, "get jobs -A -o wide", 0, "team second research.vision waiting", "queue max", `\x1b[2J`)
	if out := expectRun(t, "get jobs -q research --waiting -n team", 0, "second"); strings.Count(out, "\n") != 2 {
		t.Errorf("the filters let through:\n%s", out)
	}
	expectRun(t, "get jobs -n nobody", 0, `No jobs found in partition "lab".`)
	expectRun(t, "get queue research -o yaml", 0, "path: research.vision")

	var nodes allotv1.ListNodesResponse
	if err := protojson.Unmarshal([]byte(expectRun(t, "get nodes -o json", 0)), &nodes); err != nil || len(nodes.Nodes) != 2001 || nodes.NextPageToken != "" {
		t.Errorf("got %d nodes and the token %q, %v", len(nodes.Nodes), nodes.NextPageToken, err)
	}

	for _, name := range []string{"second", "team/second", "second-0 -n team"} {
		expectRun(t, "explain "+name, 0, "Job team/second is waiting", "queue research; cpu limit 2, used 2, asked 2", "What would start it")
	}
	expectRun(t, "explain odd-0", 0, `Job team/\x1b[2J is waiting`)
	for _, line := range []string{"explain nobody", "explain elsewhere/second", "get node nowhere", "get queue res", "get jobs -p nowhere"} {
		expectRun(t, line, exitNotFound, "error:")
	}
}

func TestGetWarnsOfARefusedFileAndAMissingShim(t *testing.T) {
	s, shim := busyCore(t)
	s.Reload(config.Config{}, errors.New("allot.yaml:4: a typo"))
	if err := shim.Stream.CloseSend(); err != nil {
		t.Fatal(err)
	}
	_ = shim.End()
	if out := expectRun(t, "get queues -o json", 0, "keeps the last good one: allot.yaml:4: a typo", "no shim is connected"); strings.Contains(out, "warning") {
		t.Errorf("a warning is mixed into the data:\n%s", out)
	}
}

func TestACoreThatDoesNotAnswerIsNamed(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	address := silent.Addr().String()
	expectRun(t, "get queues --timeout 50ms --core "+address, exitUnreachable, "cannot reach the core at "+address+": no reply within 50ms", "--core")
}
