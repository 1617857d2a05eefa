package packing

// dice is a repeatable stream of numbers that look random (SplitMix64).
type dice uint64

// roll returns a number in [0, n).
func (d *dice) roll(n int) int {
	*d++
	return int(mix(uint64(*d)) >> 32 * uint64(n) >> 32)
}

func shuffle[T any](d *dice, s []T) {
	for i := range s {
		j := d.roll(i + 1)
		s[i], s[j] = s[j], s[i]
	}
}

// mix scatters the bits of x.
func mix(x uint64) uint64 {
	x *= 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
