package sim

import (
	"container/heap"
	"time"
)

// agenda holds what will happen, by time and then in the order in which it was planned.
type agenda struct {
	events  events
	planned uint64
	// awaited counts the events that the run must not end before.
	awaited int
}

type event struct {
	at    time.Duration
	order uint64
	index int // In the heap, or -1.
	do    func()
	// awaited is false for the autoscaler's doings, which could go on for ever around a job that never starts.
	awaited bool
}

func (a *agenda) plan(at time.Duration, do func()) *event {
	e := a.planAside(at, do)
	e.awaited = true
	a.awaited++
	return e
}

func (a *agenda) planAside(at time.Duration, do func()) *event {
	a.planned++
	e := &event{at: at, order: a.planned, do: do}
	heap.Push(&a.events, e)
	return e
}

// cancel takes an event off, unless it is nil or off already.
func (a *agenda) cancel(e *event) {
	if e == nil || e.index < 0 {
		return
	}
	heap.Remove(&a.events, e.index)
	if e.awaited {
		a.awaited--
	}
}

// run does all that is due, and reports whether there was anything.
func (a *agenda) run(now time.Duration) (ran bool) {
	for len(a.events) > 0 && a.events[0].at <= now {
		e := a.events[0]
		a.cancel(e)
		e.do()
		ran = true
	}
	return ran
}

func (a *agenda) next() time.Duration {
	if len(a.events) == 0 {
		return never
	}
	return a.events[0].at
}

type events []*event

func (h events) Len() int { return len(h) }

func (h events) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h events) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *events) Push(e any) {
	e.(*event).index = len(*h)
	*h = append(*h, e.(*event))
}

func (h *events) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h, e.index = nil, (*h)[:last], -1
	return e
}
