package kube

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
	"github.com/allot-scheduler/allot/shim"
	"github.com/allot-scheduler/allot/shim/kube/internal/translate"
)

const (
	// systemCritical is the priority of system-cluster-critical. No class of a user's reaches it.
	systemCritical = 2_000_000_000
	// maxTaskLabels is the protocol's limit.
	maxTaskLabels = 1024
)

// stateTask tells the core of a live pod.
func (s *Shim) stateTask(p *pod) {
	task := &allotv1.Task{Id: string(p.UID), Name: p.Name, Namespace: p.Namespace, Labels: p.Labels, Node: p.Spec.NodeName}
	switch {
	case task.Node != "" && p.DeletionTimestamp != nil:
		// The timestamp is when the grace period ends.
		task.State, task.GoneByMs = allotv1.TaskState_TASK_STATE_TERMINATING, p.DeletionTimestamp.UnixMilli()
	case task.Node != "":
		task.State = allotv1.TaskState_TASK_STATE_RUNNING
	case p.job != nil:
		task.State, task.Signalled = allotv1.TaskState_TASK_STATE_WAITING, asksForNodes(p.Pod) && !s.opts.Shadow
	default:
		task.State, task.Node = allotv1.TaskState_TASK_STATE_BINDING, s.destination(p.Pod)
		if task.Node == "" {
			s.core.DeleteTask(task.Id, allotv1.TaskEnd_TASK_END_UNSPECIFIED)
			return
		}
	}
	if p.job != nil {
		s.describeMember(task, p)
	}
	shape := s.shapeOf(p, task)
	if task.Node == "" {
		s.joinGroup(p, shape)
	} else {
		s.leaveGroup(p)
		if len(task.Labels) > maxTaskLabels {
			task.Labels = nil // The core would turn the task down, and its room would look free.
		}
	}
	s.core.SetTask(task, shape)
}

// describeMember adds what matters only for a pod of ours.
func (s *Shim) describeMember(task *allotv1.Task, p *pod) {
	member := p.seat.Member()
	task.Job, task.Role, task.Leader = member.Job.ID, member.Role, member.Leads(s.followers[p.UID] > 0)
	task.Protected = isOfNode(p.Pod) || p.Spec.Priority != nil && *p.Spec.Priority >= systemCritical
	if task.Node == "" {
		return
	}
	bound := condition(p.Pod, corev1.PodScheduled).LastTransitionTime
	task.StartedMs = max(p.CreationTimestamp.UnixMilli(), bound.UnixMilli())
	budget, evictable := s.budgetOf(p.Pod)
	task.Protected = task.Protected || !evictable
	if budget != nil {
		task.Budgets = []string{budget.id}
	}
}

// shapeOf translates what a pod needs from a node, and sets the task's pin.
func (s *Shim) shapeOf(p *pod, task *allotv1.Task) shim.Shape {
	if task.Node != "" {
		shape := translate.Placed(p.Pod, s.namespaces)
		s.volumes.Placed(p.Pod, shape)
		return shim.ShapeOf(shape)
	}
	shape, pin := translate.Waiting(p.Pod, s.namespaces)
	task.Pin = pin
	s.volumes.Waiting(p.Pod, shape)
	if p.job.fault != "" {
		translate.Withhold(shape, errors.New(p.job.fault))
	}
	return shim.ShapeOf(shape)
}

// destination returns the node on which another scheduler is about to put a pod, if that is known. Room there is
// not ours to give: the kubelet would turn one of the two pods away, or the other scheduler would preempt ours.
func (s *Shim) destination(pod *corev1.Pod) string {
	if pod.Status.NominatedNodeName != "" || !isDaemon(pod) || len(pod.Spec.SchedulingGates) > 0 {
		return pod.Status.NominatedNodeName
	}
	_, pin := translate.Waiting(pod, s.namespaces)
	return pin
}

// isOfNode reports whether a pod is a static one's mirror or a DaemonSet's, and so would come back to the same node.
func isOfNode(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror || isDaemon(pod)
}

func isDaemon(pod *corev1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(pod)
	return controller != nil && controller.Kind == "DaemonSet"
}

// nodeFaults are the reasons, besides a lack of some resource, for which a kubelet turns away a pod that another node
// might take. A pod that is itself at fault, as with a forbidden sysctl, must not close one node after another.
var nodeFaults = []string{
	"UnexpectedAdmissionError", "InvalidNodeInfo", "NodeShutdown", "NodeAffinity", "NodePorts", "TaintToleration",
	"TopologyAffinityError", "VolumeAttachmentLimitExceeded",
}

// blamesNode reports whether a failed pod's status.reason says that its node could not take it.
func blamesNode(reason string) bool {
	return strings.HasPrefix(reason, "OutOf") || slices.Contains(nodeFaults, reason)
}
