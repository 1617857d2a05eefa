package packing

import "slices"

// backtracker places one task at a time and tries every placement, up to the
// exchange of equal tasks and of equal bins. It is the only search that asks
// the rules about a whole placement.
type backtracker struct {
	*model
	bins  []openBin
	left  []int // per kind: tasks to place
	slots []int // per kind: how many more would fit by size
	picks []Pick

	// When order matters many paths lead to one placement. state names the
	// placement, and is the same if equal bins trade their contents.
	state uint64
	dead  map[uint64]struct{}
}

type openBin struct {
	*group
	id       int
	free     []int64
	contents uint64 // a hash of the group and of the tasks in the bin
}

func (m *model) backtrack() ([]Pick, Verdict) {
	s := &backtracker{model: m, dead: map[uint64]struct{}{}}
	for _, k := range m.kinds {
		s.left = append(s.left, k.Count)
		s.slots = append(s.slots, k.slots)
	}
	for i := range m.groups {
		g := &m.groups[i]
		for _, id := range g.bins {
			s.bins = append(s.bins, openBin{group: g, id: id, free: slices.Clone(g.Free), contents: mix(uint64(i))})
		}
	}
	switch {
	case s.extend(0, 0):
		return s.picks, Fits
	case m.spend(0):
		return nil, DoesNotFit
	}
	return nil, GaveUp
}

// extend completes the placement. Unless order matters, kinds go one after
// another and each fills bins in rising order, so it goes on from (k, from).
func (s *backtracker) extend(k, from int) bool {
	if len(s.picks) == s.tasks {
		return true
	}
	if !s.orderMatters {
		if s.left[k] == 0 {
			k, from = k+1, 0
		}
		return s.place(k, from)
	}
	if _, dead := s.dead[s.state]; dead {
		return false
	}
	for k, left := range s.left {
		if left > 0 && s.place(k, 0) {
			return true
		}
	}
	s.dead[s.state] = struct{}{}
	return false
}

// place tries one task of kind k on each bin in turn.
func (s *backtracker) place(k, from int) bool {
	for b := from; b < len(s.bins) && s.spend(1); b++ {
		if b > 0 && s.bins[b].contents == s.bins[b-1].contents {
			continue
		}
		if s.try(k, b) {
			return true
		}
	}
	return false
}

func (s *backtracker) try(k, b int) bool {
	bin := &s.bins[b]
	pick := Pick{s.kinds[k].id, bin.id}
	if s.holds(bin.group, bin.free, k) == 0 || s.rules != nil && !s.rules.Allows(pick.Kind, pick.Bin) {
		return false
	}
	found := false
	if s.move(bin, k, 1) {
		if s.rules != nil {
			s.rules.Add(pick.Kind, pick.Bin)
			defer s.rules.Remove(pick.Kind, pick.Bin)
		}
		s.picks = append(s.picks, pick)
		if found = s.extend(k, b); !found {
			s.picks = s.picks[:len(s.picks)-1]
		}
	}
	s.move(bin, k, -1)
	return found
}

// move adds n tasks of kind k to a bin, and says whether every kind still has
// the slots it needs.
func (s *backtracker) move(bin *openBin, k, n int) bool {
	s.spend(len(s.kinds))
	for j := range s.kinds {
		s.slots[j] -= s.holds(bin.group, bin.free, j)
	}
	s.take(bin.free, k, n)
	s.left[k] -= n
	s.state -= mix(bin.contents)
	bin.contents += uint64(n) * mix(^uint64(k))
	s.state += mix(bin.contents)
	enough := true
	for j := range s.kinds {
		s.slots[j] += s.holds(bin.group, bin.free, j)
		enough = enough && s.slots[j] >= s.left[j]
	}
	return enough
}
