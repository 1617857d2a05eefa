package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		if command.Short == "" || command.Example == "" {
			t.Errorf("%s lacks a summary or an example", command.CommandPath())
		}
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(newRootCommand())
}

func TestMisuseHasItsOwnExitCode(t *testing.T) {
	// Should a line ever become valid, it reaches this core and not whatever is at the default address.
	busyCore(t)
	for line, want := range map[string]string{
		"gte":               "Did you mean this? get",
		"get widgets":       "See 'allot get --help'",
		"get queues -o xml": "expected one of table, wide, json, yaml",
		"explain":           "accepts 1 arg",
	} {
		expectRun(t, line, exitUsage, want)
	}
}

func TestAShellIsOfferedTheFormsOfOutput(t *testing.T) {
	expectRun(t, "completion bash", 0, "__start_allot")
	expectRun(t, "__complete get queues -o j", 0, "json")
}

func TestABadConfigurationFailsTheCheckAndTheCore(t *testing.T) {
	expectRun(t, "config check ../../deployments/examples/teams.yaml", 0, `Partition "default": queues 5, leaves 4`)
	path := filepath.Join(t.TempDir(), "allot.yaml")
	if err := os.WriteFile(path, []byte("apiVersion: allot.dev/v1\npartitons: []\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"config check ", "core --listen 127.0.0.1:0 --http= --config "} {
		expectRun(t, line+path, exitFailure, `allot.yaml:2: unknown key "partitons"; did you mean "partitions"?`)
	}
}
