package workload

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/allot-scheduler/allot/internal/foreign"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// NamespaceQueue returns the default queue that a namespace's YuniKorn annotations give it, or nil if it has none.
// With an error it returns all that could be read.
func NamespaceQueue(namespace *corev1.Namespace) (*allotv1.Queue, error) {
	queue := &allotv1.Queue{Path: namespace.Name, Namespaces: []string{namespace.Name}, NamespaceDefault: true}
	var faults []error
	stated := false
	read := func(key string, parse func(text string) error) {
		if text := strings.TrimSpace(namespace.Annotations[yunikorn+key]); text != "" {
			stated = true
			if err := parse(text); err != nil {
				faults = append(faults, fmt.Errorf("annotation %s of the namespace %s: %w", yunikorn+key, namespace.Name, err))
			}
		}
	}
	amounts := func(into *map[string]int64) func(string) error {
		return func(text string) (err error) {
			*into, err = parseObject(text, `{"cpu":"64","memory":"100G"}`, parseQuota)
			return err
		}
	}
	for _, name := range []string{"cpu", "memory"} {
		read("namespace.max."+name, func(text string) error {
			amount, err := parseQuota(name, text)
			if queue.Max == nil {
				queue.Max = map[string]int64{}
			}
			queue.Max[name] = amount
			return err
		})
	}
	read("namespace.quota", amounts(&queue.Max))
	read("namespace.guaranteed", amounts(&queue.Guaranteed))
	read("namespace.maxApps", func(text string) (err error) {
		queue.MaxJobs, err = parseCount(text)
		return err
	})
	read("parentqueue", func(text string) error {
		if parent := yunikornPath(text); parent != "root" {
			queue.Path = parent + "." + queue.Path
		}
		return nil
	})
	if !stated {
		return nil, nil
	}
	return queue, cmp.Or(faults...)
}

func parseQuota(name, text string) (int64, error) {
	if err := checkResource(name); err != nil {
		return 0, err
	}
	return foreign.Quota(name, text)
}
