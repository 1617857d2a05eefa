package render

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// Word is what people call an enum's value, so that the dashboard and the command line use the same words.
func Word(value protoreflect.Enum) string { return word(value) }

// Decision says in a sentence what a decision meant for the job with this id.
func Decision(d *allotv1.Decision, job string) string { return decision(d, job) }

// Resources lists the names in any of the maps, in the order in which they are shown.
func Resources(all ...map[string]int64) []string { return resourcesOf(all...) }
