package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/allot-scheduler/allot/cmd/allot/internal/term"
	"github.com/allot-scheduler/allot/cmd/allot/internal/tunnel"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// route is a reader's way to a core: by its address, or through the Kubernetes cluster that it is installed in.
type route struct {
	*link
	command                        *cobra.Command
	flag                           string
	kubeconfig, context, namespace string

	// cluster is set if open chose the way through it, and refusal is why that last failed.
	cluster *rest.Config
	refusal atomic.Pointer[error]
}

// routeFlags gives a reading command the flags that lead to a core. The one for its address is called flag.
func routeFlags(command *cobra.Command, flag string) *route {
	r := &route{command: command, flag: flag, link: newLink(command, flag, os.Getenv("ALLOT_CORE"),
		"`host:port` of the core (default: $ALLOT_CORE, else a core at "+defaultCoreAddress+", else the one in your Kubernetes cluster)")}
	flags := command.Flags()
	flags.StringVar(&r.kubeconfig, "kubeconfig", "", "`file` that leads to the cluster that the core runs in (default: as for kubectl)")
	flags.StringVar(&r.context, "context", "", "`name` of the kubeconfig's context")
	flags.StringVar(&r.namespace, "core-namespace", cmp.Or(os.Getenv("ALLOT_NAMESPACE"), "allot-system"),
		"`namespace` that the chart is installed in; $ALLOT_NAMESPACE sets the default")
	return r
}

// open chooses the way, and returns a connection that is made at its first call and made again after a drop.
func (r *route) open(ctx context.Context, extra ...grpc.DialOption) (*grpc.ClientConn, error) {
	if err := r.choose(ctx, defaultCoreAddress); err != nil {
		return nil, err
	}
	target, options, err := r.resolve(zap.NewNop())
	if err != nil {
		return nil, err
	}
	if r.cluster != nil {
		target, options = "passthrough:///localhost", append(options, grpc.WithContextDialer(r.throughCluster))
	}
	// A dashboard that is left open should notice soon that its core is back.
	patience := backoff.DefaultConfig
	patience.MaxDelay = 3 * time.Second
	connection, err := grpc.NewClient(target, append(append(options,
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: patience, MinConnectTimeout: 20 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(allotv1.MaxMessageBytes))), extra...)...)
	if err != nil {
		return nil, exitError{fmt.Errorf("--%s %q: %w", r.flag, r.address, err), exitUsage}
	}
	return connection, nil
}

// choose follows the flags. With none it prefers a core at the local address to the current cluster's.
func (r *route) choose(ctx context.Context, local string) error {
	given := r.command.Flags().Changed
	named := given("kubeconfig") || given("context") || given("core-namespace")
	switch {
	case named && (given(r.flag) || given("tls-cert")):
		return exitError{fmt.Errorf("--%s and --tls-cert lead to an address, and --kubeconfig, --context and --core-namespace to a cluster; give one kind", r.flag), exitUsage}
	case !named && r.address != "":
		return nil
	}
	r.address = local
	if !named && (given("tls-cert") || listens(ctx, r.address)) {
		return nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = r.kubeconfig
	cluster, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: r.context}).ClientConfig()
	switch {
	case err == nil:
		r.cluster, r.address = cluster, fmt.Sprintf("%s in the namespace %s", cluster.Host, r.namespace)
	case !clientcmd.IsEmptyConfig(err):
		return exitError{fmt.Errorf("kubeconfig: %w", err), exitUnreachable}
	case named:
		return exitError{errors.New("the kubeconfig is missing or has no current context"), exitUnreachable}
	}
	return nil
}

func listens(ctx context.Context, address string) bool {
	conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func (r *route) throughCluster(ctx context.Context, _ string) (net.Conn, error) {
	conn, err := tunnel.Dial(ctx, r.cluster, r.namespace)
	r.refusal.Store(&err)
	return conn, err
}

// unreachable says why no core answered, and what was tried.
func (r *route) unreachable(cause string) error {
	tried := fmt.Sprintf(`Tried gRPC without TLS. Start a core with "allot core", or give its --listen address with --%s or $ALLOT_CORE`, r.flag)
	switch {
	case r.cluster != nil:
		// gRPC would show the same, in two layers of quotes.
		if refusal := r.refusal.Load(); refusal != nil && *refusal != nil {
			cause = (*refusal).Error()
		}
		tried = fmt.Sprintf("Tried a port forward through the API server, which needs the chart's reader Role. Choose another way with --core-namespace, --context or --%s", r.flag)
	case r.secure:
		tried = "Tried gRPC with mutual TLS. If the core refused the certificate, its log says why"
	}
	return exitError{fmt.Errorf("cannot reach the core at %s: %s\n%s", r.address, term.Text(cause), tried), exitUnreachable}
}
