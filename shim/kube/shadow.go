package kube

import (
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
	"github.com/allot-scheduler/allot/shim"
	"github.com/allot-scheduler/allot/shim/kube/internal/workload"
)

// ShadowedSchedulers are those whose pods a shadow looks at unless it is told which.
var ShadowedSchedulers = []string{corev1.DefaultSchedulerName, workload.VolcanoScheduler, workload.YuniKornScheduler}

// castShadow has a session carry out nothing. A bind stays in flight, and so shows as what Allot would start, until
// the scheduler in use has put the pod somewhere. With no way to evict, the core only reports its plans.
func castShadow(session *shim.Options) {
	session.Name += " (shadow)"
	session.Bind = func(*allotv1.Bind) {}
	session.Evict, session.Admit, session.Waiting = nil, nil, nil
}

// readOnly keeps a shadow's promise whatever the code above it does.
type readOnly struct{ http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, fmt.Errorf("a shadow sends no %s", request.Method)
	}
	return r.RoundTripper.RoundTrip(request)
}
