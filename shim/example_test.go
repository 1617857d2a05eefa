package shim_test

import (
	"context"
	"log"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
	"github.com/allot-scheduler/allot/shim"
)

// A shim with one node and one task, which starts as soon as it is bound.
func Example() {
	shape := shim.ShapeOf(&allotv1.Shape{Request: map[string]int64{"cpu": 2000}})
	var client *shim.Client
	client = shim.New(shim.Options{
		Core: "127.0.0.1:9410",
		Name: "example 1.0",
		Bind: func(bind *allotv1.Bind) {
			for _, a := range bind.Assignments {
				client.SetTask(&allotv1.Task{Id: a.Task, Job: bind.Job, State: allotv1.TaskState_TASK_STATE_RUNNING, Node: a.Node}, shape)
			}
		},
		Waiting: func(w shim.Waiting) { log.Println(w.Tasks, "wait:", w.Reason.Message) },
	})
	client.SetNode(&allotv1.Node{Name: "node-1", Capacity: map[string]int64{"cpu": 8000}})
	client.SetJob(&allotv1.Job{Id: "render", Namespace: "studio"})
	client.SetTask(&allotv1.Task{Id: "frame-1", Job: "render", State: allotv1.TaskState_TASK_STATE_WAITING}, shape)
	client.MarkSynced()
	log.Fatal(client.Run(context.Background()))
}
