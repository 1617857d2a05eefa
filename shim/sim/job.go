package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
	"github.com/allot-scheduler/allot/shim"
)

// job plays the part of a job's controller.
type job struct {
	spec    *Job
	index   int // In its series.
	arrival time.Duration
	report  JobReport
	account *account

	// The rest is set while it lives.
	fact   *allotv1.Job
	groups []*group
	leader *task
	// open counts the tasks that have yet to finish or fail, and made those that have been created, replacements too.
	open, made int
	// launched says that its late tasks exist or are planned.
	launched bool
	failed   bool
}

// group is one entry of a job's tasks.
type group struct {
	job     *job
	spec    *Tasks
	shape   shim.Shape
	request vector
	tasks   []task
	// creation is when its late tasks appear.
	creation *event
	// waiting counts its tasks that wait, and wantsNodes those for which the core says that more nodes would help.
	waiting, wantsNodes int
	listed              bool // In player.asking.
}

func (p *player) planJobs() {
	for i := range p.scenario.Jobs {
		spec := &p.scenario.Jobs[i]
		for index := range countOf(spec.Count) {
			p.all = append(p.all, &job{spec: spec, index: index, arrival: spec.At + time.Duration(index)*spec.Every})
		}
	}
	slices.SortStableFunc(p.all, func(a, b *job) int { return cmp.Compare(a.arrival, b.arrival) })
	p.planArrival(0)
}

// planArrival keeps only the next job on the agenda, which stays as small as the cluster however long the trace.
func (p *player) planArrival(i int) {
	if i < len(p.all) {
		p.agenda.plan(p.all[i].arrival, func() {
			p.submit(p.all[i])
			p.planArrival(i + 1)
		})
	}
}

func (p *player) submit(j *job) {
	p.touch()
	spec := j.spec
	j.fact = spec.fact(j.index, p.nowMs())
	j.account = p.ledger.accountOf(j.fact)
	p.jobs[j.fact.GetId()] = j
	p.stateJob(j.fact)
	for i := range spec.Tasks {
		g := p.newGroup(j, &spec.Tasks[i])
		if g.spec.Leader {
			j.leader = &g.tasks[0]
		}
		j.groups, j.open = append(j.groups, g), j.open+len(g.tasks)
	}
	j.report = JobReport{
		Name: j.fact.GetId(), Queue: j.account.path, Outcome: Waiting, Tasks: j.open,
		MinMembers: int(spec.MinMembers), SubmittedMs: p.now.Milliseconds(),
	}
	if name := spec.saved.GetName(); name != "" {
		j.report.Name = strings.TrimPrefix(j.fact.GetNamespace()+"/"+name, "/")
	}
	p.createEarly(j)
	for _, g := range j.groups {
		for i := range g.spec.saved {
			p.resume(&g.tasks[i])
		}
	}
}

func (j *Job) fact(index int, nowMs int64) *allotv1.Job {
	if j.saved != nil {
		return proto.CloneOf(j.saved)
	}
	return &allotv1.Job{
		Id: j.id(index), Name: nth(j.Name, index, countOf(j.Count)), Namespace: cmp.Or(j.Namespace, "default"),
		Queue: j.Queue, Priority: j.Priority, CreatedMs: nowMs, MinMembers: j.MinMembers, MinResources: j.MinResources,
		TopologyRequired: j.TopologyRequired, TopologyPreferred: j.TopologyPreferred, RunTimeMs: j.TimeLimit.Milliseconds(),
	}
}

func (p *player) stateJob(fact *allotv1.Job) {
	var shapes []shim.Shape
	for _, role := range fact.GetRoles() {
		shapes = append(shapes, p.shapes[role.GetShape()])
	}
	p.client.SetJob(fact, shapes...)
}

func (p *player) newGroup(j *job, spec *Tasks) *group {
	g := &group{job: j, spec: spec, request: p.ledger.vector(spec.Requests), tasks: make([]task, countOf(spec.Count))}
	for i := range g.tasks {
		g.tasks[i] = task{group: g, left: j.spec.runTime(spec)}
	}
	for i, saved := range spec.saved {
		g.tasks[i].saved, g.shape = saved, p.shapes[saved.GetShape()]
	}
	if spec.saved == nil {
		g.shape = spec.shape()
	}
	return g
}

func (t *Tasks) shape() shim.Shape {
	shape := &allotv1.Shape{Request: t.Requests}
	selector := &allotv1.Selector{}
	for _, key := range slices.Sorted(maps.Keys(t.Selector)) {
		selector.Requirements = append(selector.Requirements,
			&allotv1.Requirement{Key: key, Operator: allotv1.Operator_OPERATOR_IN, Values: []string{t.Selector[key]}})
	}
	if len(t.Selector) > 0 {
		shape.NodeRules = []*allotv1.NodeRule{{AnyOf: []*allotv1.Selector{selector}, Origin: "selector"}}
	}
	for _, key := range t.Tolerate {
		shape.Tolerations = append(shape.Tolerations, &allotv1.Toleration{Key: key, Operator: allotv1.Operator_OPERATOR_EXISTS})
	}
	return shim.ShapeOf(shape)
}

func (p *player) createAll(g *group) {
	for i := range g.tasks {
		if t := &g.tasks[i]; t.id == "" && !t.closed {
			p.create(t)
		}
	}
}

// launch plans the late tasks of a job whose leader, or with none its first task, has started.
func (p *player) launch(j *job) {
	j.launched = true
	for _, g := range j.groups {
		if g.spec.After != nil {
			g.creation = p.agenda.plan(p.now+*g.spec.After, func() { p.createAll(g) })
		}
	}
}

// behead ends the tasks of a job that has lost its leader. Those that are not done come back as they first came.
func (p *player) behead(j *job) {
	j.launched = false
	for _, g := range j.groups {
		p.agenda.cancel(g.creation)
		for i := range g.tasks {
			if t := &g.tasks[i]; t.id != "" {
				p.interrupt(t)
				p.remove(t, allotv1.TaskEnd_TASK_END_UNSPECIFIED)
			}
		}
	}
	if !j.spec.resubmits() {
		j.failed = true
		p.end(j)
		return
	}
	p.createEarly(j)
}

// createEarly creates the tasks that do not wait for their job to start.
func (p *player) createEarly(j *job) {
	for _, g := range j.groups {
		if g.spec.After == nil {
			p.createAll(g)
		}
	}
}

func (j *Job) resubmits() bool { return j.Resubmit == nil || *j.Resubmit }

// closeTask counts a task as over for good, and ends its job if nothing is left to do.
func (p *player) closeTask(t *task) {
	j := t.group.job
	t.closed = true
	j.open--
	if lead := j.leader; j.open == 1 && lead != nil && !lead.closed && lead.left == 0 && lead.running() {
		p.finish(lead)
	} else if j.open == 0 {
		p.end(j)
	}
}

func (p *player) end(j *job) {
	j.report.Outcome, j.report.EndedMs, j.report.Reason = Finished, new(p.now.Milliseconds()), ""
	if j.failed {
		j.report.Outcome = Failed
	}
	p.client.DeleteJob(j.fact.GetId())
	delete(p.jobs, j.fact.GetId())
	j.fact, j.groups, j.leader = nil, nil, nil
	p.ended++
}
