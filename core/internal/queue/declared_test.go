package queue

import (
	"strings"
	"testing"

	"github.com/allot-scheduler/allot/core/config"
	"github.com/allot-scheduler/allot/core/internal/resource"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

func TestANamespaceNeverEscapesItsDeclaredQueue(t *testing.T) {
	file := config.Partition{Queues: []config.Queue{{Name: "default"}, {Name: "leaf"}, {Name: "parent", Queues: []config.Queue{{Name: "child"}}}}}
	for path, usable := range map[string]bool{
		"ns": true, "parent.ns": true, "leaf": true,
		"parent": false, "leaf.ns": false, "gone.ns": false, "@ns": false,
	} {
		fact := &allotv1.Queue{Path: path, Namespaces: []string{"ns"}, NamespaceDefault: true}
		home := NewTree(resource.NewNames(nil), file, map[string]*allotv1.Queue{path: fact}).Home("ns", "")
		if usable && (home.Path != path || home.Unusable != "") || !usable && !strings.Contains(home.Unusable, path) {
			t.Errorf("with the default %q, jobs go to %q and are told %q", path, home.Path, home.Unusable)
		}
	}
}
