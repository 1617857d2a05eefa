package kube

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/allot-scheduler/allot/shim/kube/internal/workload"
)

// requestTimeout is passed to the API server too, so that it gives a request up when the shim does.
const requestTimeout = 15 * time.Second

// api makes the shim's requests, each of them once. client-go would wait out a Retry-After, and hold a worker.
type api struct{ client rest.Interface }

func onPod(request *rest.Request, pod *corev1.Pod) *rest.Request {
	return request.Namespace(pod.Namespace).Resource("pods").Name(pod.Name).Timeout(requestTimeout).MaxRetries(0)
}

// bind binds this very pod, and not another of its name.
func (a api) bind(ctx context.Context, pod *corev1.Pod, node string) error {
	return onPod(a.client.Post(), pod).SubResource("binding").Body(&corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}).Do(ctx).Error()
}

// evict evicts this very pod, or in a dry run finds out whether it could.
func (a api) evict(ctx context.Context, pod *corev1.Pod, dryRun bool) error {
	eviction := &policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID)),
	}
	request := onPod(a.client.Post(), pod).SubResource("eviction")
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return request.Body(eviction).Do(ctx).Error()
}

// patchStatus changes the pod only if it is still the version given. So it never marks a bound pod as unscheduled.
func (a api) patchStatus(ctx context.Context, pod *corev1.Pod, scheduled corev1.PodCondition, nominated string) error {
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"uid": pod.UID, "resourceVersion": pod.ResourceVersion},
		"status":   map[string]any{"conditions": []corev1.PodCondition{scheduled}, "nominatedNodeName": nominated},
	})
	if err != nil {
		return err
	}
	return onPod(a.client.Patch(types.StrategicMergePatchType), pod).SubResource("status").Body(patch).Do(ctx).Error()
}

// patchPodGroup too changes only the version given.
func (s *Shim) patchPodGroup(ctx context.Context, group *workload.PodGroup, status any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": group.ResourceVersion}, "status": status})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	dialect := group.Job.Dialect
	_, err = s.dynamic.Resource(dialect.Resource).Namespace(group.Job.Namespace).
		Patch(ctx, group.Name, dialect.PatchType, patch, metav1.PatchOptions{}, dialect.Subresources...)
	return err
}

func (a api) createEvent(ctx context.Context, event *corev1.Event) error {
	return a.client.Post().Namespace(event.Namespace).Resource("events").Timeout(requestTimeout).Body(event).Do(ctx).Error()
}

// readBack returns the pod as it is stored now, or nil if it is gone.
func (a api) readBack(ctx context.Context, pod *corev1.Pod) (*corev1.Pod, error) {
	stored := &corev1.Pod{}
	err := onPod(a.client.Get(), pod).Do(ctx).Into(stored)
	if apierrors.IsNotFound(err) || err == nil && stored.UID != pod.UID {
		return nil, nil
	}
	return stored, err
}
