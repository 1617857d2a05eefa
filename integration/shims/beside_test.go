package shims_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allot-scheduler/allot/integration/testcluster"
	"github.com/allot-scheduler/allot/internal/pki/pkitest"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
	"github.com/allot-scheduler/allot/shim/sim"
)

const twoPartitions = `apiVersion: allot.dev/v1
partitions:
  - name: default
  - {name: local, reclaimDelay: 0, queues: [{name: work}]}
`

// traced is a command that writes to the file "trace" when it starts and when it is told to end. It ends well once a
// file of the given name exists.
func traced(name string) []string {
	return []string{"sh", "-c", `trap 'echo "$0 evicted" >> trace; exit 1' TERM; echo "$0 started" >> trace; until [ -e "$0" ]; do sleep 0.05; done`, name}
}

func (s *nodeShim) release(name string) {
	must(s.t, os.WriteFile(filepath.Join(s.command.Dir, name), nil, 0o600))
}

func (s *nodeShim) expectTrace(want ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		trace, _ := os.ReadFile(filepath.Join(s.command.Dir, "trace"))
		if got := strings.Split(strings.TrimSpace(string(trace)), "\n"); !slices.Equal(got, want) {
			return fmt.Errorf("the processes wrote %q, want %q", got, want)
		}
		return nil
	})
}

func expectTasks(t *testing.T, core, partition string, running, waiting int64) {
	t.Helper()
	eventually(t, func() error {
		output, err := allot(t, "get", "queues", "--core", core, "--partition", partition, "-o", "json")
		if err != nil {
			return err
		}
		reply := &allotv1.ListQueuesResponse{}
		must(t, protojson.Unmarshal(output, reply))
		if root := reply.Queues[0]; root.RunningTasks != running || root.WaitingTasks != waiting {
			return fmt.Errorf("in %s, %d tasks run and %d wait, want %d and %d", partition, root.RunningTasks, root.WaitingTasks, running, waiting)
		}
		return nil
	})
}

func TestProcessesAndPodsAreScheduledSideBySide(t *testing.T) {
	address, config := testcluster.FreeAddress(), filepath.Join(t.TempDir(), "allot.yaml")
	must(t, os.WriteFile(config, []byte(twoPartitions), 0o600))
	populate(t, 3, 5)
	adopt(t)(cluster.StartShim(address))
	local := startNodeShim(t, "--core", address, "--cpu", "2")
	local.submit(job{"name": "low", "queue": "work", "tasks": 3, "command": traced("low")})

	core := adopt(t)(cluster.StartCore(address, "--config", config))
	local.expectTrace("low started", "low started")
	expectTasks(t, address, "local", 2, 1)
	expectTasks(t, address, "default", 3, 2)

	core.Kill()
	adopt(t)(cluster.StartCore(address, "--config", config))
	expectTasks(t, address, "local", 2, 1)
	expectTasks(t, address, "default", 3, 2)

	local.submit(job{"name": "high", "queue": "work", "priority": 1, "command": traced("high")})
	local.expectTrace("low started", "low started", "low evicted", "high started")
	local.release("low")
	local.release("high")
	if code := local.finish(); code != 0 {
		t.Errorf("the Node shim exited with %d", code)
	}
	local.expectTrace("low started", "low started", "low evicted", "high started", "low started", "low started")
	expectTasks(t, address, "local", 0, 0)

	eventually(t, func() error {
		bound, err := cluster.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=worker"})
		if err == nil && len(bound.Items) != 3 {
			err = fmt.Errorf("%d pods are bound, want 3", len(bound.Items))
		}
		return err
	})
}

func TestTheNodeShimRunsWhatItCanAndFailsForTheRest(t *testing.T) {
	address := testcluster.FreeAddress()
	adopt(t)(cluster.StartCore(address))
	for name, bad := range map[string]job{
		"a misspelt key":    {"name": "bad", "command": []string{"true"}, "task": 2},
		"a missing program": {"name": "bad", "command": []string{"./missing"}},
		"a failing member":  {"name": "bad", "command": []string{"sh", "-c", "exit $ALLOT_TASK_INDEX"}, "tasks": 3, "minMembers": 2},
	} {
		local := startNodeShim(t, "--core", address, "--partition", "default", "--cpu", "2")
		local.release("good")
		local.submit(bad)
		local.submit(job{"name": "good", "command": traced("good")})
		if code := local.finish(); code != 1 {
			t.Errorf("with %s the shim exited with %d", name, code)
		}
		local.expectTrace("good started")
	}
}

func TestTheNodeShimSpeaksMutualTLS(t *testing.T) {
	address, authority := testcluster.FreeAddress(), pkitest.New(t)
	as := func(name string, flags ...string) []string {
		files := authority.Write(t.TempDir(), name)
		return append(flags, "--tls-cert", files.Cert, "--tls-key", files.Key, "--tls-ca", files.CA)
	}
	adopt(t)(cluster.StartCore(address, as("core", "--allow-shim", "local=default")...))
	local := startNodeShim(t, as("local", "--core", address, "--partition", "default", "--tls-server-name", pkitest.Host)...)
	local.submit(job{"name": "secure", "command": traced("secure")})
	local.expectTrace("secure started")
}

func TestAClustersStateIsSavedAndPlayedOn(t *testing.T) {
	address, file := testcluster.FreeAddress(), filepath.Join(t.TempDir(), "now.json")
	populate(t, 3, 5)
	adopt(t)(cluster.StartCore(address))
	adopt(t)(cluster.StartShim(address))
	expectTasks(t, address, "default", 3, 2)
	state, err := allot(t, "sim", "save", "--core", address)
	must(t, err)
	must(t, os.WriteFile(file, state, 0o600))

	output, err := allot(t, "sim", file, "--run-time", "10m", "-o", "json")
	must(t, err)
	var report sim.Report
	must(t, json.Unmarshal(output, &report))
	if report.Total.Finished != 5 || report.DurationMs != 20*60_000 || report.Total.Wait.MeanMs != 4*60_000 || report.Jobs[0].Queue != "@default" {
		t.Errorf("got %s", output)
	}
}
