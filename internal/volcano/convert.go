package volcano

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/allot-scheduler/allot/internal/foreign"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

const (
	// maxWeight is as in Volcano's definition of a Queue.
	maxWeight = 65535
	// maxDepth is as deep as the core lets queues nest.
	maxDepth = 16
)

// Settings are what a Queue does not say, because Volcano keeps it in its scheduler's configuration.
type Settings struct {
	// Evictions is whether jobs evict others. If that is not known, evictions are only reported.
	Evictions allotv1.EvictionMode
}

// Result is what became of one Queue.
type Result struct {
	// Name is what PodGroups call it.
	Name string
	// Queue is nil for the root, and if there is an error.
	Queue *allotv1.Queue
	// Wider names the limits that Allot does not enforce, and Notes whatever else differs.
	Wider, Notes []string
	Err          error
}

// Convert returns a result for each queue, parents before their children. A bad queue fails only itself and the queues
// below it. Names must be distinct.
func Convert(queues []Queue, settings Settings) []Result {
	children, names := map[string][]Queue{}, map[string]bool{}
	var results []Result
	queues = slices.SortedFunc(slices.Values(queues), func(a, b Queue) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
	for _, q := range queues {
		names[q.Metadata.Name] = true
		if parent := cmp.Or(q.Spec.Parent, Root); q.Metadata.Name != Root {
			children[parent] = append(children[parent], q)
		} else {
			results = append(results, root(q))
		}
	}
	var descend func(parent, prefix string, failure error)
	descend = func(parent, prefix string, failure error) {
		below := children[parent]
		delete(children, parent)
		for _, q := range below {
			result := Result{Name: q.Metadata.Name, Err: failure}
			path := prefix + foreign.QueueName(result.Name)
			if failure == nil {
				result.Err = result.fill(q, path, settings)
			}
			results = append(results, result)
			if result.Err != nil {
				descend(result.Name, "", fmt.Errorf("spec.parent: the queue %q cannot be used", result.Name))
			} else {
				descend(result.Name, path+".", nil)
			}
		}
	}
	descend(Root, "", nil)
	for _, parent := range slices.Sorted(maps.Keys(children)) {
		if !names[parent] {
			descend(parent, "", fmt.Errorf("spec.parent: there is no queue %q", parent))
		}
	}
	for _, parent := range slices.Sorted(maps.Keys(children)) {
		descend(parent, "", errors.New("spec.parent: its parents form a loop"))
	}
	return results
}

func root(q Queue) Result {
	result := Result{Name: Root}
	if len(q.Spec.Capability) > 0 {
		result.Wider = []string{"capability: the root is limited only by the nodes"}
	}
	return result
}

func (r *Result) fill(q Queue, path string, settings Settings) error {
	if strings.Count(path, ".") >= maxDepth {
		return fmt.Errorf("spec.parent: queues nest deeper than the limit of %d", maxDepth)
	}
	weight := *cmp.Or(q.Spec.Weight, new(int32(1)))
	// Volcano's webhook turns a weight of 0 into 1, as the protocol does.
	if weight < 0 || weight > maxWeight {
		return fmt.Errorf("spec.weight: expected 1 to %d, found %d", maxWeight, weight)
	}
	limit, badLimit := r.amounts("capability", q.Spec.Capability)
	guaranteed, badDeserved := r.amounts("deserved", q.Spec.Deserved)
	reserved, badGuarantee := r.amounts("guarantee.resource", q.Spec.Guarantee.Resource)
	if err := cmp.Or(badLimit, badDeserved, badGuarantee); err != nil {
		return err
	}
	for _, name := range []string{allotv1.CPU, "memory"} {
		if amount, named := limit[name]; named && amount == 0 {
			delete(limit, name)
			r.Notes = append(r.Notes, fmt.Sprintf("capability.%s: 0 is no limit in Volcano, so it is none here", name))
		}
	}
	for name, amount := range reserved {
		guaranteed[name] = max(guaranteed[name], amount)
	}
	maps.DeleteFunc(guaranteed, func(_ string, amount int64) bool { return amount == 0 })
	for _, name := range slices.Sorted(maps.Keys(limit)) {
		if guaranteed[name] > limit[name] {
			return fmt.Errorf("spec.capability.%s: %s is less than the %s that the queue deserves or is guaranteed",
				name, allotv1.FormatAmount(name, limit[name]), allotv1.FormatAmount(name, guaranteed[name]))
		}
	}
	r.Queue = &allotv1.Queue{
		Path: path, Weight: weight, Guaranteed: guaranteed, Max: limit,
		NotReclaimable: q.Spec.Reclaimable != nil && !*q.Spec.Reclaimable,
		Paused:         q.Status.State == "Closed" || q.Status.State == "Closing",
		Evictions:      cmp.Or(settings.Evictions, allotv1.EvictionMode_EVICTION_MODE_REPORT),
	}
	r.listDifferences(q)
	return nil
}

func (r *Result) amounts(field string, resources Resources) (map[string]int64, error) {
	amounts := map[string]int64{}
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		amount, err := foreign.Quota(name, resources[name].text)
		switch {
		case err != nil:
			return nil, fmt.Errorf("spec.%s.%w", field, err)
		case strings.HasPrefix(name, "deviceclass/") || strings.Contains(name, ".deviceclass/"):
			r.Notes = append(r.Notes, fmt.Sprintf("%s.%s: Allot holds pods that claim devices", field, name))
		default:
			amounts[name] = amount
		}
	}
	return amounts, nil
}

func (r *Result) listDifferences(q Queue) {
	note := func(list *[]string, applies bool, text string) {
		if applies {
			*list = append(*list, text)
		}
	}
	spec, annotations := q.Spec, q.Metadata.Annotations
	with, without := spec.Affinity.With, spec.Affinity.Without
	note(&r.Wider, len(spec.Guarantee.Resource) > 0, "guarantee: other queues may use it while it is idle")
	note(&r.Wider, len(with.Required)+len(without.Required) > 0, "affinity: its pods may run in any node group; give them a node affinity")
	note(&r.Wider, annotations["volcano.sh/nodegroup-resource-limits"] != "", "volcano.sh/nodegroup-resource-limits: there are no limits for each node group")
	note(&r.Notes, len(with.Preferred)+len(without.Preferred) > 0, "affinity: it prefers no node group")
	note(&r.Notes, annotations["volcano.sh/hierarchy"] != "", "volcano.sh/hierarchy and its weights: only spec.parent and spec.weight shape the tree")
	note(&r.Notes, spec.Priority != 0, "priority: queues are served by guarantee and weight")
	note(&r.Notes, spec.DequeueStrategy == "fifo", "dequeueStrategy: later jobs pass one that does not fit, until it reserves room")
	note(&r.Notes, len(spec.ExtendClusters) > 0, "extendClusters: jobs stay in this cluster")
	note(&r.Notes, spec.Type != "" && spec.Type != "kube", "type: queues have no types")
}
