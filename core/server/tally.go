package server

import (
	"strings"

	"github.com/allot-scheduler/allot/core/internal/partition"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// tally counts a session's facts and decisions, outside the lock but for starts.
type tally struct {
	metrics *partitionMetrics
	// created is when each job was, or hasStarted.
	created map[string]int64
}

const hasStarted = -1

func newTally(m *partitionMetrics) tally { return tally{metrics: m, created: map[string]int64{}} }

func (t tally) facts(b batch) {
	t.metrics.facts.Add(float64(len(b.Facts.Facts)))
	t.metrics.rejections.Add(float64(len(b.rejections)))
	for _, fact := range b.Facts.Facts {
		switch fact := fact.GetKind().(type) {
		case *allotv1.Fact_Job:
			if t.created[fact.Job.Id] != hasStarted {
				t.created[fact.Job.Id] = fact.Job.CreatedMs
			}
		case *allotv1.Fact_JobGone:
			delete(t.created, fact.JobGone)
		case *allotv1.Fact_Task:
			// A job that a snapshot shows running did its waiting in an earlier session.
			if fact.Task.Node != "" && t.created[fact.Task.Job] > 0 {
				t.created[fact.Task.Job] = hasStarted
			}
		case *allotv1.Fact_Refusal:
			t.metrics.refusals.Inc()
		}
	}
}

// starts needs the lock, since only the partition knows a job's queue.
func (t tally) starts(p *partition.Partition, nowMS int64, decisions []*allotv1.Decision) {
	for _, decision := range decisions {
		if id := decision.GetBind().GetJob(); t.created[id] > 0 {
			t.metrics.ofQueue(p.QueueOf(id)).wait.Observe(float64(max(0, nowMS-t.created[id])) / 1000)
			t.created[id] = hasStarted
		}
	}
}

func (t tally) decisions(decisions []*allotv1.Decision) {
	for _, decision := range decisions {
		switch decision := decision.Kind.(type) {
		case *allotv1.Decision_Bind:
			t.metrics.binds.Inc()
			t.metrics.placed.Add(float64(len(decision.Bind.Assignments)))
		case *allotv1.Decision_Evict:
			t.evict(decision.Evict)
		case *allotv1.Decision_Admit:
			t.metrics.admits.Inc()
		case *allotv1.Decision_Waiting:
			t.metrics.waitings.Inc()
		}
	}
}

func (t tally) evict(plan *allotv1.Evict) {
	t.metrics.evicts.Inc()
	mode := "on"
	if plan.ReportOnly {
		mode = "report"
	}
	for _, victim := range plan.Victims {
		cause := strings.ToLower(strings.TrimPrefix(victim.Cause.String(), "EVICTION_CAUSE_"))
		t.metrics.evictions.WithLabelValues(cause, mode).Inc()
		if !plan.ReportOnly {
			t.metrics.ofQueue(victim.Queue).lost.Inc()
			if plan.Claimant != "" {
				t.metrics.ofQueue(plan.ClaimantQueue).took.Inc()
			}
		}
	}
}
