package kube

import (
	"context"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	recordutil "k8s.io/client-go/tools/record/util"

	"github.com/allot-scheduler/allot/shim/kube/internal/translate"
)

const (
	// eventWindow is how long a job's events of one kind count against its allowance.
	eventWindow = 10 * time.Minute
	// maxEventMessage is what events.k8s.io allows.
	maxEventMessage = 1024
)

// eventKind is an event apart from its pod and its message.
type eventKind struct {
	severity, reason string
	// waitsFor is the reason of the condition that the event repeats, if it repeats one.
	waitsFor string
}

// These use kube-scheduler's reasons where it has one, since people's alerts and habits look for those.
var (
	evictedEvent    = eventKind{severity: corev1.EventTypeNormal, reason: "Preempted"}
	wouldEvictEvent = eventKind{severity: corev1.EventTypeNormal, reason: "WouldPreempt"}
)

func waitingEvent(reason string) eventKind {
	return eventKind{severity: corev1.EventTypeWarning, reason: "FailedScheduling", waitsFor: reason}
}

// eventCounts are a job's events since a moment.
type eventCounts struct {
	since time.Time
	sent  map[eventKind]int
}

// allow counts an event that concerns one of so many pods alike. Of few, each gets one. Of many, one does.
func (c *eventCounts) allow(kind eventKind, alike int) bool {
	if time.Since(c.since) > eventWindow {
		*c = eventCounts{since: time.Now(), sent: map[eventKind]int{}}
	}
	if c.sent[kind] >= few || c.sent[kind] >= 1 && alike > few {
		return false
	}
	c.sent[kind]++
	return true
}

// announce queues an event within the job's allowance. A pod has one queued at most, which a later one replaces.
func (s *Shim) announce(p *pod, alike int, kind eventKind, message string) {
	if !p.job.events.allow(kind, alike) {
		return
	}
	queued := p.event != nil
	p.event = &event{kind, message}
	if queued {
		return
	}
	s.chores.add(events, func(ctx context.Context) {
		s.mu.Lock()
		object, e := p.Pod, p.event
		outdated := p.deleted || e.kind.waitsFor != "" && p.group == nil
		p.event = nil
		s.mu.Unlock()
		if !outdated {
			s.writeEvent(ctx, object, e.kind, e.message)
		}
	})
}

type event struct {
	kind    eventKind
	message string
}

func (s *Shim) writeEvent(ctx context.Context, pod *corev1.Pod, kind eventKind, message string) {
	now := metav1.Now()
	err := s.api.createEvent(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: recordutil.GenerateEventName(pod.Name, now.UnixNano())},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           kind.severity, Reason: kind.reason, Message: translate.Clip(message, maxEventMessage),
		Source: corev1.EventSource{Component: DefaultSchedulerName}, ReportingController: DefaultSchedulerName,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
	if err != nil && ctx.Err() == nil {
		s.log.Warn("cannot write an event", podField(pod), zap.Error(err))
	}
}
