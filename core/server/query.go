package server

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/allot-scheduler/allot/core/internal/partition"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// queries is the service that readers call.
type queries struct {
	allotv1.UnimplementedQueryServiceServer
	server *Server
}

func (q queries) ListPartitions(context.Context, *allotv1.ListPartitionsRequest) (*allotv1.ListPartitionsResponse, error) {
	setup := q.server.setup.Load()
	reply := &allotv1.ListPartitionsResponse{ConfigError: setup.configError}
	for _, g := range setup.inOrder() {
		if err := g.hold(forQuery, func() error {
			reply.Partitions = append(reply.Partitions, g.status())
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

func (q queries) ListQueues(_ context.Context, r *allotv1.ListQueuesRequest) (*allotv1.ListQueuesResponse, error) {
	return ask(q.server, r, (*partition.Partition).ListQueues)
}

func (q queries) ListNodes(_ context.Context, r *allotv1.ListNodesRequest) (*allotv1.ListNodesResponse, error) {
	return ask(q.server, r, (*partition.Partition).ListNodes)
}

func (q queries) ListJobs(_ context.Context, r *allotv1.ListJobsRequest) (*allotv1.ListJobsResponse, error) {
	return ask(q.server, r, (*partition.Partition).ListJobs)
}

func (q queries) Explain(_ context.Context, r *allotv1.ExplainRequest) (*allotv1.ExplainResponse, error) {
	return ask(q.server, r, (*partition.Partition).Explain)
}

func (q queries) CheckFeasibility(_ context.Context, r *allotv1.CheckFeasibilityRequest) (*allotv1.CheckFeasibilityResponse, error) {
	return ask(q.server, r, (*partition.Partition).CheckFeasibility)
}

// ask builds a reply in one hold of the lock, so that it shows one moment. gRPC encodes it afterwards.
func ask[Request interface{ GetPartition() string }, Reply any](
	s *Server, request Request, answer func(*partition.Partition, Request) (*Reply, error),
) (reply *Reply, err error) {
	g, err := s.partition(cmp.Or(request.GetPartition(), allotv1.DefaultPartition))
	if err != nil {
		return nil, err
	}
	err = g.hold(forQuery, func() error {
		reply, err = answer(g.state, request)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, partition.ErrNotFound):
			return status.Error(codes.NotFound, err.Error())
		default: // A partition does no I/O, so the fault is the request's: a name that several have, say.
			return status.Error(codes.InvalidArgument, err.Error())
		}
	})
	return reply, err
}
