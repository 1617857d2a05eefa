package kube

import (
	"context"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// few is the size up to which each pod of a group gets an event, and has its numbers kept fresh.
	few                = 10
	refreshesPerSecond = 2
	refreshBurst       = 50
	maxStatusRetry     = 2 * time.Minute
)

// statusState is what a waiting pod should say.
type statusState struct {
	// verdict is nil until the pod's group has been reviewed with it.
	verdict   *verdict
	nominated string
	asks      bool
	writeState
}

// writeState is how far the writing of an object's status has come.
type writeState struct {
	// writtenOver is the version that was last written to. Nothing more can be until the watch brings the next.
	writtenOver string
	// queued says in which lanes a write is waiting.
	queued   [laneCount]bool
	failures uint8
}

// asksForNodes reports whether the pod carries the signal on which autoscalers act.
func asksForNodes(pod *corev1.Pod) bool {
	scheduled := condition(pod, corev1.PodScheduled)
	return scheduled.Status == corev1.ConditionFalse && scheduled.Reason == corev1.PodReasonUnschedulable
}

// statusLane says how urgently the pod's status has to change, if at all, and whether that is only for its numbers.
func statusLane(p *pod) (l lane, needed, refresh bool) {
	want := p.status.verdict
	// A gated pod's condition is the API server's.
	if want == nil || p.binding || len(p.Spec.SchedulingGates) > 0 || p.status.writtenOver == p.ResourceVersion {
		return 0, false, false
	}
	has, signalled := condition(p.Pod, corev1.PodScheduled), asksForNodes(p.Pod)
	switch {
	case signalled && !p.status.asks, p.Status.NominatedNodeName != p.status.nominated:
		return urgent, true, false
	case !signalled && p.status.asks:
		return signals, true, false
	case has.Status != corev1.ConditionFalse || has.Reason != want.reason:
		return reasons, true, false
	case has.Message == want.message:
		return 0, false, false
	case want.driftedFrom(has.Message):
		return reasons, len(p.group.pods) <= few, true
	}
	return reasons, true, false
}

// considerStatus queues a write if the pod does not say what it should.
func (s *Shim) considerStatus(p *pod) {
	l, needed, refresh := statusLane(p)
	if !needed || p.status.queued[l] || refresh && !s.refreshes.Allow() {
		return
	}
	p.status.queued[l] = true
	s.chores.add(l, func(ctx context.Context) { s.writeStatus(ctx, p, l) })
}

func (s *Shim) writeStatus(ctx context.Context, p *pod, queuedIn lane) {
	s.mu.Lock()
	p.status.queued[queuedIn] = false
	if l, needed, _ := statusLane(p); !needed || l > queuedIn {
		s.considerStatus(p)
		s.mu.Unlock()
		return
	}
	object, want, nominated := p.Pod, p.status.verdict, p.status.nominated
	p.status.writtenOver = object.ResourceVersion
	s.mu.Unlock()

	had := condition(object, corev1.PodScheduled)
	scheduled := corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: want.reason, Message: want.message,
		ObservedGeneration: object.Generation, LastTransitionTime: had.LastTransitionTime,
	}
	if had.Status != corev1.ConditionFalse {
		scheduled.LastTransitionTime = metav1.Now()
	}
	err := s.api.patchStatus(ctx, object, scheduled, nominated)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.statusWritten(ctx, &p.status.writeState, err, podField(object), func() { s.considerStatus(p) })
	if err == nil && p.group != nil && had.Reason != want.reason {
		s.announce(p, len(p.group.pods), waitingEvent(want.reason), want.message)
	}
}

// statusWritten counts a write, and has the object considered again later if it failed.
func (s *Shim) statusWritten(ctx context.Context, w *writeState, err error, object zap.Field, consider func()) {
	switch {
	case err == nil:
		s.metrics.statusWrites.WithLabelValues("done").Inc()
		w.failures = 0
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		// The object has changed, and the watch will have it considered again.
		s.metrics.statusWrites.WithLabelValues("outdated").Inc()
	case ctx.Err() == nil:
		s.metrics.statusWrites.WithLabelValues("failed").Inc()
		s.log.Warn("cannot write a status", object, zap.Error(err))
		w.failures = min(w.failures+1, 20)
		time.AfterFunc(min(backOff(time.Second, int(w.failures)), maxStatusRetry), func() {
			s.locked(func() {
				w.writtenOver = ""
				consider()
			})
		})
	}
}
