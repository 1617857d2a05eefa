package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/allot-scheduler/allot/cmd/allot/internal/render"
	"github.com/allot-scheduler/allot/cmd/allot/internal/term"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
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
