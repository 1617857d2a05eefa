package evict

import (
	"cmp"
	"iter"
	"slices"

	"github.com/allot-scheduler/allot/core/internal/cluster"
	"github.com/allot-scheduler/allot/core/internal/job"
	"github.com/allot-scheduler/allot/core/internal/queue"
	"github.com/allot-scheduler/allot/core/internal/resource"
)

// settleMS is for how long after it began to wait a claimant lets starts that are under way finish first.
const settleMS = 60_000

// stock is one leaf's running jobs, in roughly the order in which they are taken from. Sorting once serves many plans.
type stock struct {
	jobs []*stocked
	// covered are the jobs that have opted out of reclaim, as far as the leaf's guarantee goes.
	covered map[*job.Job]bool
}

type stocked struct {
	*job.Job
	cost float64
	// tasks are listed when the job is first reached, the cheapest first.
	tasks  []*job.Task
	listed bool
}

func (s *search) stock(leaf *queue.Queue) *stock {
	st := s.stocks[leaf]
	if st != nil {
		return st
	}
	st = &stock{covered: map[*job.Job]bool{}}
	s.stocks[leaf] = st
	line := s.Lines.Of(leaf)
	if line == nil {
		return st
	}
	var optedOut resource.Vector
	for j := range line.Jobs(job.Runs, nil) {
		s.cluster.Steps += 8
		entry := &stocked{Job: j}
		if j.Live > 0 { // the mean of its tasks, or all of them where it has no surplus
			entry.cost = j.Usage.PartOf(s.cluster.Capacity) * float64(max(s.NowMS-j.Tasks[len(j.Tasks)-1].StartedMS, 0)+restartMS)
			if j.Spares(j.Tasks[len(j.Tasks)-1]) {
				entry.cost /= float64(j.Live)
			}
		}
		st.jobs = append(st.jobs, entry)
		if j.Spec.GetAvoidReclaim() {
			if optedOut.Add(j.Usage, 1); leaf.Covers(optedOut) {
				st.covered[j] = true
			} else {
				optedOut.Add(j.Usage, -1)
			}
		}
	}
	last := func(j *stocked) (rank int) {
		if j.Spec.GetAvoidReclaim() {
			rank = 1
		}
		return rank
	}
	slices.Reverse(st.jobs)
	slices.SortStableFunc(st.jobs, func(a, b *stocked) int {
		return cmp.Or(cmp.Compare(last(a), last(b)), cmp.Compare(a.Rank.Priority, b.Rank.Priority), cmp.Compare(a.cost, b.cost))
	})
	return st
}

// victims yields the bundles under a queue that may be taken at the moment, the one to take first first.
func (s *search) victims(under *queue.Queue) iter.Seq[*bundle] {
	return func(yield func(*bundle) bool) {
		offer := func(t *job.Task) bool {
			s.cluster.Steps += 4
			if t.Job == nil && under.Parent != nil || t.Job != nil && !t.Job.Queue.Under(under) {
				return true
			}
			b := s.bundleOf(t)
			return b == nil || !s.permits(b) || yield(b)
		}
		all := func(tasks []*job.Task) bool {
			return !slices.ContainsFunc(tasks, func(t *job.Task) bool { return !offer(t) })
		}
		if !all(s.Leaving.Items) {
			return
		}
		for _, j := range s.Stalled.Items {
			if s.yields(j) && (!all(slices.DeleteFunc(slices.Clone(j.Tasks), func(t *job.Task) bool { return t.Leader })) || !all(j.Tasks)) {
				return
			}
		}
		for leaf := range s.donors(under) {
			if !s.offerStock(leaf, offer) {
				return
			}
			if s.settling(leaf) {
				break
			}
		}
		s.offerStock(s.job.Queue, offer)
	}
}

// settling reports whether a leaf whose turn it is to give is about to have tasks that it could. Taking from the next
// meanwhile would be for good, since an evicted job does not evict back.
func (s *search) settling(leaf *queue.Queue) bool {
	if s.patient || s.NowMS >= s.job.WaitingMS+settleMS {
		return false
	}
	suits := func(n *cluster.Node) bool { return s.cluster.Suits(&s.kinds[0].Ask, n) == cluster.NoMiss }
	soon := slices.ContainsFunc(s.stock(leaf).jobs, func(j *stocked) bool {
		return j.StartedMS == s.NowMS && slices.ContainsFunc(j.Tasks, func(t *job.Task) bool { return t.State == job.Binding && suits(t.Node) })
	})
	if !soon && !leaf.Ledger[resource.Held].IsZero() {
		soon = slices.ContainsFunc(s.Claims.Items, func(c *job.Claim) bool { return !c.Reservation && c.Job.Queue == leaf && suits(c.Nodes[0]) })
	}
	if soon {
		s.reached(s.job.WaitingMS + settleMS)
		s.obstacles.Vetoes |= uint16(VetoProtected)
	}
	return soon
}

// offerStock offers a leaf's tasks by priority, and within one priority surplus tasks before whole jobs.
func (s *search) offerStock(leaf *queue.Queue, offer func(*job.Task) bool) bool {
	st := s.stock(leaf)
	for len(st.jobs) > 0 && st.jobs[0].Live == 0 && s.touched[st.jobs[0].Job] == nil && !s.patient {
		st.jobs = st.jobs[1:]
	}
	var wholes []*job.Task
	flush := func() bool {
		defer func() { wholes = nil }()
		return !slices.ContainsFunc(wholes, func(t *job.Task) bool { return !offer(t) })
	}
	for i, j := range st.jobs {
		if i > 0 && j.Rank.Priority != st.jobs[i-1].Rank.Priority && !flush() {
			return false
		}
		if s.cluster.Steps++; j.Live == 0 || j.Job == s.job {
			continue
		}
		if leaf == s.job.Queue && j.Rank.Priority >= s.job.Rank.Priority && !s.patient {
			s.obstacles.Vetoes |= uint16(VetoPriority)
			continue
		}
		var whole *job.Task
		for _, t := range s.tasksOf(j) {
			switch {
			case !t.Live() || t.Job != j.Job:
			case !j.Spares(t) && j.Live > 1 && !s.patient:
				whole = t
			case !offer(t):
				return false
			}
		}
		if whole != nil {
			wholes = append(wholes, whole)
		}
	}
	return flush()
}

func (s *search) tasksOf(j *stocked) []*job.Task {
	if !j.listed {
		j.listed, j.tasks = true, slices.DeleteFunc(slices.Clone(j.Tasks), func(t *job.Task) bool { return t.State == job.Waiting })
		s.cluster.Steps += 4 * len(j.Tasks)
		slices.SortFunc(j.tasks, func(a, b *job.Task) int { return cmp.Or(cmp.Compare(s.cost(a), s.cost(b)), cmp.Compare(b.ID, a.ID)) })
	}
	for len(j.tasks) > 0 && j.tasks[0].State >= job.Evicting {
		j.tasks = j.tasks[1:]
	}
	return j.tasks
}

// donors yields the other leaves under a queue that might give, from the highest-share child at each level.
func (s *search) donors(under *queue.Queue) iter.Seq[*queue.Queue] {
	return func(yield func(*queue.Queue) bool) {
		if s.job.Queue.Reclaims() || s.patient {
			s.descend(under, yield)
		} else {
			s.obstacles.Vetoes |= uint16(VetoAutomatic)
		}
	}
}

// donor is a queue and its share.
type donor struct {
	*queue.Queue
	share queue.Share
}

func (s *search) descend(q *queue.Queue, yield func(*queue.Queue) bool) bool {
	if q.Leaf() {
		if !q.Policy.Reclaimable && !s.patient {
			s.obstacles.Vetoes |= uint16(VetoUnreclaimable)
			return true
		}
		return q == s.job.Queue || yield(q)
	}
	var mine *queue.Queue
	for at := range s.job.Queue.Up() {
		if at.Parent == q {
			mine = at
		}
	}
	var children []donor
	for _, child := range q.Children {
		if s.cluster.Steps++; child.RunningTasks == 0 && child.Ledger[resource.Held].IsZero() {
			continue
		}
		d := donor{child, s.Books.Queues.Share(child, s.total, nil, 0)}
		if claimant := s.sides[mine]; mine != nil && child != mine && !s.patient && !claimant.guaranteed && claimant.after.Compare(d.share) >= 0 {
			s.obstacles.Vetoes |= uint16(VetoUnfair)
			continue
		}
		children = append(children, d)
	}
	// The first child nearly always has the victim, so the rest are sorted only if it has not.
	order := func(a, b donor) int { return cmp.Or(b.share.Compare(a.share), cmp.Compare(a.Path, b.Path)) }
	if len(children) == 0 {
		return true
	}
	if !s.descend(slices.MinFunc(children, order).Queue, yield) {
		return false
	}
	slices.SortFunc(children, order)
	return !slices.ContainsFunc(children[1:], func(d donor) bool { return !s.descend(d.Queue, yield) })
}
