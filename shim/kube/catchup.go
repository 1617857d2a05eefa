package kube

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/metadata"
)

// catchUp waits until the cache shows every bind and eviction of the last leader. A standby's watch may be behind, by
// half a minute after an API server's restart, and it would then offer the same room a second time.
func (s *Shim) catchUp(ctx, term context.Context) error {
	client, err := metadata.NewForConfig(s.opts.Cluster)
	if err != nil {
		return err
	}
	waiting, stop := context.WithCancel(term)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	began := time.Now()
	for _, name := range s.opts.SchedulerNames {
		// A watch's own version cannot say how far behind it is, since versions count the changes of all kinds.
		placed := metav1.ListOptions{FieldSelector: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed,spec.schedulerName=" + name}
		for waiting.Err() == nil {
			list, err := client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).List(waiting, placed)
			if err == nil {
				s.awaitPods(waiting, list.Items)
				break
			}
			if sleep(waiting, leaseRetry) {
				s.log.Warn("cannot list the pods that the last leader bound", zap.Error(err))
			}
		}
	}
	if term.Err() != nil {
		return errDeposed
	}
	s.log.Info("caught up with the last leader", zap.Duration("took", time.Since(began)))
	return nil
}

func (s *Shim) awaitPods(ctx context.Context, pods []metav1.PartialObjectMetadata) {
	store := s.informers.Core().V1().Pods().Informer().GetStore()
	for {
		stored := store.LastStoreSyncResourceVersion()
		s.locked(func() {
			pods = slices.DeleteFunc(pods, func(listed metav1.PartialObjectMetadata) bool {
				if p := s.pods[listed.UID]; p != nil {
					return atLeast(p.ResourceVersion, listed.ResourceVersion)
				}
				// It is either not here yet, or gone already.
				cached, exists, _ := store.Get(&listed)
				return atLeast(stored, listed.ResourceVersion) && (!exists || cached.(*corev1.Pod).UID != listed.UID)
			})
		})
		if len(pods) == 0 || !sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}

func atLeast(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order >= 0
}
