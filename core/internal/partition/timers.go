package partition

import "github.com/allot-scheduler/allot/core/internal/ordered"

// timers holds at most one deadline for each thing.
type timers struct {
	heap   ordered.Heap[*timer]
	byKey  map[any]*timer
	serial uint64
}

type timer struct {
	key    any
	atMS   int64
	serial uint64
	place  int
	fire   func()
}

func (t *timer) Before(other *timer) bool {
	return t.atMS < other.atMS || t.atMS == other.atMS && t.serial < other.serial
}

func (t *timer) Place() *int { return &t.place }

// set replaces a thing's deadline.
func (ts *timers) set(key any, atMS int64, fire func()) {
	t := ts.byKey[key]
	if t == nil {
		if ts.byKey == nil {
			ts.byKey = map[any]*timer{}
		}
		ts.serial++
		t = &timer{key: key, serial: ts.serial}
		ts.byKey[key] = t
	}
	t.atMS, t.fire = atMS, fire
	ts.heap.Fix(t)
}

// hasten is set, unless the thing has an earlier deadline.
func (ts *timers) hasten(key any, atMS int64, fire func()) {
	if t := ts.byKey[key]; t == nil || atMS < t.atMS {
		ts.set(key, atMS, fire)
	}
}

func (ts *timers) cancel(key any) {
	if t := ts.byKey[key]; t != nil {
		ts.heap.Remove(t)
		delete(ts.byKey, key)
	}
}

// fire runs the first timer that is due, and reports whether there was one.
func (ts *timers) fire(nowMS int64) bool {
	t := ts.heap.First()
	if t == nil || t.atMS > nowMS {
		return false
	}
	ts.cancel(t.key)
	t.fire()
	return true
}

// next is the first deadline, or zero.
func (ts *timers) next() int64 {
	if t := ts.heap.First(); t != nil {
		return t.atMS
	}
	return 0
}
