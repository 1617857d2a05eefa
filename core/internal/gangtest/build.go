// Package gangtest holds what the tests of placement share at every level: short ways to write facts, a naive
// reference for the constraints, and seeded gangs. It uses nothing of the core, so it can be held against it.
package gangtest

import (
	"slices"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// GPU is the accelerator that tests use.
const GPU = "nvidia.com/gpu"

// Amounts is whole CPUs and GPUs in the protocol's units.
func Amounts(cpus, gpus int64) map[string]int64 {
	return map[string]int64{allotv1.CPU: cpus * 1000, GPU: gpus}
}

// Node is a node with its name as the label "host", and more labels in pairs of key and value.
func Node(name string, capacity map[string]int64, labels ...string) *allotv1.Node {
	n := &allotv1.Node{Name: name, Capacity: capacity, Labels: map[string]string{"host": name}}
	for pair := range slices.Chunk(labels, 2) {
		n.Labels[pair[0]] = pair[1]
	}
	return n
}

// In selects the labels in which a key has one of some values.
func In(key string, values ...string) *allotv1.Selector {
	return &allotv1.Selector{Requirements: []*allotv1.Requirement{{Key: key, Operator: allotv1.Operator_OPERATOR_IN, Values: values}}}
}

// Only is the node rule that a label has one of some values.
func Only(key string, values ...string) []*allotv1.NodeRule {
	return []*allotv1.NodeRule{{AnyOf: []*allotv1.Selector{In(key, values...)}}}
}

// App is the labels of a task of an app.
func App(name string) map[string]string { return map[string]string{"app": name} }

// Term picks the tasks of some apps, over a topology.
func Term(topology string, apps ...string) *allotv1.TaskTerm {
	return &allotv1.TaskTerm{Selector: In("app", apps...), AllNamespaces: true, TopologyKey: topology}
}

// Terms is Term as a list of one.
func Terms(topology string, apps ...string) []*allotv1.TaskTerm {
	return []*allotv1.TaskTerm{Term(topology, apps...)}
}

// Even keeps the tasks of an app within one of each other over a topology.
func Even(topology, app string) *allotv1.Spread {
	return &allotv1.Spread{Term: Term(topology, app), MaxSkew: 1}
}

// Members is so many equal tasks of an app.
func Members(count int, app string, shape *allotv1.Shape) []Task {
	return slices.Repeat([]Task{{Shape: shape, Labels: App(app)}}, count)
}
