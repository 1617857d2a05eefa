package testcluster

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Resources reads amounts written as "cpu=2 memory=8Gi". It panics on a bad quantity.
func Resources(amounts string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for field := range strings.FieldsSeq(amounts) {
		name, quantity, _ := strings.Cut(field, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(quantity)
	}
	return list
}

// Node describes a ready node. Unless the amounts say otherwise, it has ample memory and room for 110 pods.
func Node(name, amounts string) *corev1.Node {
	size := Resources("memory=256Gi pods=110")
	maps.Copy(size, Resources(amounts))
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Status: corev1.NodeStatus{
			Capacity: size, Allocatable: size.DeepCopy(),
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// Pod describes a pod for Allot with one container. Its labels and annotations are ready to be added to.
func Pod(name, amounts string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}},
		Spec: corev1.PodSpec{
			SchedulerName: "allot",
			RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{
				Name: "main", Image: "none",
				Resources: corev1.ResourceRequirements{Requests: Resources(amounts), Limits: Resources(amounts)},
			}},
		},
	}
}
