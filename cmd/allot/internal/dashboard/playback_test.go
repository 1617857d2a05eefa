package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/allot-scheduler/allot/cmd/allot/internal/dashboard/view"
)

func TestPlaybackWaitsForAPageAndThenKeepsToItsSpeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, begun := NewPlayback("", 60), time.Now()
		control := func(query string) func() {
			return func() { p.control(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/?"+query, nil)) }
		}
		reach := func(next time.Duration, want string) {
			t.Helper()
			if err := p.Await(t.Context(), next, 1, 0); err != nil {
				t.Fatal(err)
			}
			expect(t, time.Since(begun), want)
		}
		time.AfterFunc(2*time.Second, func() { p.show(&view.Partition{Session: "syncing"}) })
		time.AfterFunc(10*time.Second, func() { p.show(&view.Partition{Session: "live"}) })
		reach(time.Minute, "11s")
		reach(3*time.Minute, "13s")

		control("paused=true")()
		control("speed=600")()
		time.AfterFunc(20*time.Second, control("paused=false"))
		reach(13*time.Minute, "34s")

		// A step that takes the core long is not made up for by a rush.
		<-time.After(10 * time.Second)
		reach(23*time.Minute, "44s")
		reach(33*time.Minute, "44.9s")

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := p.Await(ctx, 100*time.Hour, 1, 0); !errors.Is(err, context.Canceled) {
			t.Errorf("Await = %v after a cancellation", err)
		}
	})
}
