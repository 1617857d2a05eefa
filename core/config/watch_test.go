package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func withQueue(name string) []byte { return []byte(head + "  queues: [{name: " + name + "}]\n") }

// expectPolls polls once for each of wants: a queue's name, a part of an error, or "" for no report.
func expectPolls(t *testing.T, w *Watcher, wants ...string) {
	t.Helper()
	for i, want := range wants {
		got := ""
		w.poll(func(cfg Config, err error) {
			if err != nil {
				got = err.Error()
			} else {
				got = cfg.Partitions[0].Queues[0].Name
			}
		})
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Fatalf("poll %d reported %q, want %q", i, got, want)
		}
	}
}

func TestWatcherReportsEachSteadyChangeOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "allot.yaml")
	must(t, os.WriteFile(path, withQueue("first"), 0o600))
	w, _, err := Watch(path)
	must(t, err)
	expectPolls(t, w, "", "")

	// The first half of a file can be valid by itself, and would remove every queue.
	must(t, os.WriteFile(path, []byte(head), 0o600))
	expectPolls(t, w, "")
	must(t, os.WriteFile(path, withQueue("second"), 0o600))
	expectPolls(t, w, "", "second", "")

	must(t, os.WriteFile(path, nil, 0o600))
	expectPolls(t, w, "", "the file is empty", "")
	must(t, os.Remove(path))
	expectPolls(t, w, "", "no such file", "")
	must(t, os.WriteFile(path, withQueue("second"), 0o600))
	expectPolls(t, w, "", "second", "")
}

func TestWatcherFollowsAConfigMapSwap(t *testing.T) {
	t.Chdir(t.TempDir())
	publish := func(version string) {
		must(t, os.Mkdir(version, 0o700))
		must(t, os.WriteFile(filepath.Join(version, "allot.yaml"), withQueue(version), 0o600))
		must(t, os.Symlink(version, "..data_tmp"))
		must(t, os.Rename("..data_tmp", "..data"))
	}
	publish("first")
	must(t, os.Symlink("..data/allot.yaml", "allot.yaml"))
	w, _, err := Watch("allot.yaml")
	must(t, err)
	publish("second")
	must(t, os.RemoveAll("first"))
	expectPolls(t, w, "", "second")
}
