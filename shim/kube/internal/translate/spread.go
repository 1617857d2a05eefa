package translate

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/utils/ptr"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

func addSpread(shape *allotv1.Shape, pod *corev1.Pod) error {
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		soft := constraint.WhenUnsatisfiable == corev1.ScheduleAnyway
		term, err := spreadTerm(pod, constraint)
		if err != nil {
			if soft {
				continue
			}
			return fmt.Errorf("topology spread: %w", err)
		}
		spread := &allotv1.Spread{
			Term:        term,
			MaxSkew:     constraint.MaxSkew,
			MinDomains:  ptr.Deref(constraint.MinDomains, 0),
			HonorTaints: ptr.Deref(constraint.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor,
			Soft:        soft,
		}
		if ptr.Deref(constraint.NodeAffinityPolicy, "") != corev1.NodeInclusionPolicyIgnore {
			spread.Scope = nodeRules(pod, requiredNodeAffinity(pod))
		}
		shape.Spread = append(shape.Spread, spread)
	}
	// A node that lacks the key of one hard constraint counts for no other, and likewise among the soft ones.
	for _, spread := range shape.Spread {
		var keys []*allotv1.Requirement
		for _, other := range first(maxRules, shape.Spread) {
			if other != spread && other.Soft == spread.Soft {
				keys = append(keys, Require(other.Term.TopologyKey, allotv1.Operator_OPERATOR_EXISTS))
			}
		}
		if len(keys) > 0 {
			spread.Scope = append(spread.Scope, AnyOf("topology keys", AllOf(keys...)))
		}
	}
	// The API server allows one hard and one soft constraint for each key.
	slices.SortFunc(shape.Spread, func(a, b *allotv1.Spread) int {
		return cmp.Or(compareBools(a.Soft, b.Soft), cmp.Compare(a.Term.TopologyKey, b.Term.TopologyKey))
	})
	return nil
}

func spreadTerm(pod *corev1.Pod, constraint corev1.TopologySpreadConstraint) (*allotv1.TaskTerm, error) {
	// The API server takes any text here.
	if len(content.IsLabelKey(constraint.TopologyKey)) > 0 {
		return nil, fmt.Errorf("no node can have the label %.80q", constraint.TopologyKey)
	}
	selector, err := LabelSelector(constraint.LabelSelector)
	if err != nil {
		return nil, err
	}
	for _, key := range constraint.MatchLabelKeys {
		if value, set := pod.Labels[key]; set {
			selector = Both(selector, AllOf(Require(key, allotv1.Operator_OPERATOR_IN, value)))
		}
	}
	// Here, unlike in affinity, an empty selector counts no pod.
	if len(selector.GetRequirements()) == 0 {
		selector = nil
	}
	return &allotv1.TaskTerm{Selector: selector, Namespaces: []string{pod.Namespace}, TopologyKey: constraint.TopologyKey}, nil
}
