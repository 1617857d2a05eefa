package kube

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/allot-scheduler/allot/shim/kube/internal/translate"
)

// watch runs the informers until watching ends. It returns once all that they first listed is a fact, or ctx has ended.
func (s *Shim) watch(watching, ctx context.Context) error {
	core := s.informers.Core().V1()
	pods, nodes, namespaces := core.Pods().Informer(), core.Nodes().Informer(), core.Namespaces().Informer()
	budgets := s.informers.Policy().V1().PodDisruptionBudgets().Informer()
	s.informers.Start(watching.Done())
	// All kinds are listed at once, and read in turn with pods last, so that each object is translated once.
	if s.informers.WaitForCacheSyncWithContext(ctx).Err != nil {
		return nil
	}
	select {
	case <-s.followAll(watching):
	case <-ctx.Done():
		return nil
	}
	defer s.locked(s.declareQueues)
	return errors.Join(
		handle(ctx, s, namespaces, s.namespaceChanged, s.namespaceDeleted),
		handle(ctx, s, budgets, s.budgetChanged, s.budgetDeleted),
		handle(ctx, s, nodes, s.nodeChanged, s.nodeDeleted),
		handle(ctx, s, pods, s.podChanged, s.podDeleted))
}

// handle passes an informer's events on with the lock held, and returns once what is cached has passed. For a new
// object, old is nil.
func handle[T any](ctx context.Context, s *Shim, informer cache.SharedInformer, changed func(old, now *T), deleted func(*T)) error {
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(now any) { s.locked(func() { changed(nil, now.(*T)) }) },
		UpdateFunc: func(old, now any) { s.locked(func() { changed(old.(*T), now.(*T)) }) },
		DeleteFunc: func(last any) {
			if missed, ok := last.(cache.DeletedFinalStateUnknown); ok {
				last = missed.Obj
			}
			s.locked(func() { deleted(last.(*T)) })
		},
	})
	if err == nil {
		cache.WaitFor(ctx, "", registration.HasSyncedChecker())
	}
	return err
}

func (s *Shim) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *Shim) namespaceChanged(old, now *corev1.Namespace) {
	s.noteNamespaceQueue(now)
	if old == nil || !maps.Equal(old.Labels, now.Labels) {
		s.restateNamespaceSelectors()
	}
}

func (s *Shim) namespaceDeleted(last *corev1.Namespace) {
	s.forgetNamespaceQueue(last)
	s.restateNamespaceSelectors()
}

func (s *Shim) restateNamespaceSelectors() {
	for _, p := range s.pods {
		if translate.SelectsNamespaces(p.Pod) {
			s.statePod(p)
		}
	}
}
