package main

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyLoopbackIsServed(t *testing.T) {
	for address, allowed := range map[string]bool{
		"127.0.0.1:9410": true, "[::1]:9410": true, ":9410": false, "0.0.0.0:9410": false, "[::]:9410": false, "192.0.2.1:9410": false, "9410": false,
	} {
		if _, err := loopback(address); (err == nil) != allowed {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestTheCoreServesFollowsItsFileAndStopsCleanly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "allot.yaml")
	write := func(partition string) {
		if err := os.WriteFile(path, []byte("apiVersion: allot.dev/v1\npartitions: [{name: "+partition+"}]"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("before")
	running := startCore(t, "--config "+path)
	probes, core := running.await("serving metrics and probes"), running.await("serving shims and queries")
	write("after")
	running.await("configuration reloaded")
	expectRun(t, "get partitions --core "+core, 0, "after disconnected")
	response, err := http.Get("http://" + probes + "/readyz")
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("got %v, %v", response, err)
	}
	response.Body.Close()
}

// runningCore is "allot core" in this process. It blocks while nobody reads its log.
type runningCore struct {
	t     *testing.T
	logs  io.Reader
	lines *json.Decoder
}

// startCore runs a core on free ports, and at the end of the test expects it to stop cleanly.
func startCore(t *testing.T, flags string) runningCore {
	logs, stderr := io.Pipe()
	exited := make(chan int, 1)
	go func() {
		defer stderr.Close()
		exited <- run(t.Context(), strings.Fields("core --listen 127.0.0.1:0 --http 127.0.0.1:0 --log-format json "+flags), io.Discard, stderr)
	}()
	t.Cleanup(func() {
		logs.Close()
		if code := <-exited; code != 0 {
			t.Errorf("exit code %d", code)
		}
	})
	return runningCore{t, logs, json.NewDecoder(logs)}
}

// await reads the log up to a message, and returns the address in it.
func (c runningCore) await(message string) (address string) {
	for {
		var line struct{ Msg, Address string }
		if err := c.lines.Decode(&line); err != nil {
			c.t.Fatalf("waiting for %q: %v", message, err)
		}
		if line.Msg == message {
			return line.Address
		}
	}
}
