package ordered

// Mix scatters a number over all 64 bits, the same way in every run. It is SplitMix64's finaliser.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Hash is a running digest that is the same in every run, unlike hash/maphash.
type Hash uint64

// Int adds a number.
func (h Hash) Int(x int64) Hash { return Hash(Mix(uint64(h)*31 + Mix(uint64(x)) + 1)) }

// Text adds a string.
func (h Hash) Text(s string) Hash {
	for i := range len(s) {
		h = (h ^ Hash(s[i])) * 0x100000001b3
	}
	return h.Int(int64(len(s)))
}
