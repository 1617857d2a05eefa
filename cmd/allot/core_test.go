package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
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
	ctx, stop := context.WithCancel(t.Context())
	logs, stderr := io.Pipe()
	defer logs.Close()
	exited := make(chan int, 1)
	go func() {
		defer stderr.Close()
		exited <- run(ctx, []string{"core", "--config", path, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--log-format", "json"}, io.Discard, stderr)
	}()
	lines := json.NewDecoder(logs)
	await := func(message string) (address string) {
		for {
			var line struct{ Msg, Address string }
			if err := lines.Decode(&line); err != nil {
				t.Fatalf("waiting for %q: %v", message, err)
			}
			if line.Msg == message {
				return line.Address
			}
		}
	}
	probes, core := await("serving metrics and probes"), await("serving shims and queries")
	write("after")
	await("configuration reloaded")
	expectRun(t, "get partitions --core "+core, 0, "after disconnected")
	response, err := http.Get("http://" + probes + "/readyz")
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("got %v, %v", response, err)
	}
	response.Body.Close()

	stop()
	if code := <-exited; code != 0 {
		t.Errorf("exit code %d", code)
	}
}
