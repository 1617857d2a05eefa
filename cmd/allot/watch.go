package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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

func newWatchCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "watch",
		Short: "Follow a core's queues, nodes, jobs, tasks or decisions as they change",
		Long: `Follow a core until interrupted. The queue tree is drawn anew at each change. For the other kinds there is
a table of all at first, and then of those that have changed. After a lost connection the watch goes on by itself.`,
		Example: `  allot watch queues
  allot watch jobs --queue research
  allot watch decisions --kind evict`,
	}, newWatchQueuesCommand(), newWatchNodesCommand(), newWatchJobsCommand(), newWatchTasksCommand(), newWatchDecisionsCommand())
}

func newWatchQueuesCommand() *cobra.Command {
	w := newWatcher(&cobra.Command{
		Use: "queues [PATH...]", Aliases: queueAliases, Short: "Follow the queue tree", Example: "  allot watch queues research -o wide",
	}, queuePaths)
	return w.runs(func(ctx context.Context, _ *reader, paths []string) error {
		var shown []*allotv1.QueueStatus
		return w.follow(ctx, &allotv1.WatchRequest{Queues: true}, func(m *allotv1.WatchResponse) (err error) {
			if len(m.Queues) == 0 {
				return nil
			}
			if m.Queues, err = subtrees(m.Queues, paths); err != nil {
				return err
			}
			if slices.EqualFunc(m.Queues, shown, func(a, b *allotv1.QueueStatus) bool { return proto.Equal(a, b) }) {
				return nil
			}
			shown = m.Queues
			return w.show(m, func(v render.View) {
				v.Queues(m.Queues, m.Partition.Capacity)
				v.Frame()
			})
		})
	})
}

func newWatchNodesCommand() *cobra.Command {
	w := newWatcher(&cobra.Command{
		Use: "nodes [NAME...]", Aliases: nodeAliases, Short: "Follow the nodes", Example: "  allot watch nodes gpu-17 gpu-18",
	}, nodeNames)
	return w.runs(func(ctx context.Context, _ *reader, names []string) error {
		name := func(n *allotv1.NodeStatus) string { return n.GetNode().GetName() }
		return followRows(ctx, w, &allotv1.WatchRequest{Nodes: true}, rows[*allotv1.NodeStatus]{
			in:  func(m *allotv1.WatchResponse) (*[]*allotv1.NodeStatus, *[]string) { return &m.Nodes, &m.NodesGone },
			key: name, name: name, draw: render.View.Nodes,
			wanted: func(n *allotv1.NodeStatus) bool { return among(n, names, isNode) },
		})
	})
}

func newWatchJobsCommand() *cobra.Command {
	w := newWatcher(&cobra.Command{
		Use: "jobs [NAME...]", Aliases: jobAliases, Short: "Follow the jobs", Example: "  allot watch jobs -n research -o wide",
	}, jobNames)
	namespace, queue := w.namespaceFlags("jobs"), w.queueFlag("jobs")
	return w.runs(func(ctx context.Context, _ *reader, names []string) error {
		if err := w.checkQueue(ctx, *queue); err != nil {
			return err
		}
		return followRows(ctx, w, &allotv1.WatchRequest{Jobs: true}, rows[*allotv1.JobStatus]{
			in:   func(m *allotv1.WatchResponse) (*[]*allotv1.JobStatus, *[]string) { return &m.Jobs, &m.JobsGone },
			key:  func(j *allotv1.JobStatus) string { return j.GetJob().GetId() },
			name: func(j *allotv1.JobStatus) string { return render.JobName(j.Job) },
			draw: render.View.Jobs,
			wanted: func(j *allotv1.JobStatus) bool {
				return among(j, names, isJob) && allotv1.QueueUnder(j.Queue, *queue) && (*namespace == "" || *namespace == j.Job.GetNamespace())
			},
		})
	})
}

func newWatchTasksCommand() *cobra.Command {
	w := newWatcher(&cobra.Command{
		Use: "tasks [NAME...]", Aliases: taskAliases, Short: "Follow the tasks", Example: "  allot watch tasks --job research/train-7",
	}, nil)
	namespace, job := w.namespaceFlags("tasks"), w.jobFlag("tasks")
	return w.runs(func(ctx context.Context, _ *reader, names []string) error {
		id, err := w.jobID(ctx, *namespace, *job)
		if err != nil {
			return err
		}
		return followRows(ctx, w, &allotv1.WatchRequest{Tasks: true}, rows[*allotv1.TaskStatus]{
			in:   func(m *allotv1.WatchResponse) (*[]*allotv1.TaskStatus, *[]string) { return &m.Tasks, &m.TasksGone },
			key:  func(t *allotv1.TaskStatus) string { return t.GetTask().GetId() },
			name: func(t *allotv1.TaskStatus) string { return cmp.Or(t.Task.GetName(), t.Task.GetId()) },
			draw: render.View.Tasks,
			wanted: func(t *allotv1.TaskStatus) bool {
				return among(t, names, isTask) && (id == "" || id == t.Task.GetJob()) && (*namespace == "" || *namespace == t.Task.GetNamespace())
			},
		})
	})
}

func newWatchDecisionsCommand() *cobra.Command {
	w := newWatcher(&cobra.Command{
		Use: "decisions", Aliases: decisionAliases, Short: "Follow the decisions, from the last few on",
		Example: "  allot watch decisions --kind evict", Args: cobra.NoArgs,
	}, nil)
	kinds := w.kindFlag()
	return w.runs(func(ctx context.Context, _ *reader, _ []string) error {
		return w.follow(ctx, &allotv1.WatchRequest{Decisions: kinds()}, func(m *allotv1.WatchResponse) error {
			if m.Snapshot {
				m.Decisions = m.Decisions[max(len(m.Decisions)-10, 0):]
			} else if len(m.Decisions) == 0 {
				return nil
			}
			return w.show(m, func(v render.View) {
				v.Decisions(m.Decisions)
				v.Line()
			})
		})
	})
}

// watcher is a reader of a stream.
type watcher struct {
	*reader
	interval time.Duration
}

func newWatcher(command *cobra.Command, names nameSource) *watcher {
	w := &watcher{reader: newLister(command, names)}
	command.Flags().DurationVar(&w.interval, "interval", time.Second, "the least time between two updates")
	return w
}

// follow calls changed with each moment, joined into one message, until ctx ends.
func (w *watcher) follow(ctx context.Context, request *allotv1.WatchRequest, changed func(*allotv1.WatchResponse) error) error {
	if w.interval < time.Millisecond || w.interval > time.Hour {
		return exitError{fmt.Errorf("--interval is %s, and must be from 1ms to 1h", w.interval), exitUsage}
	}
	if err := w.choose(); err != nil {
		return err
	}
	request.Partition, request.IntervalMs = w.partition, w.interval.Milliseconds()
	configError, lost := w.partitions.ConfigError, false
	for {
		stream, err := w.client.Watch(ctx, request, grpc.WaitForReady(true))
		for err == nil {
			var m *allotv1.WatchResponse
			if m, err = allotv1.NextMoment(stream.Recv); err != nil {
				break
			}
			request.Revision, request.Instance, lost = m.Revision, m.Instance, false
			if w.note(m.Partition); m.ConfigError != configError {
				configError = m.ConfigError
				w.warnOfConfig(configError)
			}
			if err := changed(m); err != nil {
				return err
			}
		}
		switch code := status.Code(err); {
		case ctx.Err() != nil:
			return nil
		case code != codes.Unavailable && code != codes.ResourceExhausted:
			return w.failure(err)
		case !lost:
			lost = true
			w.warn("the watch was cut off, and goes on as soon as it can: " + term.Text(status.Convert(err).Message()))
		}
		select {
		case <-time.After(min(w.interval, time.Second)):
		case <-ctx.Done():
		}
	}
}

// show prints one update.
func (w *watcher) show(m *allotv1.WatchResponse, draw func(render.View)) error {
	if *w.output == "yaml" {
		fmt.Fprintln(w.command.OutOrStdout(), "---")
	}
	return w.print(m, func(v render.View) {
		v.Line(term.Faint.Of(fmt.Sprintf("%s  partition %s  revision %d", time.Now().Format(time.TimeOnly), w.partition, m.Revision)))
		draw(v)
	})
}

// rows is how to follow one kind of object as a table.
type rows[T proto.Message] struct {
	in        func(*allotv1.WatchResponse) (changed *[]T, gone *[]string)
	key, name func(T) string
	wanted    func(T) bool
	draw      func(render.View, []T)
}

func among[T any](item T, names []string, matches func(T, string) bool) bool {
	return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return matches(item, name) })
}

// followRows shows the objects that differ from when they were last shown, and the names of those that have gone.
func followRows[T proto.Message](ctx context.Context, w *watcher, request *allotv1.WatchRequest, kind rows[T]) error {
	shown := map[string]T{}
	return w.follow(ctx, request, func(m *allotv1.WatchResponse) error {
		changed, gone := kind.in(m)
		if m.Snapshot {
			clear(shown)
		}
		left := map[string]string{}
		leave := func(key string) {
			if last, found := shown[key]; found {
				left[key] = kind.name(last)
				delete(shown, key)
			}
		}
		for _, key := range *gone {
			leave(key)
		}
		*changed = slices.DeleteFunc(*changed, func(item T) bool {
			key := kind.key(item)
			if !kind.wanted(item) {
				leave(key)
				return true
			}
			same := proto.Equal(shown[key], item)
			shown[key] = item
			return same
		})
		if *gone = slices.Sorted(maps.Keys(left)); !m.Snapshot && len(*changed)+len(left) == 0 {
			return nil
		}
		return w.show(m, func(v render.View) {
			for _, name := range slices.Sorted(maps.Values(left)) {
				v.Line(term.Plain.Of(name), term.Faint.Of(" is gone"))
			}
			if len(*changed) > 0 {
				kind.draw(v, *changed)
			}
			v.Line()
		})
	})
}
