package partition

import (
	"fmt"

	"github.com/allot-scheduler/allot/core/internal/job"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// rehearsedUnits is how many units before a job's own are played through, to find what it would take to reach it.
const rehearsedUnits = 2000

// remedies returns the changes that together would start a waiting job's next unit.
func (p *Partition) remedies(j *job.Job) (remedies []*allotv1.Remedy) {
	say := func(format string, args ...any) *allotv1.Remedy {
		remedies = append(remedies, &allotv1.Remedy{Message: fmt.Sprintf(format, args...)})
		return remedies[len(remedies)-1]
	}
	for _, b := range p.jobBlockers(j) {
		switch b.GetKind() { //nolint:exhaustive // quota and room are worked out below
		case allotv1.BlockerKind_BLOCKER_KIND_UNKNOWN_QUEUE:
			say("Name a queue that the job may use.")
			return remedies
		case allotv1.BlockerKind_BLOCKER_KIND_QUEUE_PAUSED:
			say("Resume %s.", queueName(b.GetQueue())).Kind = &allotv1.Remedy_ResumeQueue{ResumeQueue: b.GetQueue()}
		case allotv1.BlockerKind_BLOCKER_KIND_GANG_INCOMPLETE:
			say("Create %s, or lower the gang's minimum.", counted(b.GetLimit()-b.GetUsed(), "more member"))
			return remedies
		}
	}
	return remedies
}
