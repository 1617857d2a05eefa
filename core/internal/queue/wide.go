package queue

import (
	"math/bits"
	"slices"
)

// wide is a 192-bit number, the most significant word first.
type wide [3]uint64

// product multiplies three numbers that are not negative.
func product(a, b, c int64) wide {
	high, low := bits.Mul64(uint64(a), uint64(b))
	lowCarry, word0 := bits.Mul64(low, uint64(c))
	word2, word1 := bits.Mul64(high, uint64(c))
	word1, carry := bits.Add64(word1, lowCarry, 0)
	return wide{word2 + carry, word1, word0}
}

func (w wide) compare(other wide) int { return slices.Compare(w[:], other[:]) }
