package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// pageSize keeps each hold of the partition's lock short.
const pageSize = 1000

func (r *reader) listNodes(ctx context.Context, labels map[string]string) (*allotv1.ListNodesResponse, error) {
	return allPages(r, func(token string) (*allotv1.ListNodesResponse, error) {
		return r.client.ListNodes(ctx, &allotv1.ListNodesRequest{Partition: r.partition, PageSize: pageSize, PageToken: token, Labels: labels})
	})
}

// listJobs fails unless each of the request's names is found.
func (r *reader) listJobs(ctx context.Context, request *allotv1.ListJobsRequest) (*allotv1.ListJobsResponse, error) {
	reply, err := allPages(r, func(token string) (*allotv1.ListJobsResponse, error) {
		request.Partition, request.PageSize, request.PageToken = r.partition, pageSize, token
		return r.client.ListJobs(ctx, request)
	})
	if err != nil {
		return nil, err
	}
	reply.NextPageToken = ""
	slices.SortFunc(reply.Jobs, func(a, b *allotv1.JobStatus) int { return strings.Compare(a.GetJob().GetId(), b.GetJob().GetId()) })
	reply.Jobs, err = named("job", reply.Jobs, request.Names, isJob)
	return reply, err
}

// jobID returns the id of the one job with a name, or nothing for no name.
func (r *reader) jobID(ctx context.Context, namespace, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	reply, err := r.listJobs(ctx, &allotv1.ListJobsRequest{Namespace: namespace, Names: []string{name}})
	if err != nil {
		return "", err
	}
	if jobs := reply.Jobs; len(jobs) > 1 {
		return "", fmt.Errorf("%d jobs are called %q; give the namespace or the id of one, such as %q or %q",
			len(jobs), name, allotv1.FullName(jobs[0].Job), jobs[0].Job.GetId())
	}
	return reply.Jobs[0].Job.GetId(), nil
}

// allPages joins the pages of a list in the chosen partition. Its revision is the last page's.
func allPages[Page interface {
	proto.Message
	GetNextPageToken() string
}](r *reader, list func(token string) (Page, error)) (all Page, err error) {
	if err := r.choose(); err != nil {
		return all, err
	}
	all, err = list("")
	for page := all; err == nil && page.GetNextPageToken() != ""; {
		if page, err = list(page.GetNextPageToken()); err == nil {
			proto.Merge(all, page)
		}
	}
	return all, err
}
