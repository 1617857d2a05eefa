package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

const (
	maxMembers    = 100_000
	maxEntries    = 128
	maxAnnotation = 32 << 10
)

// Terms are what a pod states of its job. Texts are as they were written, and empty where nothing is said. They are
// parsed once for all the pods that say the same.
type Terms struct {
	Queue             string
	MinMembers        string
	MinPerRole        string
	MinResources      string
	TopologyRequired  string
	TopologyPreferred string
	Reclaim           string
	Leader            string
	// These are said in other schedulers' words, and count where Allot's own say nothing.
	VolcanoQueue, YuniKornQueue string
	TaskGroups, GangPolicy      string
	// Fault says what was found wrong before parsing.
	Fault string

	RunTimeMs   int64
	Priority    int32
	NeverEvicts bool
	// Clings is another scheduler's opt-out of eviction. That is a pod's own, so it takes all to opt a job out.
	Clings bool
}

// annotation returns the field that holds the annotation with this key, or nil.
func (t *Terms) annotation(key string) *string {
	switch key {
	case minMembersKey:
		return &t.MinMembers
	case minPerRoleKey:
		return &t.MinPerRole
	case minResourcesKey:
		return &t.MinResources
	case topologyRequiredKey:
		return &t.TopologyRequired
	case topologyPreferredKey:
		return &t.TopologyPreferred
	case reclaimKey:
		return &t.Reclaim
	case leaderKey:
		return &t.Leader
	}
	return nil
}

// merge adds the terms of younger pods. They decide only what the older ones leave unsaid.
func (t *Terms) merge(younger Terms) {
	t.Queue = cmp.Or(t.Queue, younger.Queue)
	t.VolcanoQueue, t.YuniKornQueue = cmp.Or(t.VolcanoQueue, younger.VolcanoQueue), cmp.Or(t.YuniKornQueue, younger.YuniKornQueue)
	t.TaskGroups, t.GangPolicy = cmp.Or(t.TaskGroups, younger.TaskGroups), cmp.Or(t.GangPolicy, younger.GangPolicy)
	t.Clings = t.Clings && younger.Clings
	for _, a := range annotations {
		*t.annotation(a.key) = cmp.Or(*t.annotation(a.key), *younger.annotation(a.key))
	}
	t.Priority = max(t.Priority, younger.Priority)
	t.NeverEvicts = t.NeverEvicts || younger.NeverEvicts
	if t.RunTimeMs == 0 || younger.RunTimeMs == 0 {
		t.RunTimeMs = 0
	} else {
		t.RunTimeMs = max(t.RunTimeMs, younger.RunTimeMs)
	}
}

// annotations say how each text goes into a job. With an error, they leave the job as it was.
var annotations = []struct {
	key   string
	parse func(job *allotv1.Job, text string) error
}{
	{minMembersKey, func(job *allotv1.Job, text string) (err error) {
		job.MinMembers, err = parseCount(text)
		return err
	}},
	{minPerRoleKey, func(job *allotv1.Job, text string) error {
		counts, err := parseObject(text, `{"worker":4}`, parseRole)
		for _, role := range slices.Sorted(maps.Keys(counts)) {
			job.Roles = append(job.Roles, &allotv1.Role{Name: role, MinMembers: counts[role]})
		}
		return err
	}},
	{minResourcesKey, func(job *allotv1.Job, text string) (err error) {
		job.MinResources, err = parseObject(text, `{"cpu":"8","memory":"64Gi"}`, parseResource)
		return err
	}},
	{topologyRequiredKey, func(job *allotv1.Job, text string) (err error) {
		job.TopologyRequired, err = parseLabelKey(text)
		return err
	}},
	{topologyPreferredKey, func(job *allotv1.Job, text string) (err error) {
		job.TopologyPreferred, err = parseLabelKey(text)
		return err
	}},
	{reclaimKey, func(job *allotv1.Job, text string) error {
		reclaim, err := parseBool(text)
		job.AvoidReclaim = !reclaim && err == nil
		return err
	}},
	{leaderKey, func(_ *allotv1.Job, text string) error {
		_, err := parseBool(text)
		return err
	}},
}

// parse returns a valid job with all that could be read, so that running pods are charged whatever else is wrong,
// and the first fault.
func (t *Terms) parse() (job *allotv1.Job, fault string) {
	job = &allotv1.Job{Priority: t.Priority, NeverEvicts: t.NeverEvicts, AvoidReclaim: t.Clings, RunTimeMs: t.RunTimeMs}
	fault = t.Fault
	for _, a := range annotations {
		switch text := *t.annotation(a.key); {
		case text == "":
		case len(text) > maxAnnotation:
			fault = cmp.Or(fault, fmt.Sprintf("annotation %s is longer than %d bytes", a.key, maxAnnotation))
		default:
			if err := a.parse(job, text); err != nil {
				fault = cmp.Or(fault, fmt.Sprintf("annotation %s: %.300s", a.key, err))
			}
		}
	}
	return job, fault
}

func parseCount(text string) (int32, error) {
	count, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil || count < 0 || count > maxMembers {
		return 0, fmt.Errorf("%.40q is not a whole number from 0 to %d", text, maxMembers)
	}
	return int32(count), nil
}

func parseBool(text string) (bool, error) {
	if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		return strings.EqualFold(text, "true"), nil
	}
	return false, fmt.Errorf(`%.40q is neither "true" nor "false"`, text)
}

func parseLabelKey(text string) (string, error) {
	if len(content.IsLabelKey(text)) > 0 {
		return "", fmt.Errorf("%.80q is not the key of a node label, such as %s", text, corev1.LabelTopologyZone)
	}
	return text, nil
}

func parseRole(role, text string) (int32, error) {
	if role == "" || len(content.IsLabelValue(role)) > 0 {
		return 0, fmt.Errorf("%.80q cannot be a value of the label %s", role, roleLabel)
	}
	return parseCount(text)
}

func checkResource(name string) error {
	builtIn := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}
	known := strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) ||
		slices.Contains(builtIn, corev1.ResourceName(name))
	if !known || len(content.IsLabelKey(name)) > 0 {
		return fmt.Errorf("%.80q is not a resource, such as cpu, memory or nvidia.com/gpu", name)
	}
	return nil
}

func parseResource(name, text string) (int64, error) {
	if err := checkResource(name); err != nil {
		return 0, err
	}
	return allotv1.ParseAmount(name, text)
}

// parseObject reads a flat JSON object whose values are strings or numbers. It goes token by token, because
// json.Unmarshal lets a repeated key win in silence.
func parseObject[T any](text, example string, parse func(key, value string) (T, error)) (map[string]T, error) {
	malformed := fmt.Errorf("%.80q is not a JSON object such as %s", text, example)
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil, malformed
	}
	object := map[string]T{}
	for decoder.More() {
		token, _ := decoder.Token()
		key, isKey := token.(string)
		token, _ = decoder.Token()
		if number, isNumber := token.(json.Number); isNumber {
			token = number.String()
		}
		value, isValue := token.(string)
		if !isKey || !isValue {
			return nil, malformed
		}
		if _, repeated := object[key]; repeated {
			return nil, fmt.Errorf("%q is given twice", key)
		}
		if len(object) == maxEntries {
			return nil, fmt.Errorf("it has more than %d entries", maxEntries)
		}
		var err error
		if object[key], err = parse(key, value); err != nil {
			return nil, err
		}
	}
	closing, _ := decoder.Token()
	if _, err := decoder.Token(); closing != json.Delim('}') || !errors.Is(err, io.EOF) {
		return nil, malformed
	}
	return object, nil
}
