package kube

import (
	"context"
	"sync"
	"time"
)

// lane is a class of writes that are not binds or evictions. A lower one goes first.
type lane uint8

const (
	// urgent is for what misleads while it is late: a request for nodes that is withdrawn, a nomination, an eviction's event.
	urgent lane = iota
	// signals is for new requests for nodes.
	signals
	// reasons is for all other conditions.
	reasons
	events
	laneCount
)

// pace says how long each lane's writes wait, so that a pod which binds soon gets none, and how far apart they are.
var pace = [laneCount]struct{ delay, spacing time.Duration }{
	signals: {delay: 200 * time.Millisecond},
	reasons: {delay: time.Second},
	events:  {spacing: 20 * time.Millisecond},
}

const (
	// choreWorkers is low so that a bind finds the API server with time to spare.
	choreWorkers = 4
	// While binds are backed up, a worker waits this long for each write. It does not wait for ever, since a cluster
	// that is always busy still has to reach its autoscaler.
	maxYield  = 500 * time.Millisecond
	yieldStep = 20 * time.Millisecond
)

type chore struct {
	due time.Time
	do  func(context.Context)
}

// chores are the writes that may wait. Each decides what to write, if anything, only when its turn comes.
type chores struct {
	mu    sync.Mutex
	lanes [laneCount][]chore
	// free is when each lane's spacing next allows a write.
	free [laneCount]time.Time
	wake chan struct{}
}

func newChores() *chores { return &chores{wake: make(chan struct{}, choreWorkers)} }

func (c *chores) add(l lane, do func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lanes[l] = append(c.lanes[l], chore{time.Now().Add(pace[l].delay), do})
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *chores) len() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, lane := range c.lanes {
		n += len(lane)
	}
	return n
}

// next takes the first chore that is due. If none is, it says how long until one will be.
func (c *chores) next() (do func(context.Context), wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, wait := time.Now(), time.Hour
	for l, lane := range c.lanes {
		if len(lane) == 0 {
			continue
		}
		if left := max(lane[0].due.Sub(now), c.free[l].Sub(now)); left > 0 {
			wait = min(wait, left)
			continue
		}
		do, lane[0] = lane[0].do, chore{}
		c.lanes[l], c.free[l] = lane[1:], now.Add(pace[l].spacing)
		return do, 0
	}
	return nil, wait
}

// run is one worker. It gives way while busy reports true.
func (c *chores) run(ctx context.Context, busy func() bool) {
	for ctx.Err() == nil {
		for waited := time.Duration(0); waited < maxYield && busy() && sleep(ctx, yieldStep); {
			waited += yieldStep
		}
		do, wait := c.next()
		if do != nil {
			do(ctx)
			continue
		}
		select {
		case <-c.wake:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
