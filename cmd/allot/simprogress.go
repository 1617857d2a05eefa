package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/allot-scheduler/allot/cmd/allot/internal/render"
	"github.com/allot-scheduler/allot/cmd/allot/internal/term"
	"github.com/allot-scheduler/allot/shim/sim"
)

// simProgress shows how far the slowest of some runs has come: as one line that changes on a terminal, and otherwise
// as a line now and then. A short run shows nothing.
type simProgress struct {
	out      io.Writer
	terminal bool
	every    time.Duration

	mu    sync.Mutex
	runs  []sim.Progress
	due   time.Time
	shown bool
}

func newSimProgress(out io.Writer, runs int) *simProgress {
	p := &simProgress{out: out, terminal: term.NewScreen(out).Columns > 0, every: 10 * time.Second, runs: make([]sim.Progress, runs)}
	if p.terminal {
		p.every = 250 * time.Millisecond
	}
	p.due = time.Now().Add(p.every)
	return p
}

func (p *simProgress) of(run int) func(context.Context, sim.Progress) error {
	return func(_ context.Context, progress sim.Progress) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.runs[run] = progress
		if now := time.Now(); !now.Before(p.due) {
			p.due = now.Add(p.every)
			p.show(slices.MinFunc(p.runs, func(a, b sim.Progress) int { return a.Ended - b.Ended }))
		}
		return nil
	}
}

func (p *simProgress) show(at sim.Progress) {
	text := fmt.Sprintf("%d of %d jobs ended, %s played", at.Ended, at.Jobs, render.Span(at.Now.Milliseconds()))
	if !p.terminal {
		fmt.Fprintln(p.out, text)
		return
	}
	fmt.Fprintf(p.out, "\r%s %s\x1b[K", term.Bar(float64(at.Ended)/float64(max(at.Jobs, 1)), 20), text)
	p.shown = true
}

func (p *simProgress) clear() {
	if p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
