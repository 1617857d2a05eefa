package partition

import (
	"slices"

	"github.com/allot-scheduler/allot/core/internal/cluster"
	"github.com/allot-scheduler/allot/core/internal/job"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// loggedDecisions is how many of the latest are kept.
const loggedDecisions = 10_000

// journal is what readers are told of the past. Nothing in it bears on a decision.
type journal struct {
	log fifo[logged]
}

type logged struct {
	timeMS   int64
	decision *allotv1.Decision
}

// node is called when a node, or what is on it, has changed or gone.
func (l *journal) node(*cluster.Node) {}

// job is called when a job has changed or is about to go.
func (l *journal) job(*job.Job) {}

// task is called when a task has changed or is about to go. Its job has then changed too.
func (l *journal) task(*job.Task) {}

func (l *journal) decided(nowMS int64, d *allotv1.Decision) {
	if l.log.push(logged{nowMS, d}); l.log.len() > loggedDecisions {
		l.log.pop()
	}
}

// history returns the latest decisions about a job, oldest first.
func (l *journal) history(id string, most int) (records []*allotv1.DecisionRecord) {
	for _, entry := range slices.Backward(l.log.items[l.log.head:]) {
		d := entry.decision
		if d.GetBind().GetJob() == id || d.GetAdmit().GetJob() == id || d.GetWaiting().GetJob() == id || d.GetEvict().GetClaimant() == id ||
			slices.ContainsFunc(d.GetEvict().GetVictims(), func(v *allotv1.Victim) bool { return v.GetJob() == id }) {
			if records = append(records, &allotv1.DecisionRecord{TimeMs: entry.timeMS, Decision: d}); len(records) == most {
				break
			}
		}
	}
	slices.Reverse(records)
	return records
}
