package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/allot-scheduler/allot/core/config"
)

func newConfigCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "config",
		Short:   "Work with a configuration file",
		Example: "  allot config check allot.yaml",
	}, &cobra.Command{
		Use:   "check FILE",
		Short: "Check a configuration file as the core would, with no core running",
		Example: `  allot config check allot.yaml

  # What a cluster has now
  kubectl get configmap allot -o jsonpath='{.data.allot\.yaml}' | allot config check /dev/stdin`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			cfg, err := config.Load(args[0])
			if err != nil {
				return err
			}
			fmt.Fprintln(command.OutOrStdout(), "The configuration is valid.")
			for _, p := range cfg.Partitions {
				all, leaves := countQueues(p.Queues)
				fmt.Fprintf(command.OutOrStdout(), "Partition %q: queues %d, leaves %d\n", p.Name, all, leaves)
			}
			return nil
		},
	})
}

func countQueues(queues []config.Queue) (all, leaves int) {
	for _, q := range queues {
		below, leavesBelow := countQueues(q.Queues)
		all, leaves = all+1+below, leaves+max(leavesBelow, 1)
	}
	return all, leaves
}
