package kube

import (
	"strings"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/allot-scheduler/allot/shim"
)

// onRejected shows on the pods concerned that the core turned a fact down, since it cannot give a reason for what it
// does not have.
func (s *Shim) onRejected(r shim.Rejection) {
	s.metrics.rejections.Inc()
	s.log.Warn("the core turned a fact down", zap.Stringer("kind", r.Kind), zap.String("id", r.ID),
		zap.String("field", r.Field), zap.String("why", r.Message))
	message := "Allot cannot take this pod: " + r.Field + ": " + r.Message
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[r.ID]; r.Kind == shim.KindJob && j != nil {
		j.rejection = message
		s.reviewJob(j)
	}
	// A task that shares its job's fault is cleared with the job.
	if p := s.pods[types.UID(r.ID)]; r.Kind == shim.KindTask && p != nil && p.group != nil && !strings.HasPrefix(r.Field, "job") {
		p.rejection = message
		s.reviewSoon(p.group)
	}
}

// forgetRejections starts a session with none. Its core may take what the last one did not, and says so again if not.
func (s *Shim) forgetRejections() {
	for _, j := range s.jobs {
		j.rejection = ""
		for _, g := range j.groups {
			for p := range g.pods {
				p.rejection = ""
			}
		}
	}
}
