package testcluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	// RunFor on a pod is how long it runs before it succeeds, such as "30s". Without it, a pod runs for ever.
	RunFor = "testcluster.allot.dev/run-for"
	// Unattended on a pod, with any value, makes the kubelets leave it alone: it neither starts nor finishes terminating.
	Unattended = "testcluster.allot.dev/unattended"
)

// kubelets move the pods of every node through their lives. They run no container and turn no pod away.
type kubelets struct {
	client kubernetes.Interface
	pods   cache.Store
	due    workqueue.TypedRateLimitingInterface[string]
}

// RunKubelets plays the kubelet of every node until ctx is done: a bound pod runs and is ready, and a deleted one
// fails and goes.
func (c *Cluster) RunKubelets(ctx context.Context) {
	k := &kubelets{client: c.Client, due: workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[string](5*time.Millisecond, time.Second))}
	visit := func(pod any) { k.due.Add(cache.MetaObjectToName(pod.(*corev1.Pod)).String()) }
	var informer cache.Controller
	k.pods, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.Client.CoreV1().RESTClient(), "pods", metav1.NamespaceAll,
			fields.OneTermNotEqualSelector("spec.nodeName", "")),
		ObjectType: &corev1.Pod{},
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: visit, UpdateFunc: func(_, pod any) { visit(pod) }},
	})
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() { k.work(ctx) })
	}
	informer.RunWithContext(ctx)
	k.due.ShutDown()
	workers.Wait()
}

func (k *kubelets) work(ctx context.Context) {
	for {
		key, stopped := k.due.Get()
		if stopped {
			return
		}
		k.due.Forget(key)
		if pod, exists, _ := k.pods.GetByKey(key); exists {
			if err := k.advance(ctx, key, pod.(*corev1.Pod)); err != nil && !apierrors.IsNotFound(err) {
				k.due.AddRateLimited(key)
			}
		}
		k.due.Done(key)
	}
}

// advance takes a pod one step further. The update that this causes leads to the next.
func (k *kubelets) advance(ctx context.Context, key string, pod *corev1.Pod) error {
	_, unattended := pod.Annotations[Unattended]
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	switch {
	case unattended || finished && pod.DeletionTimestamp == nil:
		return nil
	case finished:
		return k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	case pod.DeletionTimestamp != nil:
		return k.setPhase(ctx, pod, corev1.PodFailed)
	case pod.Status.Phase == corev1.PodPending:
		return k.setPhase(ctx, pod, corev1.PodRunning)
	case pod.Annotations[RunFor] == "" || pod.Status.StartTime == nil:
		return nil
	}
	runFor, err := time.ParseDuration(pod.Annotations[RunFor])
	if err != nil {
		pod = pod.DeepCopy()
		pod.Status.Message = fmt.Sprintf("%s: %v", RunFor, err)
		return k.setPhase(ctx, pod, corev1.PodFailed)
	}
	if left := runFor - time.Since(pod.Status.StartTime.Time); left > 0 {
		k.due.AddAfter(key, left)
		return nil
	}
	return k.setPhase(ctx, pod, corev1.PodSucceeded)
}

func (k *kubelets) setPhase(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) error {
	pod = pod.DeepCopy()
	pod.Status.Phase = phase
	if phase == corev1.PodRunning {
		pod.Status.StartTime = new(metav1.Now())
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	} else {
		for i, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady {
				pod.Status.Conditions[i].Status = corev1.ConditionFalse
			}
		}
	}
	_, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
