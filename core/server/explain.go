package server

import (
	"context"
	"time"

	"github.com/allot-scheduler/allot/core/internal/partition"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// remedyTimeout is how long a story waits for its remedies, which are rehearsed on copies of the partition.
const remedyTimeout = 5 * time.Second

func (q queries) Explain(call context.Context, r *allotv1.ExplainRequest) (*allotv1.ExplainResponse, error) {
	story, err := ask(q, r, (*partition.Partition).Explain)
	if err != nil || story.PlaceInQueue == 0 || len(story.Remedies) > 0 {
		return story, err
	}
	g, err := q.guardOf(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(call, remedyTimeout)
	defer cancel()
	err = q.withCopy(ctx, g, func(c *partition.Copy) error {
		story.Remedies = c.Remedies(ctx, story.Job.Job.Id)
		return nil
	})
	if len(story.Remedies) == 0 && (err != nil || ctx.Err() != nil) {
		story.Remedies = []*allotv1.Remedy{{Message: "None was worked out in " + remedyTimeout.String() + ". A what-if can try one."}}
	}
	return story, nil
}
