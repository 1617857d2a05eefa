package journal

import (
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"
)

type object struct {
	key     string
	version uint64
	stamp   uint64
}

func TestReadersAtAnyPaceEndWithTheTruth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type reader struct {
			cursor Cursor
			copy   map[string]uint64
		}
		var (
			changes        Changes[object]
			now            = uint64(1)
			objects, truth = map[string]*object{}, map[string]uint64{}
			readers        [3]*reader
			keys           = rapid.SampledFrom([]string{"a", "b", "c", "d", "e"})
		)
		t.Repeat(map[string]func(*rapid.T){
			"touch": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				if objects[key] == nil {
					objects[key] = &object{key: key}
				}
				now++
				objects[key].version, truth[key] = now, now
				changes.Touch(now, objects[key], &objects[key].stamp)
			},
			"remove": func(t *rapid.T) {
				if o := objects[keys.Draw(t, "key")]; o != nil {
					now++
					changes.Remove(now, o.key, &o.stamp)
					delete(objects, o.key)
					delete(truth, o.key)
				}
			},
			"read": func(t *rapid.T) {
				i, budget := rapid.IntRange(0, len(readers)-1).Draw(t, "reader"), rapid.IntRange(0, 4).Draw(t, "budget")
				if readers[i] == nil {
					readers[i] = &reader{Snapshot(now), map[string]uint64{}}
				}
				r := readers[i]
				if !changes.Read(now, &r.cursor, &budget, func(key string) { delete(r.copy, key) }, func(o *object) { r.copy[o.key] = o.version }) {
					return
				}
				if !maps.Equal(r.copy, truth) {
					t.Fatalf("read %v, want %v", r.copy, truth)
				}
				if rapid.Bool().Draw(t, "resume") {
					r.cursor = Resume(now)
				}
			},
		})
	})
}

func TestOnlySoManyRemovalsAreRemembered(t *testing.T) {
	var changes Changes[object]
	now, cursor := uint64(1), Snapshot(1)
	changes.Read(now, &cursor, new(int), nil, nil)
	for i := range MinGone + 1 {
		if !changes.Covers(cursor) {
			t.Fatalf("the reader is lost after %d removals", i)
		}
		o := &object{key: fmt.Sprint(i)}
		changes.Touch(now+1, o, &o.stamp)
		changes.Remove(now+2, o.key, &o.stamp)
		now += 2
	}
	if changes.Covers(cursor) || !changes.Covers(Snapshot(now)) || len(changes.gone.values) != MinGone || len(changes.live.objects) != 0 {
		t.Errorf("%d removals and %d objects are kept", len(changes.gone.values), len(changes.live.objects))
	}
}
