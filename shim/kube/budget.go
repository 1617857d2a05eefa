package kube

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// budget is a PodDisruptionBudget as the Eviction API applies it. It is replaced and never changed.
type budget struct {
	id       string
	selector labels.Selector
	allowed  int32
	// letsUnreadyGo says that a pod which is not ready is evicted without drawing on it.
	letsUnreadyGo bool
}

func budgetID(pdb *policyv1.PodDisruptionBudget) string { return pdb.Namespace + "/" + pdb.Name }

func (s *Shim) budgetChanged(old, now *policyv1.PodDisruptionBudget) {
	selector, err := metav1.LabelSelectorAsSelector(now.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // The Eviction API passes over such a budget too.
	}
	policy, status := now.Spec.UnhealthyPodEvictionPolicy, now.Status
	b := &budget{
		id:       budgetID(now),
		selector: selector,
		letsUnreadyGo: policy != nil && *policy == policyv1.AlwaysAllow ||
			status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy,
	}
	// Until its controller has caught up with the spec, a budget allows nothing.
	if status.ObservedGeneration >= now.Generation {
		b.allowed = max(status.DisruptionsAllowed, 0)
	}
	former := s.budgets[now.Namespace][now.Name]
	put(s.budgets, now.Namespace, now.Name, b)
	s.core.SetBudget(&allotv1.Budget{Id: b.id, Allowed: b.allowed})
	if old == nil || former.letsUnreadyGo != b.letsUnreadyGo || !equality.Semantic.DeepEqual(old.Spec.Selector, now.Spec.Selector) {
		s.restateCovered(now.Namespace, former, b)
	}
}

func (s *Shim) budgetDeleted(pdb *policyv1.PodDisruptionBudget) {
	former := s.budgets[pdb.Namespace][pdb.Name]
	take(s.budgets, pdb.Namespace, pdb.Name)
	s.restateCovered(pdb.Namespace, former, nil)
	s.core.DeleteBudget(budgetID(pdb))
}

// restateCovered states again the pods of ours that a budget covered, or now covers.
func (s *Shim) restateCovered(namespace string, former, now *budget) {
	for _, p := range s.named[namespace] {
		if p.job != nil && p.Spec.NodeName != "" && (former.covers(p.Pod) || now.covers(p.Pod)) {
			s.statePod(p)
		}
	}
}

func (b *budget) covers(pod *corev1.Pod) bool {
	return b != nil && b.selector.Matches(labels.Set(pod.Labels))
}

// budgetOf returns the budget that a pod's eviction would draw on, if any. A pod under several cannot be evicted.
func (s *Shim) budgetOf(pod *corev1.Pod) (found *budget, evictable bool) {
	if pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
		return nil, true
	}
	for _, b := range s.budgets[pod.Namespace] {
		if b.covers(pod) {
			if found != nil {
				return nil, false
			}
			found = b
		}
	}
	if found != nil && found.letsUnreadyGo && !isReady(pod) {
		return nil, true
	}
	return found, true
}
