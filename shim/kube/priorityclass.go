package kube

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/allot-scheduler/allot/shim/kube/internal/workload"
)

func (s *Shim) classChanged(_, now *unstructured.Unstructured) {
	value, _, _ := unstructured.NestedInt64(now.Object, "value")
	s.classes[now.GetName()] = workload.PriorityClass{Value: int32(value), NeverEvicts: now.Object["preemptionPolicy"] == string(corev1.PreemptNever)}
	s.restateClass(now.GetName())
}

func (s *Shim) classDeleted(last *unstructured.Unstructured) {
	delete(s.classes, last.GetName())
	s.restateClass(last.GetName())
}

func (s *Shim) restateClass(name string) {
	s.restateJobs(func(j *job) bool { return j.podGroup() != nil && j.object.PriorityClass == name })
}
