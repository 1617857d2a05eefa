package partition

import (
	"slices"

	"github.com/allot-scheduler/allot/core/internal/job"
	"github.com/allot-scheduler/allot/core/internal/ordered"
	"github.com/allot-scheduler/allot/core/internal/queue"
	"github.com/allot-scheduler/allot/core/internal/resource"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// closeLooks is how many of a line's refused jobs a pass weighs with what they could evict. Those behind them are
// admitted only into what is free, which the line's index can tell without a look at each.
const closeLooks = 8

// admissions is what admission keeps beside the books.
type admissions struct {
	// oversize are the jobs that were admitted beyond the room, those that have stalled included.
	oversize ordered.Set[*job.Job]
}

// reviewAdmission lets in a job that nothing could keep out, and ends the admission of one that is done. It reports
// whether the job waits to be judged.
func (p *Partition) reviewAdmission(j *job.Job) (knocks bool) {
	ended := len(j.Tasks) == 0 && (j.Ran || j.Ended || j.Spec.GetSucceeded() > 0)
	if ended && !j.Ended {
		if p.unadmit(j); !j.Emptied {
			p.world++
		}
	}
	j.Ended, j.Ran = ended, !ended && (j.Ran || j.Live > 0)
	switch {
	case j.Admission >= job.InRoom && !declares(j):
		p.unadmit(j)
		p.admit(j, job.Admitted)
	case j.Admission != job.Unadmitted || ended:
	case !declares(j) && (j.Live > 0 || open(j) && !j.Queue.LimitsJobs()):
		p.admit(j, job.Admitted)
	case j.Live > 0 || j.Spec.GetAdmitted() && !j.Resumed && open(j) && !largerThanQueue(j):
		p.urgent.push(func() { p.resume(j) })
	default:
		return open(j) && !largerThanQueue(j)
	}
	return false
}

// declares reports whether a job has a minimum. A soft gang that has given up on starting whole has none.
func declares(j *job.Job) bool { return j.Declared != nil && (!j.Relaxed || !j.Spec.GetSoftGang()) }

func largerThanQueue(j *job.Job) bool {
	for excess := range j.Queue.Excesses(j.Declared, nil) {
		if declares(j) && j.Declared[excess.Resource] > excess.Amount {
			return true
		}
	}
	return false
}

func (p *Partition) admit(j *job.Job, admission job.Admission) {
	p.books.Admit(j, admission, admission != job.Admitted)
	j.Resumed, j.GrewMS, j.Peak, j.Met, j.Answered, j.Lapsed = true, p.nowMS, 0, false, false, false
	if admission != job.Admitted {
		p.oversize.Put(j, admission == job.Oversize)
		p.setStalled(j, false)
		p.sweepAll = true
	}
	p.touch(j)
}

func (p *Partition) unadmit(j *job.Job) {
	p.books.Admit(j, job.Unadmitted, false)
	j.Lapsed, p.sweepAll = false, p.sweepAll || j.Declared != nil
	p.setStalled(j, false)
	p.oversize.Remove(j)
	p.stir()
}

// resume takes up an admission from before a restart, or of a job whose minimum has changed. Its tasks tell when it
// last made progress, so a minimum that had lapsed stays lapsed.
func (p *Partition) resume(j *job.Job) {
	if j.Gone || j.Ended || j.Admission != job.Unadmitted {
		return
	}
	unused := j.Unused()
	switch {
	case !declares(j) || largerThanQueue(j) || !p.books.Queues.Root.Promised.CanAdd(unused):
		p.admit(j, job.Admitted)
		return
	case p.room(j).Holds(unused):
		p.admit(j, job.InRoom)
	default:
		p.admit(j, job.Oversize)
	}
	if j.Live > 0 {
		j.Peak, j.GrewMS = reach(j), 0
		for _, t := range j.Tasks {
			j.GrewMS = max(j.GrewMS, t.StartedMS)
		}
	}
}

// reopen has a line's unadmitted jobs judged again.
func (p *Partition) reopen(line *job.Line) {
	if line.Next(job.Knocks, job.Rank{}) != nil && line.Queue.Full() == nil {
		line.Admitting, line.Refused = job.Rank{}, 0
		p.books.Queues.Order(queue.Admitting).Add(line.Queue)
	}
}

// admitNext judges the next job in fair order, and reports whether there was one.
func (p *Partition) admitNext() bool {
	var j *job.Job
	leaf := p.books.Queues.Order(queue.Admitting).Next(func(leaf *queue.Queue) (resource.Vector, bool) {
		if line := p.lines.Of(leaf); line != nil && leaf.Full() == nil {
			if j = p.nextKnocking(line); j != nil {
				return j.Declared, true
			}
		}
		return nil, false
	})
	if leaf == nil {
		return false
	}
	if admission, _ := p.judge(j); admission != job.Unadmitted {
		p.admit(j, admission)
	} else {
		j.Line.Admitting = j.Rank
		j.Line.Refused++
	}
	return true
}

func (p *Partition) nextKnocking(line *job.Line) *job.Job {
	if line.Refused < closeLooks {
		return line.Next(job.Knocks, line.Admitting)
	}
	room := p.room(nil)
	return line.NextWithin(job.Knocks, line.Admitting, func(need resource.Vector) bool {
		p.cluster.Steps += 4
		return line.Queue.Admits(need, nil) && p.overdueBefore(line, need) == nil && (room.Holds(need) || p.turnIsFree(need))
	})
}

// judge says how far a job may be let in, or what keeps it out.
func (p *Partition) judge(j *job.Job) (admission job.Admission, blockers []*allotv1.Blocker) {
	p.cluster.Steps += 32
	if full := j.Queue.Full(); full != nil {
		blockers = append(blockers, &allotv1.Blocker{
			Kind: allotv1.BlockerKind_BLOCKER_KIND_QUEUE_MAX_JOBS, Queue: full.Path, Limit: int64(full.Spec.MaxJobs), Used: int64(full.AdmittedJobs), Asked: 1,
		})
	}
	var unused resource.Vector
	if declares(j) {
		unused = j.Unused()
	}
	for excess := range j.Queue.Excesses(unused, nil) {
		i := excess.Resource
		if j.Declared[i] > excess.Amount || excess.Used+unused[i]-excess.Amount > p.takeable(j, unused, excess.Queue).At(i) {
			blockers = append(blockers, p.quotaBlocker(excess, unused[i]))
		}
	}
	if first := p.overdueBefore(j.Line, unused); len(blockers) == 0 && first != nil && first != j {
		blockers = append(blockers, &allotv1.Blocker{Kind: allotv1.BlockerKind_BLOCKER_KIND_BEHIND_JOB, Names: []string{first.Name()}})
	}
	switch {
	case len(blockers) > 0:
		return job.Unadmitted, blockers
	case !declares(j):
		return job.Admitted, nil
	case p.fitsRoom(j, unused):
		return job.InRoom, nil
	case p.turnIsFree(unused):
		return job.Oversize, nil
	}
	room := p.room(j)
	i := room.Lacks(unused)
	return job.Unadmitted, []*allotv1.Blocker{{
		Kind: allotv1.BlockerKind_BLOCKER_KIND_AWAITING_TURN, Resource: p.names.Name(i), Limit: max(room.At(i), 0), Asked: unused[i],
		Names: jobNames(p.oversize.Items, (*job.Job).Promising),
	}}
}

// overdueBefore returns the line's first unadmitted job if it has long lacked quota in a resource of need. Smaller jobs
// then stop passing it.
func (p *Partition) overdueBefore(line *job.Line, need resource.Vector) *job.Job {
	first := line.Next(job.Knocks, job.Rank{})
	if first == nil || p.nowMS < first.WaitingMS+line.Queue.Policy.ReservationDelay.Milliseconds() {
		return nil
	}
	for excess := range line.Queue.Excesses(first.Declared, nil) {
		if need.At(excess.Resource) > 0 {
			return first
		}
	}
	return nil
}

// room is the free capacity that is promised to nobody. For a newcomer it also leaves out what an oversize job has long
// waited for and the cluster could give it, or smaller jobs would pass that one for ever.
func (p *Partition) room(asker *job.Job) resource.Vector {
	room := slices.Clone(p.cluster.Free)
	if room.Add(p.books.InRoom, -1); asker != nil && asker.Admission != job.Unadmitted {
		return room
	}
	for _, j := range p.oversize.Items {
		if j.Promising() && p.nowMS >= j.GrewMS+j.Queue.Policy.ReservationDelay.Milliseconds() && p.cluster.Capacity.Holds(j.Declared) {
			room.Add(j.Promise, -1)
		}
	}
	return room
}

func (p *Partition) fitsRoom(j *job.Job, unused resource.Vector) bool {
	room := p.room(j)
	if !room.Holds(unused) {
		room.Add(p.takeable(j, unused, p.books.Queues.Root), 1)
	}
	return room.Holds(unused)
}

// takeable is what a job could evict under a queue, so that admission never keeps out what eviction would let in.
func (p *Partition) takeable(j *job.Job, ask resource.Vector, under *queue.Queue) resource.Vector {
	if !p.mayEvict(j) || p.evictionMode(j.Queue) != allotv1.EvictionMode_EVICTION_MODE_ON {
		return nil
	}
	return p.planner.Takeable(j, ask, under)
}

// turnIsFree reports whether one more job may be admitted beyond the room: one at a time, and two more for each that
// the cluster has grown for, or as many as fit a stated ceiling.
func (p *Partition) turnIsFree(need resource.Vector) bool {
	root := p.books.Queues.Root
	if !root.Promised.CanAdd(need) {
		return false
	}
	turns := 1
	for _, j := range p.oversize.Items {
		if j.Promising() && j.Answered {
			turns++
		} else if j.Promising() {
			turns--
		}
	}
	if turns > 0 || len(p.config.Ceiling) == 0 {
		return turns > 0
	}
	wanted := root.Ledger.Total(resource.Live, resource.Held)
	wanted.Add(root.Promised, 1)
	wanted.Add(p.books.Foreign, 1)
	for i, amount := range need {
		if ceiling, stated := p.config.Ceiling[p.names.Name(i)]; stated && amount > 0 && wanted.At(i)+amount > ceiling {
			return false
		}
	}
	return true
}

// promote keeps room for the oversize jobs that now fit it, which frees their turn. One that has stalled must also
// have tasks that some node would take.
func (p *Partition) promote() {
	jobs := slices.Clone(p.oversize.Items)
	slices.SortStableFunc(jobs, func(a, b *job.Job) int { return compareBy(p.before, a, b) })
	for _, j := range jobs {
		p.cluster.Steps += 16
		usable := j.Promising() || slices.ContainsFunc(j.Groups, func(g *job.Group) bool { return !p.hopeless([]*job.Task{g.First()}) })
		if unused := j.Unused(); usable && (j.Promising() || j.Queue.Admits(unused, nil)) && p.fitsRoom(j, unused) {
			p.admit(j, job.InRoom)
		}
	}
}

func compareBy[T comparable](before func(a, b T) bool, a, b T) int {
	switch {
	case a == b:
		return 0
	case before(a, b):
		return -1
	}
	return 1
}
