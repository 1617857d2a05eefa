// Package core_test tests a whole core over real gRPC, with no Kubernetes.
package core_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"

	"github.com/allot-scheduler/allot/core/config"
	"github.com/allot-scheduler/allot/core/server"
	ct "github.com/allot-scheduler/allot/internal/coretest"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// Two nodes of 32Gi hold 30Gi each, and one of them keeps going and coming back. Whoever saw half of a removal would
// see a max of 32Gi beside a usage of 60Gi, and would refuse a task of 2Gi that fits either node at any moment.
func TestNobodySeesHalfOfANodeRemoval(t *testing.T) {
	const large, small, removals, readers = 1, 2, 1000, 3
	s := server.New(config.Config{Partitions: []config.Partition{{
		Name: "default", Queues: []config.Queue{{Name: "team", Queues: []config.Queue{{Name: "batch"}}}},
	}}}, zap.NewNop())
	core := ct.Serve(t, s.Serve)
	memory := func(gi int64) ct.Amounts { return ct.Amounts{"memory": gi * ct.Gi} }
	shim := core.Open(t, &allotv1.Hello{})
	shim.Settle(ct.Shape(large, memory(30)), ct.Shape(small, memory(2)), ct.Job("job", "team.batch"),
		ct.Node("stays", memory(32)), ct.Task("on-stays", "job", large, "stays"),
		ct.Node("flaps", memory(32)), ct.Task("on-flaps", "job", large, "flaps"))

	ctx, stop := context.WithCancel(t.Context())
	var reading sync.WaitGroup
	defer reading.Wait()
	defer stop()
	var seen [3]atomic.Int64 // replies, by the number of nodes in them
	for range readers {
		reading.Go(func() {
			for revision := uint64(0); ctx.Err() == nil; {
				reply, err := core.ListQueues(t.Context(), &allotv1.ListQueuesRequest{})
				if err != nil || reply.Revision < revision {
					t.Errorf("after revision %d: %v, %v", revision, reply, err)
					return
				}
				revision = reply.Revision
				nodes := reply.Queues[0].Max["memory"] / (32 * ct.Gi)
				seen[nodes].Add(1)
				for _, q := range reply.Queues {
					if used := q.Usage["memory"] / ct.Gi; used != 30*nodes && used != 30*nodes+2 {
						t.Errorf("queue %q uses %dGi beside a max of %dGi", q.Path, used, 32*nodes)
						return
					}
				}
			}
		})
	}

	for i := 0; !t.Failed() && (i < removals || seen[1].Load() == 0 || seen[2].Load() == 0); i++ {
		// The task arrives just before the removal, with it, or just after it.
		task := fmt.Sprint("small-", i)
		arrival, removal := ct.Task(task, "job", small, ""), ct.NodeGone("flaps")
		var last uint64
		for _, batch := range [][][]*allotv1.Fact{{{arrival}, {removal}}, {{arrival, removal}}, {{removal}, {arrival}}}[i%3] {
			last = shim.Send(true, batch...)
		}
		outcome := shim.Until(ct.Settled(last))
		for _, decision := range outcome.GetDecisions() {
			if decision.GetWaiting() != nil {
				t.Errorf("the 2Gi task was refused: %v", decision)
			}
		}
		if outcome.Bound()[task] == "" {
			t.Errorf("the 2Gi task was not bound: %v", outcome)
		}
		shim.Settle(ct.TaskGone(task), ct.Node("flaps", memory(32)))
	}
	if err := s.Check(); err != nil {
		t.Error(err)
	}
}
