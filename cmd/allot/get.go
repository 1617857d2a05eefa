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

var (
	listOutputs = []string{"table", "wide", "json", "yaml"}
	textOutputs = []string{"text", "json", "yaml"}
)

func newGetCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "get",
		Short: "List a core's partitions, queues, nodes, jobs, tasks or decisions",
		Example: `  # Who has what
  allot get queues

  # Every job, with the whole reason for each wait
  allot get jobs -o wide`,
	}, newGetPartitionsCommand(), newGetQueuesCommand(), newGetNodesCommand(), newGetJobsCommand(),
		newGetTasksCommand(), newGetDecisionsCommand())
}

func newGetPartitionsCommand() *cobra.Command {
	return newLister(&cobra.Command{
		Use:     "partitions [NAME...]",
		Aliases: []string{"partition"},
		Short:   "List the partitions, and how each stands with its shim",
		Example: "  allot get partitions -o wide",
	}, partitionNames).runs(func(_ context.Context, r *reader, names []string) (err error) {
		reply := r.partitions
		if reply.Partitions, err = r.chosenPartitions(names); err != nil {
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
	r := newLister(&cobra.Command{
		Use:     "queues [PATH...]",
		Aliases: queueAliases,
		Short:   "Show the queue tree, with usage against fair share, guarantee and max",
		Example: `  allot get queues

  # One queue and those below it, with every resource and its demand
  allot get queue research -o wide`,
	}, queuePaths)
	return r.runs(func(ctx context.Context, r *reader, paths []string) error {
		if err := r.choose(); err != nil {
			return err
		}
		reply, err := r.client.ListQueues(ctx, &allotv1.ListQueuesRequest{Partition: r.partition})
		if err != nil {
			return err
		}
		if reply.Queues, err = subtrees(reply.Queues, paths); err != nil {
			return err
		}
		return r.print(reply, func(v render.View) { v.Queues(reply.Queues, r.status.Capacity) })
	})
}

func newGetNodesCommand() *cobra.Command {
	r := newLister(&cobra.Command{
		Use:     "nodes [NAME...]",
		Aliases: nodeAliases,
		Short:   "List the nodes, with what is in use on each",
		Example: `  allot get nodes -l topology.kubernetes.io/zone=west-1
  allot get node gpu-17 -o yaml`,
	}, nodeNames)
	labels := labelsFlag(r.command, "selector", "l", "only the nodes with all of these labels")
	return r.runs(func(ctx context.Context, r *reader, names []string) error {
		reply, err := r.listNodes(ctx, labels)
		if err != nil {
			return err
		}
		reply.NextPageToken = ""
		if reply.Nodes, err = named("node", reply.Nodes, names, isNode); err != nil {
			return err
		}
		return r.printList(reply, "nodes", len(reply.Nodes), func(v render.View) { v.Nodes(reply.Nodes) })
	})
}

func (r *reader) listNodes(ctx context.Context, labels map[string]string) (*allotv1.ListNodesResponse, error) {
	return allPages(r, func(token string) (*allotv1.ListNodesResponse, error) {
		return r.client.ListNodes(ctx, &allotv1.ListNodesRequest{Partition: r.partition, PageSize: pageSize, PageToken: token, Labels: labels})
	})
}

func newGetJobsCommand() *cobra.Command {
	r := newLister(&cobra.Command{
		Use:     "jobs [NAME...]",
		Aliases: jobAliases,
		Short:   "List the jobs, and what each waits for",
		Example: `  allot get jobs

  # What waits in one queue and below it, with the whole reason
  allot get jobs --queue research --waiting -o wide`,
	}, jobNames)
	namespace, queue := r.namespaceFlags("jobs"), r.queueFlag("jobs")
	waiting := r.command.Flags().Bool("waiting", false, "only the jobs that wait")
	return r.runs(func(ctx context.Context, r *reader, names []string) error {
		reply, err := r.listJobs(ctx, &allotv1.ListJobsRequest{Namespace: *namespace, Queue: *queue, Waiting: *waiting, Names: names})
		if err != nil {
			return err
		}
		return r.printList(reply, "jobs", len(reply.Jobs), func(v render.View) { v.Jobs(reply.Jobs) })
	})
}

// listJobs fails unless each of the request's names is found.
func (r *reader) listJobs(ctx context.Context, request *allotv1.ListJobsRequest) (*allotv1.ListJobsResponse, error) {
	reply, err := allPages(r, func(token string) (*allotv1.ListJobsResponse, error) {
		request.Partition, request.PageSize, request.PageToken = r.partition, pageSize, token
		return r.client.ListJobs(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	reply.NextPageToken = ""
	slices.SortFunc(reply.Jobs, func(a, b *allotv1.JobStatus) int { return strings.Compare(a.GetJob().GetId(), b.GetJob().GetId()) })
	reply.Jobs, err = named("job", reply.Jobs, request.Names, isJob)
	return reply, err
}

// jobID returns the id of the one job with a name, or nothing for no name.
func (r *reader) jobID(ctx context.Context, namespace, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	reply, err := r.listJobs(ctx, &allotv1.ListJobsRequest{Namespace: namespace, Names: []string{name}})
	if err != nil {
		return "", err
	}
	if jobs := reply.Jobs; len(jobs) > 1 {
		return "", fmt.Errorf("%d jobs are called %q; give the namespace or the id of one, such as %q or %q",
			len(jobs), name, render.JobName(jobs[0].Job), jobs[0].Job.GetId())
	}
	return reply.Jobs[0].Job.GetId(), nil
}

func newGetTasksCommand() *cobra.Command {
	r := newLister(&cobra.Command{
		Use:     "tasks [NAME...]",
		Aliases: taskAliases,
		Short:   "List the tasks (pods, on Kubernetes), other schedulers' included",
		Example: `  allot get tasks --job research/train-7

  # Who is on a node
  allot get tasks --node gpu-17`,
	}, nil)
	namespace, queue, job := r.namespaceFlags("tasks"), r.queueFlag("tasks"), r.jobFlag("tasks")
	node := r.command.Flags().String("node", "", "only the tasks on the node with this `name`")
	r.completeFlag("node", nodeNames)
	state := choiceFlag(r.command, "state", "", "only the tasks in this state", "all", "waiting", "binding", "running", "terminating")
	return r.runs(func(ctx context.Context, r *reader, names []string) error {
		id, err := r.jobID(ctx, *namespace, *job)
		if err != nil {
			return err
		}
		reply, err := allPages(r, func(token string) (*allotv1.ListTasksResponse, error) {
			return r.client.ListTasks(ctx, &allotv1.ListTasksRequest{
				Partition: r.partition, PageSize: pageSize, PageToken: token, Namespace: *namespace, Queue: *queue, Job: id, Node: *node,
				State: allotv1.TaskState(allotv1.TaskState_value["TASK_STATE_"+strings.ToUpper(*state)]), Names: names,
			})
		})
		if err != nil {
			return err
		}
		reply.NextPageToken = ""
		if reply.Tasks, err = named("task", reply.Tasks, names, isTask); err != nil {
			return err
		}
		return r.printList(reply, "tasks", len(reply.Tasks), func(v render.View) { v.Tasks(reply.Tasks) })
	})
}

func newGetDecisionsCommand() *cobra.Command {
	r := newLister(&cobra.Command{
		Use:     "decisions",
		Aliases: decisionAliases,
		Short:   "List the latest decisions, the oldest first",
		Example: `  allot get decisions

  # Who lost work, and who gained
  allot get decisions --kind evict`,
		Args: cobra.NoArgs,
	}, nil)
	queue, job, kinds := r.queueFlag("decisions"), r.jobFlag("decisions"), r.kindFlag()
	limit := r.command.Flags().Int32("limit", 50, "the most to list, up to 5000")
	return r.runs(func(ctx context.Context, r *reader, _ []string) error {
		if *limit < 1 || *limit > 5000 {
			return exitError{fmt.Errorf("--limit is %d, and must be from 1 to 5000", *limit), exitUsage}
		}
		if err := r.choose(); err != nil {
			return err
		}
		request := &allotv1.ListDecisionsRequest{Partition: r.partition, PageSize: *limit, Queue: *queue, Job: *job, Kinds: kinds()}
		reply := &allotv1.ListDecisionsResponse{}
		// A page of large decisions is shorter than was asked.
		for more := true; more; more = request.PageToken != "" && request.PageSize > 0 {
			page, err := r.client.ListDecisions(ctx, request)
			if err != nil {
				return err
			}
			reply.Revision, reply.NextPageToken, reply.Decisions = page.Revision, page.NextPageToken, append(reply.Decisions, page.Decisions...)
			request.PageToken, request.PageSize = page.NextPageToken, *limit-int32(len(reply.Decisions))
		}
		return r.printList(reply, "decisions", len(reply.Decisions), func(v render.View) {
			slices.Reverse(reply.Decisions)
			v.Decisions(reply.Decisions)
		})
	})
}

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

// printList says so when there is nothing to draw, on the error stream as kubectl does.
func (r *reader) printList(reply proto.Message, kind string, length int, draw func(render.View)) error {
	if length == 0 {
		draw = func(render.View) {
			fmt.Fprintf(r.command.ErrOrStderr(), "No %s found in partition %q.\n", kind, r.partition)
		}
	}
	return r.print(reply, draw)
}
