// Package workload is the shim's job model: which job a pod is in, what the pod says of that job, and the one
// description that follows from all of a job's pods in whatever order they were seen. Another scheduler's way of
// stating a job is a translation onto Member or PodGroup. Nothing here does I/O or is safe for concurrent use.
package workload

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allot-scheduler/allot/shim/kube/internal/translate"
)

// The labels and annotations that a pod's author writes.
const (
	prefix = "allot.dev/"

	queueLabel = prefix + "queue"
	jobLabel   = prefix + "job"
	roleLabel  = prefix + "role"

	minMembersKey        = prefix + "min-members"
	minPerRoleKey        = prefix + "min-members-per-role"
	minResourcesKey      = prefix + "min-resources"
	topologyRequiredKey  = prefix + "topology-required"
	topologyPreferredKey = prefix + "topology-preferred"
	reclaimKey           = prefix + "reclaim"
	leaderKey            = prefix + "leader"
)

// MaxOwners bounds the walk from a pod through the pods that own it, which may own each other.
const MaxOwners = 8

// Job names a job.
type Job struct {
	// ID stays the same when a controller makes the job's pods again.
	ID        string
	Namespace string
	Name      string
	// Dialect is set if the job is a PodGroup.
	Dialect *Dialect
	// implied says that it is an application's id, which Spark puts on every pod unasked.
	implied bool
}

// Member is all that one pod says of its job and of its own part in it. Equal pods give == Members.
type Member struct {
	Job   Job
	Role  string
	Terms Terms
	// Controller tells apart the runs of a job whose name is used again.
	Controller types.UID
	// heads says that its operator marks it as a driver, head or launcher.
	heads bool
}

// Of reads a pod. What it leaves unsaid of its job and queue comes from the pod that owns it, which find looks up.
func Of(pod *corev1.Pod, find func(types.UID) *corev1.Pod) Member {
	m := own(pod)
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		m.Controller = controller.UID
	}
	top := pod
	for range MaxOwners {
		ref := OwningPod(top)
		if ref == nil {
			break
		}
		owner := find(ref.UID)
		if owner == nil || owner.Namespace != pod.Namespace {
			break
		}
		top = owner
		m.inherit(own(owner), owner.Spec.SchedulerName == pod.Spec.SchedulerName)
	}
	if m.Job.ID == "" {
		kind, name := "Pod", top.Name
		if owner := cmp.Or(metav1.GetControllerOfNoCopy(top), OwningPod(top)); owner != nil {
			kind, name = translate.Clip(owner.Kind, 256), owner.Name
		}
		m.Job = newJob(pod.Namespace, kind, name)
	}
	return m
}

// own is what a pod says itself. Its job is zero if it names none.
func own(pod *corev1.Pod) Member {
	m := Member{Job: namedJob(pod), Terms: termsOf(pod)}
	m.addYuniKorn(pod)
	m.addVolcano(pod)
	m.Role = cmp.Or(pod.Labels[roleLabel], m.Role)
	m.heads = pod.Labels["spark-role"] == "driver" || pod.Labels["ray.io/node-type"] == "head" ||
		pod.Labels["training.kubeflow.org/job-role"] == "launcher"
	return m
}

// namedJob puts a PodGroup first, since a pod that left its group for a label's job would start outside its gang.
func namedJob(pod *corev1.Pod) Job {
	for _, dialect := range Dialects {
		if job := dialect.JobOf(pod); job.ID != "" {
			return job
		}
	}
	if label := pod.Labels[jobLabel]; label != "" {
		// A label's value has no slash, so this kind of id meets no other.
		return Job{ID: pod.Namespace + "/" + label, Namespace: pod.Namespace, Name: label}
	}
	if id := application(pod); id != "" {
		job := newJob(pod.Namespace, "Application", id)
		job.implied = true
		return job
	}
	return Job{}
}

func newJob(namespace, kind, name string) Job {
	name = word(name)
	return Job{ID: namespace + "/" + kind + "/" + name, Namespace: namespace, Name: name}
}

// inherit fills in what an owner says. The PodGroup and the queues of another scheduler's pod stay that scheduler's.
func (m *Member) inherit(owner Member, sameScheduler bool) {
	named := owner.Job.ID != "" && (sameScheduler || owner.Job.Dialect == nil)
	if named && (m.Job.ID == "" || m.Job.implied && !owner.Job.implied) {
		m.Job = owner.Job
	}
	m.Terms.Queue = cmp.Or(m.Terms.Queue, owner.Terms.Queue)
	if sameScheduler {
		m.Terms.VolcanoQueue = cmp.Or(m.Terms.VolcanoQueue, owner.Terms.VolcanoQueue)
		m.Terms.YuniKornQueue = cmp.Or(m.Terms.YuniKornQueue, owner.Terms.YuniKornQueue)
	}
}

// OwningPod returns the reference to the pod that owns this one, as a Spark driver owns its executors, or nil.
// A pod that has a controller belongs to that alone.
func OwningPod(pod *corev1.Pod) *metav1.OwnerReference {
	controller := metav1.GetControllerOfNoCopy(pod)
	for i := range pod.OwnerReferences {
		ref := &pod.OwnerReferences[i]
		if ref.Kind == "Pod" && ref.APIVersion == "v1" && (controller == nil || ref.UID == controller.UID) {
			return ref
		}
	}
	return nil
}

// Leads reports whether the pod is its job's leader: as it says, or else if it owns or heads other pods.
func (m *Member) Leads(ownsPods bool) bool {
	if leads, err := parseBool(m.Terms.Leader); m.Terms.Leader != "" && err == nil {
		return leads
	}
	return ownsPods || m.heads
}
