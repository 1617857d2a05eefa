package partition

import (
	"slices"

	"github.com/allot-scheduler/allot/core/internal/cluster"
	"github.com/allot-scheduler/allot/core/internal/evict"
	"github.com/allot-scheduler/allot/core/internal/job"
	"github.com/allot-scheduler/allot/core/internal/queue"
	"github.com/allot-scheduler/allot/core/internal/resource"
)

const (
	// reservationTries is how many units one pass tries to reserve for.
	reservationTries = 4
	// longestGuess is for how many progress timeouts a reservation waits on the strength of what is usual.
	longestGuess = 24
	// longestPatienceMS bounds how long a reservation lasts with no progress, however often its job has lost one.
	longestPatienceMS = 30 * 24 * 60 * 60_000
)

// chooseReservation gives the reservation to the first blocked unit in fair order that has waited long enough.
func (p *Partition) chooseReservation() {
	for range reservationTries {
		u := p.firstBlocked()
		if u == nil {
			return
		}
		// A reservation that has gathered room gives it up only to work that could take that room anyway.
		if c := p.reservation; c != nil {
			if c.Job == u.Job || !p.before(u.Job, c.Job) || c.ProgressMS != 0 && !p.outranks(u.Job, job.Total(p.members(u))) {
				return
			}
		}
		lane := u.Lane
		if p.reserve(u) {
			p.reservedQuota = lane.Sleeps(job.OnQuota)
			return
		}
		lane.ReserveMS = p.nowMS + max(lane.Line.Queue.Policy.ReservationDelay.Milliseconds(), 10_000)
	}
	p.reclaimWanted = true
}

// firstBlocked returns the unit that has the best right to a reservation, or nil. Units that lack quota take turns with
// those that lack room, or a small queue that is always at its max would have the reservation for ever.
func (p *Partition) firstBlocked() (first *job.Unit) {
	consider := func(u *job.Unit) {
		if first == nil {
			first = u
			return
		}
		quota, firstQuota := u.Lane.Sleeps(job.OnQuota), first.Lane.Sleeps(job.OnQuota)
		if p.reservedQuota && quota != firstQuota && firstQuota || (!p.reservedQuota || quota == firstQuota) && p.before(u.Job, first.Job) {
			first = u
		}
	}
	for _, j := range p.broken.Items {
		for _, g := range j.Groups {
			if lane := g.Unit.Lane; lane != nil && j.Needs(g.Role) && lane.Sleeps(job.OnRoom|job.OnQuota) && p.mayReserve(&g.Unit, 0) {
				consider(&g.Unit)
			}
		}
	}
	for _, line := range p.lines.All.Items {
		delay := line.Queue.Policy.ReservationDelay.Milliseconds()
		for lane := range line.Lanes(job.Turn{}, func(_ resource.Vector, on job.Sleep) bool { return on&(job.OnRoom|job.OnQuota) != 0 }) {
			if p.cluster.Steps += 2; p.mayReserve(lane.First(), delay) {
				consider(lane.First())
				break
			}
		}
	}
	return first
}

func (p *Partition) mayReserve(u *job.Unit, delayMS int64) bool {
	if u.Lane.ReserveMS > p.nowMS {
		return false // and nothing but a change of the cluster would make it worth another try
	}
	return p.reached(max(u.Job.BlockedMS()+delayMS, u.Job.ReserveMS))
}

// before is the fair order between two jobs, with broken gangs first.
func (p *Partition) before(a, b *job.Job) bool {
	switch aBroken, bBroken := p.broken.Has(a), p.broken.Has(b); {
	case aBroken != bBroken:
		return aBroken
	case a.Queue == b.Queue:
		return a.Rank.Compare(&b.Rank) < 0
	}
	return p.books.Queues.Ahead(a.Queue, b.Queue)
}

// reserve makes a unit's the reservation, and reports whether waiting could start it.
func (p *Partition) reserve(u *job.Unit) bool {
	p.planner.Reset()
	plan := p.planner.Reserve(evict.Request{Members: p.members(u), NowMS: p.nowMS, Within: p.pastReservation})
	if plan == nil {
		return false
	}
	if p.reservation != nil {
		p.release(p.reservation)
	}
	if c := p.claim(plan, true); len(c.Awaited) == 0 && !p.redeem(c) {
		p.release(c)
		return false
	}
	return true
}

// noteRun learns from a task that has done its work how long tasks usually take.
func (p *Partition) noteRun(t *job.Task) {
	if p.usualRunMS == 0 {
		p.usualRunMS = p.nowMS - t.StartedMS
	}
	p.usualRunMS += (p.nowMS - t.StartedMS - p.usualRunMS) / 8
}

// timeReservation sets when a reservation is expected to start, and when it lapses for want of progress: not before
// the tasks in its way have had their stated time, or else the usual one. A job that loses a reservation is given twice
// the time with its next, so tasks of any length are outlasted in the end.
func (p *Partition) timeReservation(c *job.Claim) {
	policy := &c.Job.Queue.Policy
	timeoutMS := policy.ProgressTimeout.Milliseconds()
	lapseMS := max(c.MadeMS, c.ProgressMS) + doubled(timeoutMS, int(c.Job.Lapses)+1, longestPatienceMS)
	allKnown, youngestMS := true, int64(0)
	c.StartMS = 0
	for _, t := range c.Awaited {
		end := evict.EndMS(t)
		c.StartMS, allKnown, youngestMS = max(c.StartMS, end), allKnown && end != 0, max(youngestMS, t.StartedMS)
	}
	if allKnown {
		lapseMS = max(lapseMS, c.StartMS+evict.OverdueMS)
	} else {
		lapseMS = max(lapseMS, min(youngestMS+p.usualRunMS, max(c.MadeMS, c.ProgressMS)+longestGuess*timeoutMS)+timeoutMS)
	}
	p.timers.set(c, lapseMS, func() {
		c.Job.Lapses++
		c.Job.ReserveMS = p.nowMS + max(policy.ProgressTimeout, policy.ReservationDelay).Milliseconds()
		p.release(c)
	})
}

// pastReservation runs work as if nothing were reserved.
func (p *Partition) pastReservation(work func()) {
	if p.reservation == nil {
		work()
	} else {
		p.without(p.reservation, work)
	}
}

// mayPass reports whether some members may have reserved room, and any of it is of use to them: it is theirs, they
// backfill by ending before the reservation starts, or they outrank it.
func (p *Partition) mayPass(members []*job.Task) bool {
	c, j := p.reservation, members[0].Job
	if c == nil {
		return false
	}
	total, runMS := job.Total(members), j.Spec.GetRunTimeMs()
	owns := slices.ContainsFunc(members, func(t *job.Task) bool { return t.Claim == c })
	if backfills := runMS > 0 && p.nowMS+runMS <= c.StartMS; !owns && !backfills && !p.outranks(j, total) {
		return false
	}
	if !p.books.Unoccupied().Holds(total) {
		return false
	}
	p.cluster.Steps += len(c.Nodes) / 2
	least := job.Least(members)
	return !j.Queue.Admits(total, j.Promise) || members[0].Relational() || slices.ContainsFunc(c.Nodes, func(n *cluster.Node) bool {
		for i, amount := range least {
			if amount > 0 && amount > unreserved(n, i) {
				return false
			}
		}
		return true
	})
}

// outranks reports whether a job comes before the reservation's by priority, guarantee or share.
func (p *Partition) outranks(j *job.Job, ask resource.Vector) bool {
	if owner := p.reservation.Job; j.Queue == owner.Queue {
		return j.Rank.Priority > owner.Rank.Priority
	}
	return p.outweighs(j.Queue, ask)
}

// outweighs is outranks for a leaf other than the reservation's.
func (p *Partition) outweighs(leaf *queue.Queue, ask resource.Vector) bool {
	tree := p.books.Queues
	mine, theirs := queue.Part(leaf, p.reservation.Job.Queue)
	if mine.Guarantees(ask) && mine.Within(ask) {
		return !theirs.Guarantees(p.reservation.Total) || !theirs.Within(p.reservation.Total)
	}
	return tree.Share(mine, ask, nil, 0).Compare(tree.Share(theirs, ask, nil, 0)) < 0
}
