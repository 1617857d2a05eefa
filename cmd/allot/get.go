package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/allot-scheduler/allot/cmd/allot/internal/render"
	"github.com/allot-scheduler/allot/cmd/allot/internal/term"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// pageSize keeps each hold of the partition's lock short.
const pageSize = 1000

var listOutputs = []string{"table", "wide", "json", "yaml"}

func newGetCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "get",
		Short: "List a core's partitions, queues, nodes or jobs",
		Example: `  # Who has what
  allot get queues

  # Every job, with the whole reason for each wait
  allot get jobs -o wide`,
	}, newGetPartitionsCommand(), newGetQueuesCommand(), newGetNodesCommand(), newGetJobsCommand())
}

func newGetPartitionsCommand() *cobra.Command {
	return newReader(&cobra.Command{
		Use:     "partitions [NAME...]",
		Aliases: []string{"partition"},
		Short:   "List the partitions, and how each stands with its shim",
		Example: "  allot get partitions -o wide",
	}, listOutputs, func(_ context.Context, r *reader, names []string) (err error) {
		if r.partition != "" {
			names = append(names, r.partition)
		}
		reply := r.partitions
		if reply.Partitions, err = named("partition", reply.Partitions, names, func(p *allotv1.PartitionStatus, name string) bool {
			return p.Name == name
		}); err != nil {
			return err
		}
		for _, p := range reply.Partitions {
			for _, warning := range p.Warnings {
				r.warn(term.Text(p.Name + ": " + warning))
			}
		}
		return r.print(reply, func(v render.View) { v.Partitions(reply.Partitions) })
	})
}

func newGetQueuesCommand() *cobra.Command {
	return newReader(&cobra.Command{
		Use:     "queues [PATH...]",
		Aliases: []string{"queue", "q"},
		Short:   "Show the queue tree, with usage against guarantee and max",
		Example: `  allot get queues

  # One queue and those below it, with every resource and its demand
  allot get queue research -o wide`,
	}, listOutputs, func(ctx context.Context, r *reader, paths []string) error {
		if err := r.choose(); err != nil {
			return err
		}
		reply, err := r.client.ListQueues(ctx, &allotv1.ListQueuesRequest{Partition: r.partition})
		if err != nil {
			return err
		}
		if reply.Queues, err = named("queue", reply.Queues, paths, func(q *allotv1.QueueStatus, path string) bool {
			return below(q.Path, path)
		}); err != nil {
			return err
		}
		return r.print(reply, func(v render.View) { v.Queues(reply.Queues, r.status.Capacity) })
	})
}

func newGetNodesCommand() *cobra.Command {
	return newReader(&cobra.Command{
		Use:     "nodes [NAME...]",
		Aliases: []string{"node", "no"},
		Short:   "List the nodes, with what is in use on each",
		Example: `  allot get nodes
  allot get node gpu-17 -o yaml`,
	}, listOutputs, func(ctx context.Context, r *reader, names []string) error {
		reply, err := allPages(r, func(token string) (*allotv1.ListNodesResponse, error) {
			return r.client.ListNodes(ctx, &allotv1.ListNodesRequest{Partition: r.partition, PageSize: pageSize, PageToken: token})
		})
		if err != nil {
			return err
		}
		reply.NextPageToken = ""
		if reply.Nodes, err = named("node", reply.Nodes, names, func(n *allotv1.NodeStatus, name string) bool {
			return n.GetNode().GetName() == name
		}); err != nil {
			return err
		}
		return r.printList(reply, "nodes", len(reply.Nodes), func(v render.View) { v.Nodes(reply.Nodes) })
	})
}

func newGetJobsCommand() *cobra.Command {
	var namespace, queue string
	var waiting bool
	command := newReader(&cobra.Command{
		Use:     "jobs [NAME...]",
		Aliases: []string{"job"},
		Short:   "List the jobs, and what each waits for",
		Example: `  allot get jobs

  # What waits in one queue and below it, with the whole reason
  allot get jobs --queue research --waiting -o wide`,
	}, listOutputs, func(ctx context.Context, r *reader, names []string) error {
		reply, err := allPages(r, func(token string) (*allotv1.ListJobsResponse, error) {
			return r.client.ListJobs(ctx, &allotv1.ListJobsRequest{Partition: r.partition, PageSize: pageSize, PageToken: token})
		})
		if err != nil {
			return err
		}
		reply.NextPageToken = ""
		reply.Jobs = slices.DeleteFunc(reply.Jobs, func(j *allotv1.JobStatus) bool {
			return namespace != "" && j.GetJob().GetNamespace() != namespace ||
				queue != "" && !below(j.Queue, queue) ||
				waiting && j.WaitingTasks == 0 && j.Reason == nil
		})
		if reply.Jobs, err = named("job", reply.Jobs, names, func(j *allotv1.JobStatus, name string) bool {
			return name == j.GetJob().GetName() || name == j.GetJob().GetId() || name == render.JobName(j.Job)
		}); err != nil {
			return err
		}
		return r.printList(reply, "jobs", len(reply.Jobs), func(v render.View) { v.Jobs(reply.Jobs) })
	})
	flags := command.Flags()
	flags.StringVarP(&namespace, "namespace", "n", "", "only the jobs of this `namespace`")
	flags.BoolP("all-namespaces", "A", true, "the jobs of every namespace")
	flags.StringVarP(&queue, "queue", "q", "", "only the jobs in the queue with this `path`, or below it")
	flags.BoolVar(&waiting, "waiting", false, "only the jobs that wait")
	return command
}

func below(path, top string) bool { return path == top || strings.HasPrefix(path, top+".") }

// allPages joins the pages of a list in the chosen partition. Its revision is the last page's.
func allPages[Page interface {
	proto.Message
	GetNextPageToken() string
}](r *reader, list func(token string) (Page, error)) (all Page, err error) {
	if err := r.choose(); err != nil {
		return all, err
	}
	all, err = list("")
	for page := all; err == nil && page.GetNextPageToken() != ""; {
		if page, err = list(page.GetNextPageToken()); err == nil {
			proto.Merge(all, page)
		}
	}
	return all, err
}

// named keeps the items that match any of names, each of which must match some. With no names it keeps all.
func named[T any](kind string, items []T, names []string, matches func(T, string) bool) ([]T, error) {
	for _, name := range names {
		if !slices.ContainsFunc(items, func(item T) bool { return matches(item, name) }) {
			return nil, exitError{fmt.Errorf("there is no %s %q", kind, name), exitNotFound}
		}
	}
	return slices.DeleteFunc(items, func(item T) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return matches(item, name) })
	}), nil
}

// printList says so when there is nothing to draw, on the error stream as kubectl does.
func (r *reader) printList(reply proto.Message, kind string, length int, draw func(render.View)) error {
	if length == 0 {
		draw = func(render.View) {
			fmt.Fprintf(r.command.ErrOrStderr(), "No %s found in partition %q.\n", kind, r.partition)
		}
	}
	return r.print(reply, draw)
}
