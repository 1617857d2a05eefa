package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/allot-scheduler/allot/core/config"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

func newConfigCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "config",
		Short:   "Work with a configuration file",
		Example: "  allot config check allot.yaml",
	}, newConfigCheckCommand())
}

func newConfigCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "Check a configuration file, and see what it would do to a live core",
		Long: `Check a configuration file as the core would. With --against, or a flag that leads to a cluster, also
try it on a copy of that core's state and show what would start, be evicted and wait. The core is not changed.`,
		Example: `  allot config check allot.yaml

  # Before a change of quota goes out
  allot config check allot.yaml --against 127.0.0.1:9410
  allot config check allot.yaml --context production --fail-on-evictions`,
		Args: cobra.ExactArgs(1),
	}
	t := trialFlags(readerFlags(command, "against", trialTimeout, []string{"table", "wide"}))
	command.Flags().Lookup("against").Usage = "`host:port` of a core on whose state to try the file"
	command.RunE = func(_ *cobra.Command, args []string) error {
		given := command.Flags().Changed
		live := slices.ContainsFunc([]string{"against", "kubeconfig", "context", "core-namespace"}, given)
		if !live && slices.ContainsFunc([]string{"fail-on-evictions", "horizon", "partition"}, given) {
			return exitError{errors.New("--fail-on-evictions, --horizon and --partition need a core: give --against or --context"), exitUsage}
		}
		cfg, err := config.Load(args[0])
		if err != nil {
			return err
		}
		fmt.Fprintln(command.OutOrStdout(), "The configuration is valid.")
		for _, p := range cfg.Partitions {
			all, leaves := countQueues(p.Queues)
			fmt.Fprintf(command.OutOrStdout(), "Partition %q: queues %d, leaves %d\n", p.Name, all, leaves)
		}
		if !live {
			return nil
		}
		return t.connected(command.Context(), func() error { return t.configuration(command.Context(), cfg) })
	}
	return command
}

// configuration tries a file on the chosen partition, or else on each that the core has.
func (t *trial) configuration(ctx context.Context, cfg config.Config) error {
	text, err := config.Marshal(cfg)
	if err != nil {
		return err
	}
	live, err := t.chosenPartitions(nil)
	if err != nil {
		return err
	}
	out := t.command.OutOrStdout()
	for _, p := range live {
		t.partition = p.Name
		switch {
		case removes(cfg, p):
			fmt.Fprintf(out, "\n%s\n", t.remove(p))
		case p.Session != allotv1.SessionState_SESSION_STATE_LIVE && p.Shim == "" && p.Nodes == 0 && p.Tasks == 0:
			t.unknown = append(t.unknown, p.Name)
			fmt.Fprintf(out, "\nPartition %q has no snapshot from a shim yet, so there is nothing to try the file on.\n", p.Name)
		default:
			fmt.Fprintln(out)
			if err := t.try(ctx, &allotv1.WhatIfRequest{Config: string(text)}); err != nil {
				return err
			}
		}
	}
	return t.verdict()
}

func removes(cfg config.Config, p *allotv1.PartitionStatus) bool {
	return !slices.ContainsFunc(cfg.Partitions, func(other config.Partition) bool { return other.Name == p.Name })
}

// remove counts the cost of a partition that a file leaves out, and puts it in words.
func (t *trial) remove(p *allotv1.PartitionStatus) string {
	if t.harmed += p.Tasks; p.Tasks == 0 && p.Session != allotv1.SessionState_SESSION_STATE_LIVE {
		t.unknown = append(t.unknown, p.Name)
	}
	return fmt.Sprintf("Partition %q is not in the file. It would be removed with its %d tasks, and nothing would be scheduled on its %d nodes.",
		p.Name, p.Tasks, p.Nodes)
}

func countQueues(queues []config.Queue) (all, leaves int) {
	for _, q := range queues {
		below, leavesBelow := countQueues(q.Queues)
		all, leaves = all+1+below, leaves+max(leavesBelow, 1)
	}
	return all, leaves
}
