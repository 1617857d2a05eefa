package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/allot-scheduler/allot/internal/release"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the release of this binary",
		Example: "  allot version",
		Args:    cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintf(command.OutOrStdout(), "allot %s (protocol %d, %s, %s/%s)\n",
				release.Version(), allotv1.Protocol, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
