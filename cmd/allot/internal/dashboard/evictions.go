package dashboard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/allot-scheduler/allot/cmd/allot/internal/dashboard/view"
	"github.com/allot-scheduler/allot/cmd/allot/internal/render"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// keptEvictions is how many plans a mirror remembers.
const keptEvictions = 1000

func (m *mirror) applyEvictions(moment *allotv1.WatchResponse) {
	for _, record := range moment.Decisions {
		m.evictions = append(m.evictions, eviction(record))
	}
	m.evictions = slices.Delete(m.evictions, 0, max(len(m.evictions)-keptEvictions, 0))
}

// eviction gathers a plan's victims by job, the job that loses most first.
func eviction(record *allotv1.DecisionRecord) view.Eviction {
	plan := record.GetDecision().GetEvict()
	e := view.Eviction{
		ID: fmt.Sprint(record.TimeMs, "-", record.GetDecision().GetId()), TimeMS: record.TimeMs, ReportOnly: plan.GetReportOnly(),
		Claimant: view.Party{
			ID: plan.GetClaimant(), Name: cmp.Or(record.JobName, plan.GetClaimant()),
			Queue: view.Tag{Path: plan.GetClaimantQueue()}, Tasks: len(plan.GetVictims()),
		},
	}
	places := map[string]int{}
	for i, victim := range plan.GetVictims() {
		if _, seen := places[victim.Job]; !seen {
			party := view.Party{ID: victim.Job, Name: victim.Job, Queue: view.Tag{Path: victim.Queue}, Message: victim.Message}
			if i < len(record.VictimJobNames) {
				party.Name = record.VictimJobNames[i]
			}
			places[victim.Job], e.Victims = len(e.Victims), append(e.Victims, party)
		}
		e.Victims[places[victim.Job]].Tasks++
		if cause := render.Word(victim.Cause); !slices.Contains(e.Causes, cause) {
			e.Causes = append(e.Causes, cause)
		}
	}
	slices.SortStableFunc(e.Victims, func(a, b view.Party) int { return b.Tasks - a.Tasks })
	return e
}

// showEvictions lists those in which the queue at path gained or lost.
func (m *mirror) showEvictions(path string) (shown view.Evictions) {
	involved := func(p view.Party) bool { return within(p.Queue.Path, path) }
	for _, e := range slices.Backward(m.evictions) {
		if !involved(e.Claimant) && !slices.ContainsFunc(e.Victims, involved) {
			continue
		}
		if shown.Total++; !e.ReportOnly {
			shown.Tasks += e.Claimant.Tasks
		}
		if len(shown.Plans) < listed {
			e.Claimant.Queue = m.tree.tag(e.Claimant.Queue.Path)
			e.Victims = slices.Clone(e.Victims[:min(len(e.Victims), listed)])
			for i, victim := range e.Victims {
				e.Victims[i].Queue = m.tree.tag(victim.Queue.Path)
			}
			shown.Plans = append(shown.Plans, e)
		}
	}
	return shown
}
