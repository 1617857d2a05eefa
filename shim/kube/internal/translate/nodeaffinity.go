package translate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

var nodeOperators = map[corev1.NodeSelectorOperator]selection.Operator{
	corev1.NodeSelectorOpIn:           selection.In,
	corev1.NodeSelectorOpNotIn:        selection.NotIn,
	corev1.NodeSelectorOpExists:       selection.Exists,
	corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	corev1.NodeSelectorOpGt:           selection.GreaterThan,
	corev1.NodeSelectorOpLt:           selection.LessThan,
}

// NodeTerms translates a node selector's alternatives, without those that match no node.
func NodeTerms(terms []corev1.NodeSelectorTerm) []*allotv1.Selector {
	var selectors []*allotv1.Selector
	for _, term := range terms {
		if selector := nodeTerm(term); selector != nil {
			selectors = append(selectors, selector)
		}
	}
	return selectors
}

// nodeTerm is nil for a term that is empty or does not parse, which Kubernetes takes to match no node.
func nodeTerm(term corev1.NodeSelectorTerm) *allotv1.Selector {
	var list []*allotv1.Requirement
	for _, expression := range term.MatchExpressions {
		parsed, err := labels.NewRequirement(expression.Key, nodeOperators[expression.Operator], expression.Values)
		if err != nil {
			return nil
		}
		list = append(list, requirement(parsed))
	}
	for _, field := range term.MatchFields {
		byName := field.Operator == corev1.NodeSelectorOpIn || field.Operator == corev1.NodeSelectorOpNotIn
		if !byName || field.Key != metav1.ObjectNameField || len(field.Values) != 1 {
			return nil
		}
		list = append(list, Require(NameLabel, operators[nodeOperators[field.Operator]], field.Values...))
	}
	if len(list) == 0 {
		return nil
	}
	return AllOf(list...)
}

func requiredNodeAffinity(pod *corev1.Pod) *allotv1.NodeRule {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return AnyOf("node affinity", NodeTerms(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms)...)
}

// splitPin takes a single node's name out of a rule, so that the pods of a DaemonSet share one shape.
func splitPin(rule *allotv1.NodeRule) (pin string, rest *allotv1.NodeRule) {
	if len(rule.GetAnyOf()) != 1 {
		return "", rule
	}
	requirements := rule.AnyOf[0].Requirements
	i := slices.IndexFunc(requirements, func(r *allotv1.Requirement) bool {
		return r.Key == NameLabel && r.Operator == allotv1.Operator_OPERATOR_IN
	})
	if i < 0 {
		return "", rule
	}
	if len(requirements) > 1 {
		rest = AnyOf(rule.Origin, AllOf(slices.Concat(requirements[:i], requirements[i+1:])...))
	}
	return requirements[i].Values[0], rest
}

// nodeRules is the pod's node selector, and then the affinity if there is one.
func nodeRules(pod *corev1.Pod, affinity *allotv1.NodeRule) []*allotv1.NodeRule {
	var rules []*allotv1.NodeRule
	if len(pod.Spec.NodeSelector) > 0 {
		list := make([]*allotv1.Requirement, 0, len(pod.Spec.NodeSelector))
		for key, value := range pod.Spec.NodeSelector {
			list = append(list, Require(key, allotv1.Operator_OPERATOR_IN, value))
		}
		rules = append(rules, AnyOf("node selector", AllOf(list...)))
	}
	if affinity != nil {
		rules = append(rules, affinity)
	}
	return rules
}

func nodePreferences(pod *corev1.Pod) []*allotv1.NodePreference {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return nil
	}
	var list []*allotv1.NodePreference
	for _, term := range pod.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		if selector := nodeTerm(term.Preference); selector != nil {
			list = append(list, &allotv1.NodePreference{Selector: selector, Weight: term.Weight})
		}
	}
	// Repeats stay, because their weights add up.
	slices.SortFunc(list, func(a, b *allotv1.NodePreference) int {
		return cmp.Or(cmp.Compare(b.Weight, a.Weight), compareSelectors(a.Selector, b.Selector))
	})
	return list
}

// kubernetes is the release whose scheduler this package agrees with.
var kubernetes = version.MajorMinor(1, 37)

// addFeatures keeps a pod to the nodes whose kubelet declares the features that the pod uses.
func addFeatures(shape *allotv1.Shape, pod *corev1.Pod) error {
	framework := nodedeclaredfeatures.DefaultFramework
	needed, err := framework.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: &pod.Spec}, kubernetes)
	if err != nil || needed.IsEmpty() {
		return err
	}
	names, err := framework.Unmap(needed)
	for _, name := range names {
		label := featureLabel + name
		shape.NodeRules = append(shape.NodeRules, AnyOf(label, AllOf(Require(label, allotv1.Operator_OPERATOR_EXISTS))))
	}
	return err
}
