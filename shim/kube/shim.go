// Package kube is the shim for Kubernetes. It tells a core of the cluster's nodes, pods, PodGroups, queues and
// disruption budgets, and carries out its decisions as bindings, evictions, conditions and events.
//
// The API server is the record: all that is kept here follows from the informers' caches, apart from writes under way.
// One lock guards it, and is never held across a request. Only a leader writes, and only in answer to the core: through
// api.go, and to storage through package volume.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"net/http"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"

	"github.com/allot-scheduler/allot/internal/release"
	"github.com/allot-scheduler/allot/internal/volcano"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
	"github.com/allot-scheduler/allot/shim"
	"github.com/allot-scheduler/allot/shim/kube/internal/volume"
	"github.com/allot-scheduler/allot/shim/kube/internal/workload"
)

// DefaultSchedulerName is the spec.schedulerName that a pod gives to be scheduled by Allot.
const DefaultSchedulerName = "allot"

var errDeposed = errors.New("lost the lease, so another replica may lead")

// Options say what a Shim serves.
type Options struct {
	// Cluster leads to the API server.
	Cluster *rest.Config
	// Core is the core's address, and Partition the partition that this cluster is.
	Core      string
	Partition string
	// DialOptions are for the connection to the core.
	DialOptions []grpc.DialOption
	// SchedulerNames pick the pods that are Allot's to schedule.
	SchedulerNames []string
	// LeaseNamespace is where replicas elect a leader. If it is empty, this one leads without an election.
	LeaseNamespace string
	// Shadow takes the pods of SchedulerNames for Allot's, and writes nothing. It holds no election.
	Shadow bool
	// LiveQueueEvictions is for the queues that Volcano Queues and YuniKorn's annotations declare. The default is to
	// report, since those do not say how far their own scheduler would reclaim.
	LiveQueueEvictions allotv1.EvictionMode
	Log                *zap.Logger
}

// Shim connects one cluster to one partition.
type Shim struct {
	opts       Options
	log        *zap.Logger
	client     kubernetes.Interface
	api        api
	dynamic    dynamic.Interface
	optional   []*optionalAPI
	informers  informers.SharedInformerFactory
	namespaces corelisters.NamespaceLister
	nodes      corelisters.NodeLister
	volumes    *volume.Volumes
	core       *shim.Client
	metrics    *metrics
	synced     atomic.Bool
	tenure     *tenure

	// term ends when this replica must stop writing. It is set before the first decision arrives.
	term   context.Context
	binds  *bindQueue
	chores *chores
	// refreshes rations the status writes that would only bring numbers up to date.
	refreshes *rate.Limiter

	mu sync.Mutex
	// deciding says that a core has the whole cluster from this replica.
	deciding bool
	pods     map[types.UID]*pod
	// named holds the same pods by namespace and name, and owned by the pod that owns them.
	named   map[string]map[string]*pod
	owned   map[types.UID]set[*pod]
	jobs    map[string]*job
	budgets map[string]map[string]*budget
	classes map[string]workload.PriorityClass
	queues  liveQueues
	// followers counts, by its owner, the live pods of ours that a pod owns.
	followers map[types.UID]int
	// volcanoSigns counts the pods that show Volcano's own scheduler to be at work.
	volcanoSigns int
}

type set[T comparable] = map[T]struct{}

// New prepares a Shim. It contacts nothing.
func New(opts Options) (*Shim, error) {
	if err := checkOptions(opts); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(opts.Cluster)
	config.ContentType = runtime.ContentTypeProtobuf
	config.UserAgent = "allot/" + release.Version()
	// The number of writers bounds the load, and the API server's own fairness does the rest.
	config.QPS = -1
	// Compression costs the API server the time in which it would bind.
	config.DisableCompression = true
	if opts.Shadow {
		opts.LeaseNamespace = ""
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	}
	opts.LiveQueueEvictions = cmp.Or(opts.LiveQueueEvictions, allotv1.EvictionMode_EVICTION_MODE_REPORT)
	tenure := &tenure{}
	config.Wrap(tenure.guard)
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	s := &Shim{
		opts:      opts,
		log:       opts.Log,
		client:    client,
		tenure:    tenure,
		api:       api{client.CoreV1().RESTClient()},
		informers: informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform((&siblings{seed: maphash.MakeSeed()}).trim)),
		binds:     newBindQueue(),
		chores:    newChores(),
		refreshes: rate.NewLimiter(refreshesPerSecond, refreshBurst),
		pods:      map[types.UID]*pod{},
		named:     map[string]map[string]*pod{},
		owned:     map[types.UID]set[*pod]{},
		jobs:      map[string]*job{},
		budgets:   map[string]map[string]*budget{},
		classes:   map[string]workload.PriorityClass{},
		queues:    liveQueues{volcano: map[string]parsed[volcano.Queue]{}, namespaces: map[string]parsed[*allotv1.Queue]{}},
		followers: map[types.UID]int{},
	}
	if s.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	s.optional = s.optionalAPIs()
	s.metrics = newMetrics(s)
	s.namespaces = s.informers.Core().V1().Namespaces().Lister()
	s.nodes = s.informers.Core().V1().Nodes().Lister()
	if s.volumes, err = volume.New(client, s.informers, volume.Stale{Pod: s.restatePod, Node: s.restateNode}); err != nil {
		return nil, err
	}
	session := shim.Options{
		Core:              opts.Core,
		DialOptions:       opts.DialOptions,
		Partition:         opts.Partition,
		Name:              "kube " + release.Version(),
		UnsharedResources: []string{"pods"},
		Bind:              s.onBind,
		Evict:             s.onEvict,
		Admit:             s.onAdmit,
		Waiting:           s.onWaiting,
		Rejected:          s.onRejected,
		Session:           s.onSession,
	}
	if opts.Shadow {
		castShadow(&session)
	}
	s.core = shim.New(session)
	return s, nil
}

// Run serves until ctx ends, and then returns nil. It returns an error if this replica is deposed or the core turns
// it down. Call it once: what a deposed replica had under way is no longer true, so it has to start afresh.
func (s *Shim) Run(ctx context.Context) error {
	// The caches outlast ctx, because the last binds do.
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	s.log.Info("reading the cluster", zap.String("server", s.opts.Cluster.Host))
	if err := s.watch(watching, ctx); err != nil || ctx.Err() != nil {
		return err
	}
	s.core.MarkSynced()
	s.synced.Store(true)
	s.log.Info("read the cluster")
	if s.opts.LeaseNamespace == "" {
		return s.lead(ctx, watching, 0)
	}
	return s.campaign(ctx)
}

// lead holds the session and carries out its decisions. The end of ctx is a clean stop, and that of term an abrupt one.
func (s *Shim) lead(ctx, term context.Context, epoch uint64) error {
	s.metrics.leader.Set(1)
	defer s.metrics.leader.Set(0)
	var writers sync.WaitGroup
	defer writers.Wait()
	term, resign := context.WithCancel(term)
	defer resign()
	s.term = term
	context.AfterFunc(term, s.binds.ShutDown)
	for range bindWorkers {
		writers.Go(s.runBinds)
	}
	for range choreWorkers {
		writers.Go(func() { s.chores.run(term, s.binds.backedUp) })
	}

	session, hangUp := context.WithCancel(term)
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	s.core.SetEpoch(epoch)
	if err := s.core.Run(session); err != nil {
		return err
	}
	if ctx.Err() == nil {
		return errDeposed
	}
	s.binds.finish(term)
	return nil
}

func (s *Shim) onSession(state allotv1.SessionState, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deciding = state == allotv1.SessionState_SESSION_STATE_LIVE
	s.metrics.session.Set(0)
	switch {
	case state == allotv1.SessionState_SESSION_STATE_SYNCING:
		s.forgetRejections()
	case state == allotv1.SessionState_SESSION_STATE_LIVE:
		s.metrics.session.Set(1)
		for _, j := range s.jobs {
			s.considerPodGroup(j)
		}
		s.log.Info("scheduling", zap.String("core", s.opts.Core), zap.String("partition", s.opts.Partition))
	case err != nil && !errors.Is(err, context.Canceled):
		s.log.Warn("no session with the core, so nothing is scheduled", zap.Error(err))
	}
}

func checkOptions(opts Options) error {
	if len(opts.SchedulerNames) == 0 {
		return errors.New("no scheduler name is given")
	}
	for _, name := range opts.SchedulerNames {
		if !isObjectName(name) {
			return fmt.Errorf("no pod can have the scheduler name %q: use lower-case letters, digits, '-' and '.'", name)
		}
	}
	if opts.LeaseNamespace != "" && !isObjectName(leaseName(opts.Partition)) {
		return fmt.Errorf("no Lease can be named after the partition %q: use lower-case letters, digits, '-' and '.'", opts.Partition)
	}
	return nil
}
