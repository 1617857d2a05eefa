package kube

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
	"github.com/allot-scheduler/allot/shim"
	"github.com/allot-scheduler/allot/shim/kube/internal/workload"
)

// job is the visible pods of ours that share a job's id. The core knows of it only while one of them is live.
type job struct {
	id     string
	roster workload.Roster
	// stated is what the core was last told, and rejection why it turned that down.
	stated    *allotv1.Job
	rejection string
	// fault is what is wrong with its pods' labels or annotations.
	fault  string
	groups map[shim.Shape]*group
	events eventCounts
}

// seatPod puts a pod in the job that it now belongs to, if any.
func (s *Shim) seatPod(p *pod, stage workload.Stage) {
	former, seat := p.job, p.seat
	if p.deleted || !slices.Contains(s.opts.SchedulerNames, p.Spec.SchedulerName) {
		p.job, p.seat = nil, nil
	} else {
		member := workload.Of(p.Pod, s.findPod)
		if seat != nil && seat.Stage() == stage && *seat.Member() == member {
			return
		}
		if p.job = s.jobs[member.Job.ID]; p.job == nil {
			p.job = &job{id: member.Job.ID}
			s.jobs[p.job.id] = p.job
		}
		p.seat = p.job.roster.Add(member, stage, p.CreationTimestamp.UnixMilli(), p.Name)
	}
	if seat != nil {
		former.roster.Remove(seat, p.deleted)
	}
	if p.job != former || stage != workload.Live {
		s.leaveGroup(p)
	}
}

func (s *Shim) findPod(uid types.UID) *corev1.Pod {
	if p := s.pods[uid]; p != nil {
		return p.Pod
	}
	return nil
}

// stateJob tells the core of a change in a live job.
func (s *Shim) stateJob(j *job) {
	if j == nil || !j.roster.Live() || !j.roster.Changed() {
		return
	}
	spec, fault := j.roster.Describe()
	if j.rejection != "" && !proto.Equal(spec, j.stated) {
		j.rejection = ""
		s.reviewJob(j)
	}
	j.stated = spec
	s.core.SetJob(spec)
	if fault == j.fault {
		return
	}
	j.fault = fault
	var waiting []*pod
	for _, g := range j.groups {
		waiting = slices.AppendSeq(waiting, maps.Keys(g.pods))
	}
	for _, p := range waiting {
		s.stateTask(p)
	}
}

// dropIfOver deletes a job that has no live pod, and forgets one that has no pod at all.
func (s *Shim) dropIfOver(j *job) {
	if j == nil || j.roster.Live() {
		return
	}
	s.core.DeleteJob(j.id)
	j.stated, j.rejection, j.fault = nil, "", ""
	if j.roster.Empty() {
		delete(s.jobs, j.id)
	}
}
