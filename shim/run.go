package shim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

const (
	// A core that is away is tried often, since work waits for as long as its return goes unnoticed. One that
	// answers with an error is left in peace for longer.
	firstRetry       = 10 * time.Millisecond
	maxRetryAway     = 100 * time.Millisecond
	maxRetryAnswered = 2 * time.Second
	// The core acknowledges even an empty batch, so a few heartbeats with no message mean a stalled stream. gRPC's own
	// keepalive takes over ten seconds, and cannot tell that a core which answers pings has stopped reading.
	heartbeat        = time.Second
	silentHeartbeats = 5
	// windowBytes lets a burst through without waiting for gRPC to measure the link.
	windowBytes = 4 << 20
)

// ErrFenced is wrapped by the error of a Run whose partition another shim has taken. Stop writing at once.
var ErrFenced = errors.New("another shim has taken the partition")

var errStalled = status.Error(codes.Unavailable, "the core has stopped answering")

type stream = grpc.BidiStreamingClient[allotv1.SessionRequest, allotv1.SessionResponse]

// Run keeps a session with the core until ctx ends, and then returns nil. It returns an error when trying again cannot
// help: the partition is taken (ErrFenced), or the core does not accept this shim's hello. It may be called again
// after it has returned.
func (c *Client) Run(ctx context.Context) error {
	if c.opts.Bind == nil {
		return errors.New("a shim needs Options.Bind")
	}
	for retry := firstRetry; ; retry *= 2 {
		// A connection for each attempt leaves a stalled one behind, looks the name up again, and keeps gRPC's own
		// back-off out of the way.
		conn, err := c.dial()
		if err != nil {
			return fmt.Errorf("core at %s: %w", c.opts.Core, err)
		}
		began := time.Now()
		err = c.serve(ctx, conn)
		conn.Close()
		if ctx.Err() != nil {
			c.report(allotv1.SessionState_SESSION_STATE_DISCONNECTED, context.Cause(ctx))
			return nil
		}
		c.report(allotv1.SessionState_SESSION_STATE_DISCONNECTED, fmt.Errorf("core at %s: %w", c.opts.Core, err))
		switch status.Code(err) {
		case codes.Aborted:
			return fmt.Errorf("%w %q: %s", ErrFenced, c.opts.Partition, status.Convert(err).Message())
		case codes.FailedPrecondition, codes.InvalidArgument:
			return fmt.Errorf("the core at %s turns this shim down: %w", c.opts.Core, err)
		case codes.Unavailable:
			retry = min(retry, maxRetryAway)
		default:
			retry = min(retry, maxRetryAnswered)
		}
		if time.Since(began) > maxRetryAnswered {
			retry = firstRetry
		}
		select {
		case <-time.After(retry):
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *Client) dial() (*grpc.ClientConn, error) {
	return grpc.NewClient(c.opts.Core, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDisableServiceConfig(),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		// A gang is one decision, however large.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	}, c.opts.DialOptions...)...)
}

// serve runs one session, and returns why it ended.
func (c *Client) serve(ctx context.Context, conn *grpc.ClientConn) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var helpers sync.WaitGroup
	defer func() {
		if errors.Is(context.Cause(ctx), errStalled) {
			err = errStalled
		}
		cancel(nil)
		helpers.Wait()
		c.close()
	}()
	// silence counts heartbeats since the core was last heard. It is negative while the author has the goroutine.
	var silence atomic.Int64
	if !c.opts.VirtualClock {
		helpers.Go(func() { c.watch(ctx, &silence, cancel) })
	}

	stream, err := allotv1.NewSchedulerServiceClient(conn).Session(ctx)
	if err != nil {
		return err
	}
	// Why a send failed is learnt from the next receive.
	_ = stream.Send(&allotv1.SessionRequest{Kind: &allotv1.SessionRequest_Hello{Hello: c.hello()}})
	var s *session
	for {
		silence.Store(0)
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		silence.Store(math.MinInt64)
		switch {
		case s != nil && response.GetDecisions() != nil:
			c.deliver(s, response.GetDecisions())
		case s == nil && response.GetWelcome() != nil:
			s = c.open(response.GetWelcome().GetFeatures())
			helpers.Go(func() { c.send(ctx, s, stream) })
			c.report(allotv1.SessionState_SESSION_STATE_SYNCING, nil)
		}
	}
}

func (c *Client) hello() *allotv1.Hello {
	c.mu.Lock()
	defer c.mu.Unlock()
	hello := &allotv1.Hello{
		Partition:         c.opts.Partition,
		Protocol:          allotv1.Protocol,
		Shim:              c.opts.Name,
		Epoch:             c.epoch,
		VirtualClock:      c.opts.VirtualClock,
		UnsharedResources: c.opts.UnsharedResources,
	}
	if c.opts.Evict != nil {
		hello.Features = append(hello.Features, allotv1.FeatureEvict)
	}
	if c.opts.Admit != nil {
		hello.Features = append(hello.Features, allotv1.FeatureAdmit)
	}
	return hello
}

// send empties the outbox as fast as the stream takes it. A batch is whatever gathered while the last one left.
func (c *Client) send(ctx context.Context, s *session, stream stream) {
	for {
		if batch := c.nextBatch(s); batch != nil {
			if stream.Send(&allotv1.SessionRequest{Kind: &allotv1.SessionRequest_Facts{Facts: batch}}) != nil {
				return
			}
			continue
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
			return
		}
	}
}

// watch asks a silent core for a sign of life, and ends the session if none comes. It counts beats and not time, so
// that a pause of this process is not blamed on the core.
func (c *Client) watch(ctx context.Context, silence *atomic.Int64, end context.CancelCauseFunc) {
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	for {
		select {
		case <-beats.C:
		case <-ctx.Done():
			return
		}
		if silence.Add(1) > silentHeartbeats {
			end(errStalled)
			return
		}
		c.mu.Lock()
		if s := c.session; s != nil && len(s.batches) == 0 {
			s.heartbeat = true
			s.rouse()
		}
		c.mu.Unlock()
	}
}

// report tells the author how the session stands, if that is news.
func (c *Client) report(state allotv1.SessionState, err error) {
	news := standing{state, status.Code(err)}
	if c.opts.Session != nil && news != c.reported {
		c.reported = news
		c.opts.Session(state, err)
	}
}

type standing struct {
	state allotv1.SessionState
	cause codes.Code
}
