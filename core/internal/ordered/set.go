package ordered

// Set is a set that can be walked as a slice. The order depends only on the calls made, unlike a map's.
type Set[T comparable] struct {
	// Items must not be changed by the caller. Remove moves the last item into the gap.
	Items []T
	at    map[T]int
}

// Has reports whether the item is in the set.
func (s *Set[T]) Has(item T) bool {
	_, ok := s.at[item]
	return ok
}

// Add puts the item in, if it is not.
func (s *Set[T]) Add(item T) {
	if s.Has(item) {
		return
	}
	if s.at == nil {
		s.at = map[T]int{}
	}
	s.at[item] = len(s.Items)
	s.Items = append(s.Items, item)
}

// Remove takes the item out, if it is in.
func (s *Set[T]) Remove(item T) {
	at, ok := s.at[item]
	if !ok {
		return
	}
	var none T
	end := len(s.Items) - 1
	s.Items[at], s.at[s.Items[end]] = s.Items[end], at
	s.Items[end], s.Items = none, s.Items[:end]
	delete(s.at, item)
}

// Put adds the item or removes it.
func (s *Set[T]) Put(item T, in bool) {
	if in {
		s.Add(item)
	} else {
		s.Remove(item)
	}
}
