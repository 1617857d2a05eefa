package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
	"github.com/allot-scheduler/allot/shim"
	"github.com/allot-scheduler/allot/shim/kube/internal/volume"
)

const (
	// bindWorkers is about where an API server stops getting faster.
	bindWorkers = 64
	// finishWithin bounds how long a clean stop keeps the next leader waiting.
	finishWithin = time.Second
)

// unit is pods that are bound together: a gang, or one pod.
type unit struct {
	members []*binding
	// begun says that a member has been tried, and stopped that one has failed, so that no other is.
	begun, stopped atomic.Bool
	// open counts the members whose outcome is not known yet.
	open atomic.Int64
	// gangOf is the job that a gang starts, and followers that job's later units, which wait for it. The shim's lock
	// guards followers.
	gangOf    *job
	followers []*unit
}

// binding is one pod on its way to a node.
type binding struct {
	write
	unit *unit
	// object is the pod as it was when the bind was decided.
	object  *corev1.Pod
	node    string
	decided time.Time
	// refusal is set once the bind is known not to have happened.
	refusal *shim.Refusal
}

// bindQueue holds the bindings that wait for a worker, or for their next try.
type bindQueue struct {
	workqueue.TypedDelayingInterface[*binding]
	// open counts the bindings whose outcome is not known yet.
	open      atomic.Int64
	finishing atomic.Bool
}

func newBindQueue() *bindQueue {
	return &bindQueue{TypedDelayingInterface: workqueue.NewTypedDelayingQueue[*binding]()}
}

func (q *bindQueue) backedUp() bool { return q.Len() > 0 }

// finish lets the gangs that have begun bind to their end, and leaves the rest to the next leader.
func (q *bindQueue) finish(ctx context.Context) {
	q.finishing.Store(true)
	ctx, cancel := context.WithTimeout(ctx, finishWithin)
	defer cancel()
	for q.open.Load() > 0 && sleep(ctx, 5*time.Millisecond) {
	}
}

func (s *Shim) onBind(decision *allotv1.Bind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[decision.Job]
	if decision.Gang {
		u := s.newUnit(decision.Assignments)
		if j != nil && len(u.members) > 0 {
			u.gangOf, j.starting = j, u
		}
		s.startUnit(u)
		return
	}
	for i := range decision.Assignments {
		// The core takes a gang for started once it has decided on it, but a surplus pod must not run without the gang.
		if u := s.newUnit(decision.Assignments[i : i+1]); j != nil && j.starting != nil {
			j.starting.followers = append(j.starting.followers, u)
		} else {
			s.startUnit(u)
		}
	}
}

// newUnit checks every member before any is written.
func (s *Shim) newUnit(assignments []*allotv1.Assignment) *unit {
	u, now := &unit{}, time.Now()
	for _, a := range assignments {
		p := s.pods[types.UID(a.Task)]
		if p == nil || p.group == nil {
			u.stopped.Store(true) // The fact that says why is on its way to the core.
			continue
		}
		b := &binding{unit: u, object: p.Pod, node: a.Node, decided: now}
		p.binding, u.members = true, append(u.members, b)
		if rejection := cmp.Or(p.rejection, p.job.rejection); rejection != "" {
			// The core has decided on an older version of the pod than the one that it turned down.
			b.refusal = &shim.Refusal{Message: rejection}
			u.stopped.Store(true)
		}
	}
	return u
}

func (s *Shim) startUnit(u *unit) {
	if u.stopped.Load() || !slices.ContainsFunc(u.members, func(b *binding) bool { return len(b.object.Spec.Volumes) > 0 }) {
		s.queueUnit(u)
		return
	}
	ctx, cancel := context.WithCancel(s.term)
	for _, b := range u.members {
		if p := s.pods[b.object.UID]; p != nil {
			p.stopPreparing = cancel
		} else {
			cancel()
		}
	}
	go func() {
		defer cancel()
		s.prepare(ctx, u)
	}()
}

// prepare gets every member's volumes ready, which may take minutes. It ends early when a member goes.
func (s *Shim) prepare(ctx context.Context, u *unit) {
	gang := make([]volume.Placement, len(u.members))
	for i, b := range u.members {
		gang[i] = volume.Placement{Pod: b.object, Node: b.node}
	}
	culprit, err := s.volumes.Prepare(ctx, gang)
	u.stopped.Store(err != nil || ctx.Err() != nil)
	if err != nil && ctx.Err() == nil {
		why := shim.Refusal{Message: err.Error()}
		if errors.Is(err, volume.ErrNode) {
			why.Scope = allotv1.RefusalScope_REFUSAL_SCOPE_NODE
		}
		s.metrics.bindErrors.WithLabelValues(refused.String()).Inc()
		u.members[culprit].refusal = &why
	}
	s.queueUnit(u)
}

// queueUnit hands a unit to the workers, who bind its members or report them as not tried.
func (s *Shim) queueUnit(u *unit) {
	s.binds.open.Add(int64(len(u.members)))
	u.open.Store(int64(len(u.members)))
	for _, b := range u.members {
		s.binds.Add(b)
	}
}

func (s *Shim) runBinds() {
	for {
		b, shutDown := s.binds.Get()
		if shutDown || s.term.Err() != nil {
			return
		}
		if s.tryBind(b) == unknown {
			s.binds.AddAfter(b, b.pause())
		} else {
			if u := b.unit; u.open.Add(-1) == 0 && (u.stopped.Load() || u.gangOf != nil) {
				s.locked(func() { s.resolve(u) })
			}
			s.binds.open.Add(-1)
		}
		s.binds.Done(b)
	}
}

// resolve follows up a unit whose every outcome is known.
func (s *Shim) resolve(u *unit) {
	if j := u.gangOf; j != nil && j.starting == u {
		j.starting = nil
	}
	if !u.stopped.Load() {
		for _, follower := range u.followers {
			s.startUnit(follower)
		}
		return
	}
	// A core that heard of only some would take the gang for started, and bind them one by one.
	s.core.Together(func() {
		s.refuseBinds(u)
		for _, follower := range u.followers {
			for _, b := range follower.members {
				b.refusal = cmp.Or(b.refusal, notTried())
			}
			s.refuseBinds(follower)
		}
	})
}

func notTried() *shim.Refusal {
	return &shim.Refusal{Scope: allotv1.RefusalScope_REFUSAL_SCOPE_NOT_TRIED, Message: "another member of its gang was not bound"}
}

func (s *Shim) tryBind(b *binding) outcome {
	if !b.unsure && (b.unit.stopped.Load() || s.binds.finishing.Load() && !b.unit.begun.Load()) {
		b.unit.stopped.Store(true)
		b.refusal = cmp.Or(b.refusal, notTried())
		return refused
	}
	b.unit.begun.Store(true)
	result := b.try(s.term, s.api, b.object,
		func() error { return s.api.bind(s.term, b.object, b.node) },
		func(stored *corev1.Pod) bool { return stored.Spec.NodeName != "" })
	if result == done {
		s.metrics.binds.Inc()
		s.metrics.bindSeconds.Observe(time.Since(b.decided).Seconds())
		return done
	}
	if s.term.Err() != nil {
		return unknown
	}
	s.metrics.bindErrors.WithLabelValues(result.String()).Inc()
	s.log.Warn("bind failed", podField(b.object), zap.String("node", b.node), zap.Stringer("outcome", result), zap.Error(b.err))
	if result != unknown {
		b.unit.stopped.Store(true)
	}
	if result == refused {
		b.refusal = &shim.Refusal{Message: b.err.Error()}
	}
	return result
}

// refuseBinds undoes those binds of a unit that did not happen.
func (s *Shim) refuseBinds(u *unit) {
	for _, b := range u.members {
		if b.refusal == nil {
			continue
		}
		s.core.RefuseBind(string(b.object.UID), *b.refusal)
		if p := s.pods[b.object.UID]; p != nil && p.group != nil {
			p.binding, p.status.asks = false, asksForNodes(p.Pod)
			s.reviewSoon(p.group)
		}
	}
}

func podField(pod *corev1.Pod) zap.Field { return zap.String("pod", pod.Namespace+"/"+pod.Name) }
