package deploy_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAHandoverBindsNothingTwice(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	taps, kubeconfigs := w.newTaps()
	r := w.startReplicas("{name: default}", kubeconfigs)
	r.aLaggingStandbyWaits(taps)
	r.aFrozenLeaderWakesAndBindsNothing(taps)
}

// A standby whose watch is behind would offer room that its predecessor has filled.
func (r *replicas) aLaggingStandbyWaits(taps [2]*tap) {
	r.addNode("small", "cpu=1")
	r.submit("first", 1, 1, "", "cpu=1")
	r.expect("first", 1, 0)
	r.awaitStandbys()
	leader := r.leader()
	standby := 1 - leader
	catchUp := sync.OnceFunc(taps[standby].lag.Unlock)
	taps[standby].lag.Lock()
	defer catchUp()
	r.submit("unseen", 1, 1, "", "")
	r.expect("unseen", 1, 0)

	// The old leader starts again at once, and must not win the lease back.
	taps[leader].lag.Lock()
	defer taps[leader].lag.Unlock()
	r.must(r.shims[leader].process.Load().Stop())
	successor := r.shims[standby].process.Load()
	r.await(func() error {
		if !strings.Contains(successor.Log(), "elected") {
			return errors.New("the standby is not elected")
		}
		return nil
	})
	r.awaitRenewals(3)
	if r.reports(r.shims[standby], "allot_kube_leader 1") {
		r.Error("the standby leads before its cache shows the last leader's bind")
	}
	catchUp()
	r.submit("second", 1, 1, "", "cpu=1")
	r.expect("second", 0, 1)
}

// awaitRenewals lets some time pass by the leader's own clock.
func (r *replicas) awaitRenewals(count int) {
	versions := map[string]bool{}
	r.await(func() error {
		lease, err := r.Client.CoordinationV1().Leases(metav1.NamespaceDefault).Get(r.ctx, "allot-default", metav1.GetOptions{})
		if versions[lease.ResourceVersion] = true; err == nil && len(versions) <= count {
			err = errors.New("the lease is not renewed")
		}
		return err
	})
}

func (r *replicas) aFrozenLeaderWakesAndBindsNothing(taps [2]*tap) {
	const pods, writers = 100, 64
	r.awaitStandbys()
	leader := r.leader()
	tap, held := taps[leader], make(chan struct{})
	answer := sync.OnceFunc(func() { close(held) })
	defer answer()
	tap.onBind.Store(new(bindHandler(func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
		<-held
		rw.WriteHeader(http.StatusCreated)
	})))
	before := tap.binds.Load()
	r.addNode("large", "cpu=0 memory=1Ti")
	r.submit("queued", pods, pods, "", "memory=1Gi")
	r.await(func() error {
		if tap.binds.Load() < before+writers {
			return errors.New("not every writer is held yet")
		}
		return nil
	})

	process := r.shims[leader].process.Load()
	r.must(process.Signal(syscall.SIGSTOP))
	answer()
	sent := tap.binds.Load()
	r.expect("queued", pods, 0)
	r.must(process.Signal(syscall.SIGCONT))
	if process.Wait() == nil || !strings.Contains(process.Log(), "lost the lease") {
		r.Errorf("the old leader did not say that it was deposed:\n%s", process.Log())
	}
	if late := tap.binds.Load() - sent; late > 0 {
		r.Errorf("the old leader woke and sent %d binds", late)
	}
}
