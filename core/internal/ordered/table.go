package ordered

import "hash/maphash"

// Named is what a Table holds.
type Named interface {
	comparable
	Key() string
}

// Table finds items by their keys. A map of strings reads every key again as it grows, each a cache miss, and with
// millions of tasks that was a third of a snapshot. This keeps their hashes. It has no order.
type Table[T Named] struct {
	byHash map[uint64]T
	// clashed has the items whose hash another had first.
	clashed map[string]T
}

// seed has no bearing on any result.
var seed = maphash.MakeSeed()

// Len is the number of items.
func (t *Table[T]) Len() int { return len(t.byHash) + len(t.clashed) }

// Get returns the item with a key, or the zero value.
func (t *Table[T]) Get(key string) T {
	if item, ok := t.byHash[hashOf(key)]; ok && item.Key() == key {
		return item
	}
	return t.clashed[key]
}

// Add puts in an item whose key no other has.
func (t *Table[T]) Add(item T) {
	if t.byHash == nil {
		t.byHash, t.clashed = map[uint64]T{}, map[string]T{}
	}
	hash := hashOf(item.Key())
	if _, taken := t.byHash[hash]; taken {
		t.clashed[item.Key()] = item
	} else {
		t.byHash[hash] = item
	}
}

// Remove takes an item out.
func (t *Table[T]) Remove(item T) {
	if hash := hashOf(item.Key()); t.byHash[hash] == item {
		delete(t.byHash, hash)
	} else {
		delete(t.clashed, item.Key())
	}
}

func hashOf(key string) uint64 { return maphash.String(seed, key) }
