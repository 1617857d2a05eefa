package queue

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func TestSharesCompareAsExactFractions(t *testing.T) {
	share := func(above, capacity, weight int64) (Share, *big.Rat) {
		exact := new(big.Rat).Quo(big.NewRat(above, capacity), big.NewRat(weight, 1))
		return Share{above, capacity, weight, float64(above) / (float64(capacity) * float64(weight))}, exact
	}
	rapid.Check(t, func(t *rapid.T) {
		above, capacity := rapid.Int64Range(1, 1<<50).Draw(t, "above"), rapid.Int64Range(1, 1<<50).Draw(t, "capacity")
		weight, scale := rapid.Int64Range(1, 1000).Draw(t, "weight"), rapid.Int64Range(1, 1000).Draw(t, "scale")
		a, exactA := share(above, capacity, weight)
		// The second differs from the first by less than a float can tell, if at all.
		b, exactB := share(above*scale+rapid.Int64Range(-1, 1).Draw(t, "nudge"), capacity, weight*scale)
		if got, want := a.Compare(b), exactA.Cmp(exactB); got != want || b.Compare(a) != -want {
			t.Fatalf("%v against %v is %d, want %d", a, b, got, want)
		}
	})
}
