package kube

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
)

// A leader that cannot renew stops writing after leaseRenewal, well before its lease is another's. A standby looks at
// the lease every leaseRetry or two, which is most of what a clean handover takes.
const (
	leaseDuration = 13 * time.Second
	leaseRenewal  = 10 * time.Second
	leaseRetry    = 500 * time.Millisecond
	releaseWithin = 3 * time.Second
)

func leaseName(partition string) string { return "allot-" + partition }

func isObjectName(name string) bool { return len(content.IsDNS1123Subdomain(name)) == 0 }

// campaign waits for the lease, with the caches warm, and leads for as long as it has it.
func (s *Shim) campaign(ctx context.Context) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	lock := resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: s.opts.LeaseNamespace, Name: leaseName(s.opts.Partition)},
		Client:     s.client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + strings.ToLower(rand.Text()[:8])},
	}
	elected := make(chan context.Context, 1)
	// The elector's own ReleaseOnCancel would give the lease up before the writers stop, and keep a deposed leader
	// writing while it tries. It gets a copy of the lock, which is not safe to share.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: renewals{new(lock), s.tenure}, LeaseDuration: leaseDuration, RenewDeadline: leaseRenewal, RetryPeriod: leaseRetry,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	standing, withdraw := context.WithCancel(context.WithoutCancel(ctx))
	withdrawn := make(chan struct{})
	go func() {
		defer close(withdrawn)
		elector.Run(standing)
	}()
	defer func() {
		withdraw()
		<-withdrawn
		// A bind whose outcome is not known may still land. The rest of the lease gives it time to, before the next
		// leader counts the room.
		if elector.IsLeader() && s.binds.open.Load() == 0 {
			s.release(&lock)
		}
	}()

	select {
	case <-ctx.Done():
		return nil
	case term := <-elected:
		term, depose := context.WithCancel(term)
		defer depose()
		go s.tenure.expire(term, depose)
		// Epoch 0 is a shim's that holds no election.
		epoch := uint64(s.tenure.last.Load().transitions) + 1
		s.log.Info("elected", zap.String("lease", lock.Describe()), zap.Uint64("epoch", epoch))
		if err := s.catchUp(ctx, term); err != nil || ctx.Err() != nil {
			return err
		}
		return s.lead(ctx, term, epoch)
	}
}

// release lets the next leader begin without waiting for the lease to run out.
func (s *Shim) release(lock *resourcelock.LeaseLock) {
	ctx, cancel := context.WithTimeout(context.Background(), releaseWithin)
	defer cancel()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != lock.Identity() {
			return err
		}
		record.HolderIdentity = ""
		return lock.Update(ctx, *record)
	})
	if err != nil {
		s.log.Warn("cannot release the lease, so the next leader waits for it to run out", zap.Error(err))
	}
}
