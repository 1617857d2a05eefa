package kube

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/allot-scheduler/allot/shim/kube/internal/translate"
)

func (s *Shim) nodeChanged(old, now *corev1.Node) {
	if old == nil || !sameNode(old, now) {
		s.stateNode(now)
	}
}

func (s *Shim) nodeDeleted(node *corev1.Node) { s.core.DeleteNode(node.Name) }

// stateNode tells the core of a node.
func (s *Shim) stateNode(node *corev1.Node) {
	fact := translate.Node(node)
	s.volumes.Node(fact)
	s.core.SetNode(fact)
}

// restateNode translates a node again, because something else that this reads has changed. It takes the lock.
func (s *Shim) restateNode(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if node, err := s.nodes.Get(name); err == nil {
		s.stateNode(node)
	}
}

// sameNode reports whether two trimmed nodes differ in no more than a heartbeat.
func sameNode(a, b *corev1.Node) bool {
	return a.UID == b.UID && a.Spec.Unschedulable == b.Spec.Unschedulable &&
		maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		maps.EqualFunc(a.Status.Allocatable, b.Status.Allocatable, resource.Quantity.Equal) &&
		slices.Equal(a.Status.DeclaredFeatures, b.Status.DeclaredFeatures) &&
		slices.EqualFunc(a.Spec.Taints, b.Spec.Taints, func(x, y corev1.Taint) bool { return x.MatchTaint(&y) && x.Value == y.Value }) &&
		slices.EqualFunc(a.Status.Conditions, b.Status.Conditions, func(x, y corev1.NodeCondition) bool { return x.Status == y.Status })
}
