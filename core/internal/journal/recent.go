package journal

import "iter"

// Recent keeps the latest values of a series, up to a total weight.
type Recent[T any] struct {
	revisions []uint64
	values    []weighed[T]
	weight    int
	dropped   uint64
}

type weighed[T any] struct {
	value  T
	weight int
}

// Add appends a value, with a revision above all the others, and drops the oldest until the rest are within limit. The
// newest always stays.
func (r *Recent[T]) Add(revision uint64, value T, weight, limit int) {
	r.revisions, r.values = append(r.revisions, revision), append(r.values, weighed[T]{value, weight})
	for r.weight += weight; r.weight > limit && len(r.values) > 1; {
		r.dropped, r.weight = r.revisions[0], r.weight-r.values[0].weight
		r.values[0] = weighed[T]{}
		r.revisions, r.values = r.revisions[1:], r.values[1:]
	}
}

// Covers reports whether every value after a revision is still kept.
func (r *Recent[T]) Covers(revision uint64) bool { return revision >= r.dropped }

// After yields the values after a revision, the oldest first.
func (r *Recent[T]) After(revision uint64) iter.Seq2[uint64, T] {
	return func(yield func(uint64, T) bool) {
		for i := firstAfter(r.revisions, revision); i < len(r.values) && yield(r.revisions[i], r.values[i].value); {
			i++
		}
	}
}

// UpTo yields the values up to a revision, the newest first.
func (r *Recent[T]) UpTo(revision uint64) iter.Seq2[uint64, T] {
	return func(yield func(uint64, T) bool) {
		for i := firstAfter(r.revisions, revision) - 1; i >= 0 && yield(r.revisions[i], r.values[i].value); {
			i--
		}
	}
}
