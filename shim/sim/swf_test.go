package sim

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

const sampleTrace = `; Computer: Test Rig
; MaxProcs: 64

 1    0  5  100  32 -1 -1  32  300 -1 1  7  2 -1  1 -1 -1 -1
 2   10 -1 60.5  -1 -1 -1  64   30 -1 0 -1  2 -1  1 -1 -1 -1
 3   20 -1   -1   8 -1 -1   8   30 -1 5  7  2 -1  1 -1 -1 -1
 1    0  5   40  32 -1 -1  32  300 -1 2  7  2 -1  1 -1 -1 -1
`

func TestATraceBecomesOneMachineAndAJobALine(t *testing.T) {
	want := &Scenario{
		About: "Test Rig with 64 processors. Left out for lack of a submit time, a run time or processors: 1 of 3 jobs.",
		Nodes: []Nodes{{Machine: Machine{Name: "machine", Resources: cores(64)}}},
		Jobs: []Job{
			{Name: "job-1", Namespace: "user-7", RunTime: 100 * time.Second, TimeLimit: 300 * time.Second, Tasks: []Tasks{{Requests: cores(32)}}},
			{
				Name: "job-2", Namespace: "user-unknown", At: 10 * time.Second, Tasks: []Tasks{{Requests: cores(64)}},
				RunTime: 60500 * time.Millisecond, TimeLimit: 60500 * time.Millisecond,
			},
		},
	}
	for name, text := range map[string]string{
		"clean":   sampleTrace,
		"windows": "\ufeff" + strings.ReplaceAll(sampleTrace, "\n", "\r\n"),
		"old mac": strings.ReplaceAll(sampleTrace, "\n", "\r"),
		"remark":  strings.Replace(sampleTrace, "MaxProcs: 64", "MaxProcs: 64\t(x)", 1),
		"tabs":    strings.TrimSpace(strings.ReplaceAll(sampleTrace, " -1", "\t-1")),
	} {
		if got, err := ReadTrace("t.swf", strings.NewReader(text), "user"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if got, _ := ReadTrace("t.swf", strings.NewReader(sampleTrace), "group"); got.Jobs[1].Namespace != "group-2" {
		t.Errorf("by group, the namespace is %q", got.Jobs[1].Namespace)
	}
}

func TestAFaultyTraceNamesItsLine(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"; MaxProcs: 64", "", "t.swf: the machine's size is not given"},
		{"60.5", "60,5", `t.swf:5: field 4: expected a number, found "60,5"`},
		{"60.5", "NaN", "t.swf:5: field 4: expected a number"},
		{"60.5", "", "t.swf:5: expected 18 numbers with spaces between, found 17"},
		{" 2   10", " 1   10", "t.swf:5: there is already a job 1"},
		{" 2   10", " 2 1700000000", "t.swf:5: a time is beyond the limit"},
		{"60.5", strings.Repeat("1", 1<<20), "t.swf:5: bufio.Scanner: token too long"},
	} {
		_, err := ReadTrace("t.swf", strings.NewReader(strings.Replace(sampleTrace, c.old, c.new, 1)), "user")
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzTrace(f *testing.F) {
	f.Add(sampleTrace)
	f.Add("; MaxNodes: 4\n1 0 0 1e3 0.5 0 0 0 1e9 0 1 1e15 0 0 0 0 0 0")
	f.Fuzz(func(t *testing.T, text string) {
		scenario, err := ReadTrace("t.swf", strings.NewReader(text), "user")
		if err != nil {
			return
		}
		if err := scenario.Check(); err != nil {
			t.Fatalf("a trace that was read cannot be played: %v", err)
		}
	})
}
