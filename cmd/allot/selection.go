package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// The other names of the kinds that get and watch take.
var (
	queueAliases    = []string{"queue", "q"}
	nodeAliases     = []string{"node", "no"}
	jobAliases      = []string{"job"}
	taskAliases     = []string{"task", "pods", "pod", "po"}
	decisionAliases = []string{"decision"}
)

// newLister is a reader of one kind of object. If names is set, a shell offers them as its arguments.
func newLister(command *cobra.Command, names nameSource) *reader {
	r := readerFlags(command, "core", replyTimeout, listOutputs)
	if names != nil {
		command.ValidArgsFunction = r.completion(names)
	}
	return r
}

func (r *reader) namespaceFlags(kind string) *string {
	// It is there for fingers that type it anyway.
	r.command.Flags().BoolP("all-namespaces", "A", true, "the "+kind+" of every namespace")
	return r.command.Flags().StringP("namespace", "n", "", "only the "+kind+" of this `namespace`")
}

func (r *reader) queueFlag(kind string) *string {
	defer r.completeFlag("queue", queuePaths)
	return r.command.Flags().StringP("queue", "q", "", "only the "+kind+" of the queue with this `path`, or below it")
}

// checkQueue fails unless the chosen partition has a queue at or below path.
func (r *reader) checkQueue(ctx context.Context, path string) error {
	if err := r.choose(); err != nil || path == "" {
		return err
	}
	_, err := r.client.ListQueues(ctx, &allotv1.ListQueuesRequest{Partition: r.partition, Queue: path, PageSize: 1})
	return err
}

func (r *reader) jobFlag(kind string) *string {
	defer r.completeFlag("job", jobNames)
	return r.command.Flags().String("job", "", "only the "+kind+" of the job with this `name` or id")
}

// kindFlag adds the choice of a kind of decision. Call the result once the command runs.
func (r *reader) kindFlag() func() []allotv1.DecisionKind {
	words := []string{"all", "bind", "evict", "admit", "waiting"}
	chosen := choiceFlag(r.command, "kind", "", "only the decisions of this kind", words...)
	return func() (kinds []allotv1.DecisionKind) {
		for _, word := range words[1:] {
			if *chosen == word || *chosen == words[0] {
				kinds = append(kinds, allotv1.DecisionKind(allotv1.DecisionKind_value["DECISION_KIND_"+strings.ToUpper(word)]))
			}
		}
		return kinds
	}
}

// named keeps the items that match any of names, each of which must match some. With no names it keeps all.
func named[T any](kind string, items []T, names []string, matches func(T, string) bool) ([]T, error) {
	for _, name := range names {
		if !slices.ContainsFunc(items, func(item T) bool { return matches(item, name) }) {
			return nil, exitError{fmt.Errorf("there is no %s %q", kind, name), exitNotFound}
		}
	}
	return slices.DeleteFunc(items, func(item T) bool { return !among(item, names, matches) }), nil
}

// subtrees keeps the queues that are at or below any of paths.
func subtrees(queues []*allotv1.QueueStatus, paths []string) ([]*allotv1.QueueStatus, error) {
	return named("queue", queues, paths, func(q *allotv1.QueueStatus, path string) bool { return allotv1.QueueUnder(q.Path, path) })
}

func isNode(n *allotv1.NodeStatus, name string) bool { return name == n.GetNode().GetName() }

func isJob(j *allotv1.JobStatus, name string) bool { return allotv1.Called(j.GetJob(), name) }

func isTask(t *allotv1.TaskStatus, name string) bool { return allotv1.Called(t.GetTask(), name) }

// chosenPartitions returns those that have one of names or that of --partition, or with neither all.
func (r *reader) chosenPartitions(names []string) ([]*allotv1.PartitionStatus, error) {
	if r.partition != "" {
		names = append(names, r.partition)
	}
	return named("partition", slices.Clone(r.partitions.Partitions), names, func(p *allotv1.PartitionStatus, name string) bool {
		return p.Name == name
	})
}

func among[T any](item T, names []string, matches func(T, string) bool) bool {
	return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return matches(item, name) })
}
