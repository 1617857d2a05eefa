package kube

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// tenure is how long this replica may write, counted from its last renewal of the lease. The elector counts from its
// next attempt instead, so a process that was frozen would wake and go on binding beside its successor.
type tenure struct {
	// last is nil until an election is won, and so for ever if none is held.
	last atomic.Pointer[renewal]
}

type renewal struct {
	until       time.Time
	transitions int
}

// expire calls depose once the tenure has run out, unless term ends first.
func (t *tenure) expire(term context.Context, depose func()) {
	for sleep(term, time.Until(t.last.Load().until)) {
		if t.over() {
			depose()
		}
	}
}

func (t *tenure) over() bool {
	last := t.last.Load()
	return last != nil && !time.Now().Before(last.until)
}

// guard stops the writes that would slip out between the end of the tenure and the timer that notices it.
func (t *tenure) guard(next http.RoundTripper) http.RoundTripper { return guarded{next, t} }

type guarded struct {
	next   http.RoundTripper
	tenure *tenure
}

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if g.tenure.over() && request.Method != http.MethodGet && !strings.Contains(request.URL.Path, "/apis/"+coordinationv1.GroupName+"/") {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, errDeposed
	}
	return g.next.RoundTrip(request)
}

// renewals is a lock that extends a tenure whenever it is written.
type renewals struct {
	resourcelock.Interface
	tenure *tenure
}

func (r renewals) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return r.write(ctx, record, r.Interface.Create)
}

func (r renewals) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return r.write(ctx, record, r.Interface.Update)
}

func (r renewals) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	// The others may have seen the write long before its answer arrives.
	until := time.Now().Add(leaseRenewal)
	err := send(ctx, record)
	if err == nil {
		r.tenure.last.Store(&renewal{until, record.LeaderTransitions})
	}
	return err
}
