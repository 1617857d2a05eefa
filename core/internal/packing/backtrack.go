package packing

import "slices"

// backtracker places one task at a time and tries every placement, up to the
// exchange of equal tasks and of equal bins. It is the only search that asks
// the rules about a whole placement.
type backtracker struct {
	*model
	bins  []openBin
	left  []int  // per kind: tasks to place
	slots []int  // per kind: how many more would fit by size
	trail []Pick // by index in kinds and bins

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

func (m *model) newBacktracker() *backtracker {
	s := &backtracker{model: m, dead: map[uint64]struct{}{}}
	for _, k := range m.kinds {
		s.left = append(s.left, k.Count)
		s.slots = append(s.slots, k.slots)
	}
	for i := range m.groups {
		g := &m.groups[i]
		for _, id := range g.bins {
			s.bins = append(s.bins, openBin{group: g, id: id, free: slices.Clone(g.Free), contents: mix(uint64(i) + 1)})
		}
	}
	m.spend(2 * len(s.bins))
	return s
}

func (m *model) backtrack() ([]Pick, Verdict) {
	s := m.newBacktracker()
	switch {
	case s.extend(0, 0):
		return s.finish(true), Fits
	case m.spend(0):
		return nil, DoesNotFit
	}
	return nil, GaveUp
}

// follow places what the rules allow of a plan, which has a pattern for each
// bin, and searches for a place for the rest. It returns nil if it finds none.
func (m *model) follow(plan []pattern) []Pick {
	s := m.newBacktracker()
	for placed := -1; placed < len(s.trail); {
		placed = len(s.trail)
		for k := range s.kinds {
			for b, p := range plan {
				for p[k] > 0 && s.left[k] > 0 && s.push(k, b) {
					p[k]--
				}
			}
		}
		if !s.spend(len(plan)) {
			break
		}
	}
	limit := m.limit
	defer func() { m.limit = limit }()
	m.limit = min(limit, m.steps+limit/32)
	return s.finish(s.extend(0, 0))
}

// finish takes every task out again, and returns where they were if found.
func (s *backtracker) finish(found bool) (picks []Pick) {
	if found {
		for _, at := range s.trail {
			picks = append(picks, Pick{s.kinds[at.Kind].id, s.bins[at.Bin].id})
		}
	}
	for len(s.trail) > 0 {
		s.pop()
	}
	return picks
}

// extend completes the placement. Unless order matters, kinds go one after
// another and each fills bins in rising order, so it goes on from (k, from).
func (s *backtracker) extend(k, from int) bool {
	if len(s.trail) == s.tasks {
		return true
	}
	if !s.orderMatters {
		for s.left[k] == 0 {
			k, from = k+1, 0
		}
		return s.place(k, from)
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
		if s.orderMatters {
			if _, dead := s.dead[s.stateWith(&s.bins[b], k, 1)]; dead {
				continue
			}
		}
		if s.push(k, b) {
			if s.enoughSlots() && s.extend(k, b) {
				return true
			}
			s.pop()
		}
	}
	return false
}

func (s *backtracker) enoughSlots() bool {
	for k, left := range s.left {
		if s.slots[k] < left {
			return false
		}
	}
	return true
}

// push adds a task of kind k to bin b, if it fits and the rules allow it.
func (s *backtracker) push(k, b int) bool {
	bin := &s.bins[b]
	if s.holds(bin.group, bin.free, k) == 0 || s.rules != nil && !s.admit(k, bin.id) {
		return false
	}
	s.trail = append(s.trail, Pick{k, b})
	s.move(bin, k, 1)
	return true
}

func (s *backtracker) pop() {
	last := s.trail[len(s.trail)-1]
	s.trail = s.trail[:len(s.trail)-1]
	bin := &s.bins[last.Bin]
	if s.rules != nil {
		s.rules.Remove(s.kinds[last.Kind].id, bin.id)
	}
	s.move(bin, last.Kind, -1)
}

func (s *backtracker) move(bin *openBin, k, n int) {
	s.spend(len(s.kinds))
	for j := range s.kinds {
		s.slots[j] -= s.holds(bin.group, bin.free, j)
	}
	s.take(bin.free, k, n)
	for j := range s.kinds {
		s.slots[j] += s.holds(bin.group, bin.free, j)
	}
	s.left[k] -= n
	s.state, bin.contents = s.stateWith(bin, k, n), bin.with(k, n)
}

func (s *backtracker) stateWith(bin *openBin, k, n int) uint64 {
	return s.state - mix(bin.contents) + mix(bin.with(k, n))
}

func (bin *openBin) with(k, n int) uint64 {
	return bin.contents + uint64(n)*mix(^uint64(k))
}
