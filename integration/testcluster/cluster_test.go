package testcluster_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/allot-scheduler/allot/integration/testcluster"
)

func TestPodIsScheduledRunsAndSucceeds(t *testing.T) {
	ctx := t.Context()
	cluster, err := testcluster.Start(ctx)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	go cluster.RunKubelets(ctx)
	if _, err := cluster.StartScheduler(); err != nil {
		t.Fatal(err)
	}
	if _, err := cluster.Client.CoreV1().Nodes().Create(ctx, testcluster.Node("n", "cpu=1"), metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	pods, pod := cluster.Client.CoreV1().Pods(metav1.NamespaceDefault), testcluster.Pod("p", "cpu=1")
	pod.Spec.SchedulerName, pod.Annotations[testcluster.RunFor] = corev1.DefaultSchedulerName, "1ms"
	if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	err = testcluster.Eventually(ctx, time.Minute, func() error {
		pod, err := pods.Get(ctx, "p", metav1.GetOptions{})
		if err == nil && pod.Status.Phase != corev1.PodSucceeded {
			return fmt.Errorf("the pod is %s", pod.Status.Phase)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
