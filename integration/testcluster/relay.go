package testcluster

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"

	"k8s.io/client-go/rest"
)

// Relay passes TCP connections on to an address, until it is cut.
type Relay struct {
	// Address is where it listens.
	Address string

	mu   sync.Mutex
	line context.Context
	cut  context.CancelFunc
}

// StartRelay relays to target until ctx is done.
func StartRelay(ctx context.Context, target string) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	r := &Relay{Address: listener.Addr().String()}
	r.Mend()
	go func() {
		defer r.Cut()
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.mu.Lock()
			go relay(r.line, client, target)
			r.mu.Unlock()
		}
	}()
	return r, nil
}

// Cut drops every connection, and each new one until Mend.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut()
}

// Mend ends a cut.
func (r *Relay) Mend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.line, r.cut = context.WithCancel(context.Background())
}

func relay(line context.Context, client net.Conn, target string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(line, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	connection, hangUp := context.WithCancel(line)
	pass := func(to, from net.Conn) {
		defer hangUp()
		_, _ = io.Copy(to, from) // However it ends, both sides are closed.
	}
	go pass(server, client)
	go pass(client, server)
	<-connection.Done()
}

// Intercept serves the API through a handler, which may count, delay or answer requests, or pass them to the API
// server. It returns a kubeconfig that leads there until ctx is done.
func (c *Cluster) Intercept(ctx context.Context, handle func(w http.ResponseWriter, r *http.Request, apiServer http.Handler)) (string, error) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return "", err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	if proxy.Transport, err = rest.TransportFor(c.Config); err != nil {
		return "", err
	}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, proxy) }))
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	context.AfterFunc(ctx, server.Close)
	return c.WriteKubeconfig(&rest.Config{Host: server.URL})
}
