package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/allot-scheduler/allot/cmd/allot/internal/render"
	"github.com/allot-scheduler/allot/cmd/allot/internal/term"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// reader is what the commands that query a core share: their flags, the connection and the forms of output.
type reader struct {
	command   *cobra.Command
	route     *route
	partition string
	timeout   time.Duration
	output    *string

	// These are set while the command runs.
	client     allotv1.QueryServiceClient
	partitions *allotv1.ListPartitionsResponse
	status     *allotv1.PartitionStatus
}

// newReader gives command the flags of a query, and makes it connect and then call read.
func newReader(command *cobra.Command, outputs []string, read func(ctx context.Context, r *reader, args []string) error) *cobra.Command {
	r := &reader{command: command, route: routeFlags(command, "core"), output: choiceFlag(command, "output", "o", "form of the output", outputs...)}
	flags := command.Flags()
	flags.StringVarP(&r.partition, "partition", "p", "", "`name` of the partition (default: the only one, or else \"default\")")
	flags.DurationVar(&r.timeout, "timeout", 10*time.Second, "how long to wait for each reply")
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.RunE = func(_ *cobra.Command, args []string) error {
		connection, err := r.route.open(command.Context(), grpc.WithUnaryInterceptor(r.call))
		if err != nil {
			return err
		}
		defer connection.Close()
		r.client = allotv1.NewQueryServiceClient(connection)
		if r.partitions, err = r.client.ListPartitions(command.Context(), &allotv1.ListPartitionsRequest{}); err != nil {
			return err
		}
		if r.partitions.ConfigError != "" {
			r.warn("the core refused its configuration file, and keeps the last good one: " + r.partitions.ConfigError)
		}
		return read(command.Context(), r, args)
	}
	return command
}

// call bounds each call, and turns its failure into words and an exit code.
func (r *reader) call(ctx context.Context, method string, request, reply any, c *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	failure := status.Convert(invoke(ctx, method, request, reply, c, options...))
	cause := failure.Message()
	switch failure.Code() {
	case codes.OK:
		return nil
	case codes.NotFound:
		return exitError{errors.New(term.Text(cause)), exitNotFound}
	case codes.DeadlineExceeded:
		cause = fmt.Sprintf("no reply within %s", r.timeout)
	case codes.Unavailable, codes.Unimplemented:
	default:
		return errors.New(term.Text(cause))
	}
	return r.route.unreachable(cause)
}

// choose settles which partition is meant, and warns of what makes its state less than the whole truth.
func (r *reader) choose() error {
	all := r.partitions.Partitions
	if r.partition == "" && len(all) == 1 {
		r.partition = all[0].Name
	}
	r.partition = cmp.Or(r.partition, allotv1.DefaultPartition)
	var names []string
	for _, p := range all {
		names = append(names, p.Name)
	}
	i := slices.Index(names, r.partition)
	if i < 0 {
		return exitError{fmt.Errorf("there is no partition %q; choose one of %q with --partition", r.partition, names), exitNotFound}
	}
	switch r.status = all[i]; r.status.Session {
	case allotv1.SessionState_SESSION_STATE_DISCONNECTED:
		r.warn(fmt.Sprintf("no shim is connected to partition %q, so nothing is scheduled and this may be out of date", r.partition))
	case allotv1.SessionState_SESSION_STATE_SYNCING:
		r.warn(fmt.Sprintf("partition %q is still receiving its shim's snapshot, so this is only a part", r.partition))
	}
	for _, warning := range r.status.Warnings {
		r.warn(term.Text(warning))
	}
	return nil
}

func (r *reader) warn(text string) {
	fmt.Fprintln(r.command.ErrOrStderr(), "warning:", term.Lines(text))
}

// print writes a reply as data, or has draw show it to a person.
func (r *reader) print(reply proto.Message, draw func(render.View)) error {
	encode := map[string]func(proto.Message) ([]byte, error){"json": render.JSON, "yaml": render.YAML}[*r.output]
	if encode == nil {
		view := render.View{Screen: term.NewScreen(r.command.OutOrStdout()), Wide: *r.output == "wide", NowMS: r.status.GetNowMs()}
		draw(view)
		return view.Flush()
	}
	data, err := encode(reply)
	if err == nil {
		_, err = r.command.OutOrStdout().Write(data)
	}
	return err
}
