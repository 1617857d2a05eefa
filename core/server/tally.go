package server

import (
	"strings"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// tally counts a session's facts and decisions, outside the lock.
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

func (t tally) decisions(nowMS int64, decisions []*allotv1.Decision) {
	for _, decision := range decisions {
		switch decision := decision.Kind.(type) {
		case *allotv1.Decision_Bind:
			t.metrics.binds.Inc()
			t.metrics.placed.Add(float64(len(decision.Bind.Assignments)))
			if created := t.created[decision.Bind.Job]; created > 0 {
				t.created[decision.Bind.Job] = hasStarted
				t.metrics.jobWait.Observe(float64(max(0, nowMS-created)) / 1000)
			}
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
	}
}
