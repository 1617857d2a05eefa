package translate

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

func TestSizeIsWhatTheKubeletCounts(t *testing.T) {
	resized := func(spec, allocated, actual, reason string) string {
		return fmt.Sprintf(`{spec: {nodeName: a, containers: [{name: c, resources: {requests: {memory: %s}}}]}, status: {
			conditions: [{type: PodResizePending, reason: %q}],
			containerStatuses: [{name: c, allocatedResources: {memory: %s}, resources: {requests: {memory: %s}}}]}}`, spec, reason, allocated, actual)
	}
	for name, test := range map[string]struct{ pod, want string }{
		"containers add up, and zeros are left out": {
			`spec: {containers: [{resources: {requests: {cpu: 500m, a.io/b: 0}}}, {resources: {requests: {cpu: 1}}}]}`, "cpu 1500m, pods 1"},
		"an init container runs beside the sidecars before it": {
			`spec: {containers: [{resources: {requests: {cpu: 2}}}], initContainers: [
				{restartPolicy: Always, resources: {requests: {cpu: 1}}}, {resources: {requests: {cpu: 4}}},
				{restartPolicy: Always, resources: {requests: {cpu: 1}}}]}`, "cpu 5, pods 1"},
		"the pod's own request replaces its containers', and overhead is added": {
			`spec: {resources: {requests: {cpu: 4}}, overhead: {cpu: 100m}, containers: [{resources: {requests: {cpu: 1, memory: 1Gi}}}]}`,
			"cpu 4100m, memory 1Gi, pods 1"},
		"an infeasible growth is not charged":  {resized("32Gi", "8Gi", "8Gi", "Infeasible"), "memory 8Gi, pods 1"},
		"a shrink is charged until it is done": {resized("4Gi", "4Gi", "8Gi", ""), "memory 8Gi, pods 1"},
		"a deferred growth is charged":         {resized("12Gi", "8Gi", "8Gi", "Deferred"), "memory 12Gi, pods 1"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := allotv1.FormatAmounts(translatePlaced(t, parsePod(t, test.pod)).Request); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestAbsurdSizeIsWithheldWhileWaitingAndClampedOncePlaced(t *testing.T) {
	pod := parsePod(t, `spec: {containers: [{resources: {requests: {cpu: 1, memory: 4Ei}}}, {resources: {requests: {memory: 7Ei}}}]}`)
	if shape, _ := translateWaiting(t, pod); !strings.Contains(shape.Withheld, "memory") {
		t.Errorf("withheld = %q, want it to name memory", shape.Withheld)
	}
	if request := translatePlaced(t, pod).Request; request["memory"] != allotv1.MaxAmount || request["cpu"] != 1000 {
		t.Errorf("placed with %v", request)
	}
}

func TestTooManyResourcesKeepTheBuiltInOnes(t *testing.T) {
	pod := parsePod(t, `spec: {containers: [{resources: {requests: {cpu: 1, memory: 1}}}]}`)
	for i := range 2 * maxResources {
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceName(fmt.Sprint("a/", i))] = resource.MustParse("1")
	}
	if shape, _ := translateWaiting(t, pod); shape.Withheld == "" {
		t.Error("the waiting pod is not withheld")
	}
	if request := translatePlaced(t, pod).Request; request["cpu"] != 1000 || request["memory"] != 1 || request["pods"] != 1 {
		t.Errorf("placed with %v", request)
	}
}
