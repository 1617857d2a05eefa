package coretest

import allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"

// Amounts are in the protocol's units.
type Amounts = map[string]int64

// Gi is a unit of memory.
const Gi = 1 << 30

// Cores is an amount of cpu alone.
func Cores(n int64) Amounts { return Amounts{allotv1.CPU: n * 1000} }

// Node is the fact of a node.
func Node(name string, capacity Amounts) *allotv1.Fact {
	return &allotv1.Fact{Kind: &allotv1.Fact_Node{Node: &allotv1.Node{Name: name, Capacity: capacity}}}
}

// NodeGone is the fact of a node's removal.
func NodeGone(name string) *allotv1.Fact {
	return &allotv1.Fact{Kind: &allotv1.Fact_NodeGone{NodeGone: name}}
}

// Shape is the fact of a shape with no constraints.
func Shape(id uint64, request Amounts) *allotv1.Fact {
	return &allotv1.Fact{Kind: &allotv1.Fact_Shape{Shape: &allotv1.Shape{Id: id, Request: request}}}
}

// Job is the fact of a job in the namespace "team".
func Job(name, queue string) *allotv1.Fact {
	return &allotv1.Fact{Kind: &allotv1.Fact_Job{Job: &allotv1.Job{Id: name, Name: name, Namespace: "team", Queue: queue, CreatedMs: 1}}}
}

// JobGone is the fact of the end of a job and its tasks.
func JobGone(id string) *allotv1.Fact {
	return &allotv1.Fact{Kind: &allotv1.Fact_JobGone{JobGone: id}}
}

// Task is the fact of a task that runs on a node, or that waits if node is empty.
func Task(id, job string, shape uint64, node string) *allotv1.Fact {
	task := &allotv1.Task{Id: id, Job: job, Shape: shape, Namespace: "team", Node: node, State: allotv1.TaskState_TASK_STATE_RUNNING}
	if node == "" {
		task.State = allotv1.TaskState_TASK_STATE_WAITING
	}
	return &allotv1.Fact{Kind: &allotv1.Fact_Task{Task: task}}
}

// TaskGone is the fact of a task's success.
func TaskGone(id string) *allotv1.Fact {
	return &allotv1.Fact{Kind: &allotv1.Fact_TaskGone{TaskGone: &allotv1.TaskGone{Id: id, End: allotv1.TaskEnd_TASK_END_SUCCEEDED}}}
}
