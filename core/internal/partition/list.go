package partition

import (
	"cmp"
	"errors"
	"slices"

	"github.com/allot-scheduler/allot/core/internal/job"
	"github.com/allot-scheduler/allot/core/internal/resource"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// ErrNotFound is wrapped by the error of a query for something that does not exist.
var ErrNotFound = errors.New("not found")

const defaultPageSize = 500

// Status describes the partition, but for its session.
func (p *Partition) Status() *allotv1.PartitionStatus {
	return &allotv1.PartitionStatus{
		Name: p.config.Name, Revision: p.revision, NowMs: p.nowMS, Evictions: p.books.Queues.Root.Policy.Evictions,
		Nodes: int64(p.cluster.Len()), Jobs: int64(len(p.jobs)), Tasks: int64(len(p.tasks)),
		Capacity: p.names.Amounts(p.cluster.Capacity), Foreign: p.names.Amounts(p.books.Foreign),
		Warnings: slices.Clone(p.books.Queues.Warnings),
	}
}

// ListQueues returns every queue, each parent before its children.
func (p *Partition) ListQueues(*allotv1.ListQueuesRequest) (*allotv1.ListQueuesResponse, error) {
	reply := &allotv1.ListQueuesResponse{Revision: p.revision}
	p.books.Queues.SetCapacity(p.cluster.Capacity, p.books.Foreign)
	for q := range p.books.Queues.Root.All() {
		held := q.Ledger.Total(resource.Held, resource.Reserved)
		held.Add(q.Promised, 1)
		status := &allotv1.QueueStatus{
			Path: q.Path, Origin: q.Origin, Weight: int32(q.Weight), Guaranteed: q.Spec.Guaranteed, Max: q.Spec.Max,
			Usage: p.names.Amounts(q.Ledger.Total(resource.Live, resource.Leaving)), Held: p.names.Amounts(held),
			Demand: p.names.Amounts(q.Demand.Vector()), Share: p.books.Queues.FullShare(q).Value,
			Jobs: int64(q.Jobs), AdmittedJobs: int64(q.AdmittedJobs), MaxJobs: q.Spec.MaxJobs,
			RunningTasks: int64(q.RunningTasks), WaitingTasks: int64(q.WaitingTasks), Paused: q.Policy.Paused, PinnedBy: p.pinned[q],
		}
		if q.Parent == nil {
			status.Max = p.names.Amounts(p.cluster.Capacity)
		} else {
			status.Parent = q.Parent.Path
		}
		reply.Queues = append(reply.Queues, status)
	}
	return reply, nil
}

// ListNodes returns a page of the nodes, by name.
func (p *Partition) ListNodes(r *allotv1.ListNodesRequest) (*allotv1.ListNodesResponse, error) {
	reply := &allotv1.ListNodesResponse{Revision: p.revision}
	for n := range p.cluster.Nodes(r.GetPageToken()) {
		if last := len(reply.GetNodes()); last == int(cmp.Or(r.GetPageSize(), defaultPageSize)) {
			reply.NextPageToken = reply.GetNodes()[last-1].GetNode().GetName()
			break
		}
		status := &allotv1.NodeStatus{
			Node: n.Spec, Usage: p.names.Amounts(n.Ledger.Total(resource.Live, resource.Leaving)),
			Held: p.names.Amounts(n.Ledger.Total(resource.Held, resource.Reserved)),
		}
		for _, o := range n.Occupants {
			if o.Charge <= resource.Leaving {
				status.Tasks++
			}
		}
		reply.Nodes = append(reply.Nodes, status)
	}
	return reply, nil
}

// ListJobs returns a page of the jobs, by id.
func (p *Partition) ListJobs(r *allotv1.ListJobsRequest) (*allotv1.ListJobsResponse, error) {
	reply := &allotv1.ListJobsResponse{Revision: p.revision}
	for j := range p.jobsByID.From(func(j *job.Job) bool { return j.Spec.GetId() > r.GetPageToken() }) {
		if last := len(reply.GetJobs()); last == int(cmp.Or(r.GetPageSize(), defaultPageSize)) {
			reply.NextPageToken = reply.GetJobs()[last-1].GetJob().GetId()
			break
		}
		reply.Jobs = append(reply.Jobs, p.jobStatus(j))
	}
	return reply, nil
}

func (p *Partition) jobStatus(j *job.Job) *allotv1.JobStatus {
	status := &allotv1.JobStatus{
		Job: j.Spec, Queue: j.Queue.Path, Admitted: j.Admission != job.Unadmitted, WaitingTasks: int32(j.Waiting), Reason: j.Reason,
	}
	var usage resource.Vector
	var demand resource.Sum
	for _, t := range j.Tasks {
		if t.Node == nil {
			demand.Add(t.Shape.Request, 1)
		} else if !gone(t) {
			status.RunningTasks++
			usage.Add(t.Shape.Request, 1)
		}
	}
	status.Usage, status.Demand = p.names.Amounts(usage), p.names.Amounts(demand.Vector())
	return status
}
