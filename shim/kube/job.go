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

// job is the visible pods of ours that share a job's id, and their PodGroup. The core knows of it only while one of
// them is live, or the PodGroup awaits its first.
type job struct {
	workload.Job
	roster workload.Roster
	// grouping is set if the job is a PodGroup.
	*grouping
	// stated is what the core was last told, and rejection why it turned that down.
	stated    *allotv1.Job
	rejection string
	// stale says that something besides the roster has changed since.
	stale bool
	// fault is what is wrong with its pods' labels or annotations, its PodGroup or its queue.
	fault  string
	groups map[shim.Shape]*group
	events eventCounts
	// starting is its gang, while that is being bound.
	starting *unit
}

func (s *Shim) jobNamed(name workload.Job) *job {
	j := s.jobs[name.ID]
	if j == nil {
		j = &job{Job: name}
		s.jobs[name.ID] = j
	}
	if name.Dialect != nil && j.grouping == nil {
		j.Job, j.grouping = name, &grouping{members: set[*pod]{}}
	}
	return j
}

// ours reports whether a pod is Allot's to schedule. A shadow leaves out those that would never be handed over.
func (s *Shim) ours(pod *corev1.Pod) bool {
	return slices.Contains(s.opts.SchedulerNames, pod.Spec.SchedulerName) && (!s.opts.Shadow || !isOfNode(pod))
}

// seatPod puts a pod in the job that it now belongs to, if any.
func (s *Shim) seatPod(p *pod, stage workload.Stage) {
	former, seat := p.job, p.seat
	if p.deleted || !s.ours(p.Pod) {
		p.job, p.seat = nil, nil
	} else {
		member := workload.Of(p.Pod, s.findPod)
		if seat != nil && seat.Stage() == stage && *seat.Member() == member {
			return
		}
		p.job = s.jobNamed(member.Job)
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

// restateJob brings the core in line with a job, because something other than its pods has changed.
func (s *Shim) restateJob(j *job) {
	j.stale = true
	s.stateJob(j)
	s.dropIfOver(j)
}

func (s *Shim) restateJobs(affected func(*job) bool) {
	for _, j := range s.jobs {
		if affected(j) {
			s.restateJob(j)
		}
	}
}

// stateJob tells the core of a change in a job that is not over.
func (s *Shim) stateJob(j *job) {
	if j == nil || s.over(j) || !j.roster.Changed() && !j.stale {
		return
	}
	described := j.roster.Describe(j.Job, j.podGroup(), view{s})
	if j.rejection != "" && !proto.Equal(described.Job, j.stated) {
		j.rejection = ""
		s.reviewJob(j)
	}
	j.stated, j.stale = described.Job, false
	if described.Fault != "" && !j.roster.Live() {
		s.deleteJob(j) // With no pod to withhold, it would be admitted.
	} else {
		var roleShapes []shim.Shape
		for _, shape := range described.RoleShapes {
			roleShapes = append(roleShapes, shim.ShapeOf(shape))
		}
		s.core.SetJob(described.Job, roleShapes...)
	}
	if described.Fault == j.fault {
		return
	}
	j.fault = described.Fault
	var waiting []*pod
	for _, g := range j.groups {
		waiting = slices.AppendSeq(waiting, maps.Keys(g.pods))
	}
	for _, p := range waiting {
		s.stateTask(p)
	}
}

func (s *Shim) over(j *job) bool { return !j.roster.Live() && !s.awaitsPods(j) }

func (s *Shim) deleteJob(j *job) {
	s.core.DeleteJob(j.ID)
	if j.grouping != nil {
		j.admitted, j.why = nil, ""
	}
}

// dropIfOver deletes a job that is over, and forgets one of which nothing is left.
func (s *Shim) dropIfOver(j *job) {
	if j == nil {
		return
	}
	s.considerPodGroup(j)
	if !s.over(j) {
		return
	}
	s.deleteJob(j)
	j.stated, j.rejection, j.fault, j.stale = nil, "", "", true
	if j.roster.Empty() && (j.grouping == nil || j.object == nil && j.strangers == 0) {
		delete(s.jobs, j.ID)
	}
}
