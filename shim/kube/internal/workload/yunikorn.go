package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"buf.build/go/protovalidate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/allot-scheduler/allot/internal/foreign"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
	"github.com/allot-scheduler/allot/shim/kube/internal/translate"
)

const (
	// YuniKornScheduler is the name that YuniKorn answers to.
	YuniKornScheduler = "yunikorn"

	yunikorn         = "yunikorn.apache.org/"
	taskGroupsKey    = yunikorn + "task-groups"
	gangPolicyKey    = yunikorn + "schedulingPolicyParameters"
	defaultTimeoutMs = 900_000
)

// yunikornApplication returns the id that a pod gives itself for YuniKorn.
func yunikornApplication(pod *corev1.Pod) string {
	return cmp.Or(pod.Labels[yunikorn+"app-id"], pod.Annotations[yunikorn+"app-id"], pod.Labels["applicationId"])
}

// application returns the pod's YuniKorn or Spark application, if it is in one.
func application(pod *corev1.Pod) string {
	id := yunikornApplication(pod)
	// YuniKorn's webhook makes these up for pods that have none, by default one for a whole namespace.
	if strings.HasSuffix(id, "-uniqueautogen") || strings.HasPrefix(id, "yunikorn-") && strings.HasSuffix(id, "-autogen") {
		id = ""
	}
	return cmp.Or(id, pod.Labels["spark-app-selector"])
}

// addYuniKorn reads what a pod says in YuniKorn's words.
func (m *Member) addYuniKorn(pod *corev1.Pod) {
	queue := cmp.Or(pod.Labels[yunikorn+"queue"], pod.Annotations[yunikorn+"queue"])
	// Many pods have a label of this name that has nothing to do with scheduling.
	if plain := pod.Labels["queue"]; queue == "" && plain != "" &&
		(strings.HasPrefix(strings.ToLower(plain), "root.") || yunikornApplication(pod) != "" || pod.Spec.SchedulerName == YuniKornScheduler) {
		queue = plain
	}
	m.Role = cmp.Or(word(pod.Annotations[yunikorn+"task-group-name"]), m.Role)
	// YuniKorn's webhook fills in root.default where the author named no queue, so that one need not exist.
	if path := yunikornPath(queue); path != "default" {
		m.Terms.YuniKornQueue = path
	}
	m.Terms.TaskGroups, m.Terms.GangPolicy = strings.TrimSpace(pod.Annotations[taskGroupsKey]), pod.Annotations[gangPolicyKey]
	m.Terms.Clings = m.Terms.Clings || strings.EqualFold(pod.Annotations[yunikorn+"allow-preemption"], "false")
}

// yunikornPath gives the path that an import gives the same queue.
func yunikornPath(queue string) string {
	if queue = strings.TrimSpace(queue); queue == "" {
		return ""
	}
	names := strings.Split(strings.TrimPrefix(strings.ToLower(word(queue)), "root."), ".")
	for i, name := range names {
		names[i] = foreign.QueueName(name)
	}
	return word(strings.Join(names, "."))
}

// taskGroup is a role, with what a member that does not exist yet will ask for.
type taskGroup struct {
	Name                      string
	MinMember                 int32
	MinResource               map[string]amountText
	Labels                    map[string]string
	NodeSelector              map[string]string
	Tolerations               []corev1.Toleration
	Affinity                  *corev1.Affinity
	TopologySpreadConstraints []corev1.TopologySpreadConstraint
}

// addTaskGroups makes the job a gang of its task groups, and returns the shape of each. With an error, it leaves the
// job as it was.
func (t *Terms) addTaskGroups(job *allotv1.Job, namespaces corelisters.NamespaceLister) (shapes []*allotv1.Shape, err error) {
	groups, err := parseTaskGroups(t.TaskGroups)
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	var roles []*allotv1.Role
	members, total := int32(0), map[string]int64{}
	for _, group := range groups {
		shape, err := group.shape(job.Namespace, namespaces)
		if err != nil {
			return nil, fmt.Errorf("%.80q: %w", group.Name, err)
		}
		for name, amount := range shape.Request {
			if amount > (allotv1.MaxAmount-total[name])/int64(group.MinMember) {
				return nil, fmt.Errorf("their %s adds up to more than %s", name, allotv1.FormatAmount(name, allotv1.MaxAmount))
			}
			total[name] += amount * int64(group.MinMember)
		}
		shapes, members = append(shapes, shape), members+group.MinMember
		roles = append(roles, &allotv1.Role{Name: word(group.Name), MinMembers: group.MinMember})
	}
	if members > maxMembers || len(total) > maxEntries {
		return nil, fmt.Errorf("they have more than %d members or %d resources", maxMembers, maxEntries)
	}
	job.Roles, job.MinMembers = roles, max(job.MinMembers, members)
	if job.MinResources == nil {
		delete(total, string(corev1.ResourcePods))
		job.MinResources = total
	}
	job.GangTimeoutMs, job.SoftGang = parseGangPolicy(t.GangPolicy)
	return shapes, nil
}

func parseTaskGroups(text string) (groups []taskGroup, _ error) {
	if len(text) > maxAnnotation {
		return nil, fmt.Errorf("it is longer than %d bytes", maxAnnotation)
	}
	if err := json.Unmarshal([]byte(text), &groups); err != nil {
		return nil, fmt.Errorf(`it is not a JSON array such as [{"name":"a","minMember":2,"minResource":{"cpu":1}}]: %w`, err)
	}
	if len(groups) > maxEntries {
		return nil, fmt.Errorf("it has more than %d entries", maxEntries)
	}
	for i, group := range groups {
		switch {
		case group.Name == "":
			return nil, fmt.Errorf("group %d has no name", i+1)
		case slices.ContainsFunc(groups[:i], func(other taskGroup) bool { return other.Name == group.Name }):
			return nil, fmt.Errorf("%.80q is given twice", group.Name)
		case group.MinMember < 1 || group.MinMember > maxMembers:
			return nil, fmt.Errorf("%.80q needs a minMember from 1 to %d", group.Name, maxMembers)
		}
	}
	return groups, nil
}

func (g *taskGroup) shape(namespace string, namespaces corelisters.NamespaceLister) (*allotv1.Shape, error) {
	request, err := parseAmounts(g.MinResource)
	if err != nil {
		return nil, fmt.Errorf("minResource: %w", err)
	}
	shape, pin := translate.Waiting(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: g.Labels},
		Spec: corev1.PodSpec{
			NodeSelector: g.NodeSelector, Tolerations: g.Tolerations, Affinity: g.Affinity,
			TopologySpreadConstraints: g.TopologySpreadConstraints,
		},
	}, namespaces)
	if shape.Withheld != "" {
		return nil, errors.New(shape.Withheld)
	}
	if pin != "" {
		shape.NodeRules = append(shape.NodeRules,
			translate.AnyOf("node affinity", translate.AllOf(translate.Require(translate.NameLabel, allotv1.Operator_OPERATOR_IN, pin))))
	}
	for name, amount := range request {
		shape.Request[name] = max(amount, shape.Request[name])
	}
	if len(g.NodeSelector)+len(g.Tolerations)+len(g.TopologySpreadConstraints) == 0 && g.Affinity == nil {
		return shape, nil
	}
	// No API server has checked these constraints. Were the core to turn the job down, its pods would be in no queue.
	shape.Id = 1
	defer func() { shape.Id = 0 }()
	return shape, protovalidate.Validate(shape)
}

// parseGangPolicy passes over what it cannot read, as YuniKorn does.
func parseGangPolicy(text string) (timeoutMs int64, soft bool) {
	timeoutMs, soft = defaultTimeoutMs, true
	for parameter := range strings.FieldsSeq(text) {
		switch name, value, _ := strings.Cut(parameter, "="); name {
		case "placeholderTimeoutInSeconds":
			if seconds, err := strconv.ParseInt(value, 10, 32); err == nil && seconds > 0 {
				timeoutMs = seconds * 1000
			}
		case "gangSchedulingStyle":
			soft = !strings.EqualFold(value, "Hard")
		}
	}
	return timeoutMs, soft
}

func parseQuota(name, text string) (int64, error) {
	if err := checkResource(name); err != nil {
		return 0, err
	}
	return foreign.Quota(name, text)
}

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
