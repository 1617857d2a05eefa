// Package collector sets how often Go's garbage collector runs in a process that hosts a core.
//
// A collection takes a processor from the rounds, and a round that is held up keeps the partition's lock. With Go's
// default that was a third of the time on a busy core, and a little more memory buys most of it back.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// A heap below quick is collected in a few milliseconds, so it gets no extra room.
	quick = 32 << 20
	// room is how far a larger heap grows between collections, within these percentages of its size.
	room                       = 512 << 20
	defaultPercent, maxPercent = 100, 400
)

var once sync.Once

// Pace adjusts the collector after each collection from now on, unless the operator has set GOGC. GOMEMLIMIT still holds.
func Pace() {
	if os.Getenv("GOGC") == "" {
		once.Do(adjust)
	}
}

func adjust() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percent(live[0].Value.Uint64()))
	// The next collection finds this unreachable. It holds a pointer, so that it is not packed with other objects.
	runtime.AddCleanup(new(*int), func(struct{}) { adjust() }, struct{}{})
}

func percent(live uint64) int {
	if live < quick {
		return defaultPercent
	}
	return min(max(int(100*room/live), defaultPercent), maxPercent)
}
