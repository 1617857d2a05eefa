// Package render turns the core's replies into what people read: tables, the queue tree and the story of a job. It
// makes no call and reads no clock.
package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/allot-scheduler/allot/cmd/allot/internal/term"
	allotv1 "github.com/allot-scheduler/allot/proto/allot/v1"
)

// View is where and how a reply is shown.
type View struct {
	*term.Screen
	// Wide adds columns and rows.
	Wide bool
	// NowMS is the partition's clock, from which ages are counted.
	NowMS int64
}

// table shows the wide columns, which come last, only if they were asked for.
func (v View) table(narrow, wide string, rows [][]term.Span) {
	if v.Wide {
		narrow += " " + wide
	}
	v.Table(strings.Fields(narrow), rows)
}

func (v View) age(sinceMS int64) string {
	if sinceMS == 0 {
		return ""
	}
	// The cap keeps an absurd time from wrapping.
	return duration.HumanDuration(time.Duration(min(max(v.NowMS-sinceMS, 0), 1<<42)) * time.Millisecond)
}

func plain(text string) term.Span { return term.Plain.Of(text) }

func number[N int | int32 | int64 | uint64](n N) term.Span { return plain(fmt.Sprint(n)) }

// counted is "1 node" or "3 nodes".
func counted[N int32 | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Word is an enum's value without its prefix: "queue max" for BLOCKER_KIND_QUEUE_MAX.
func Word(value protoreflect.Enum) string {
	values := value.Descriptor().Values()
	known := values.ByNumber(value.Number())
	if known == nil || value.Number() == 0 {
		return "unknown"
	}
	prefix := strings.TrimSuffix(string(values.ByNumber(0).Name()), "UNSPECIFIED")
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(string(known.Name()), prefix), "_", " "))
}

// amount is exact where that is short, and otherwise rounded: a node's 32386520Ki is 30.9Gi.
func amount(resource string, n int64) string {
	exact := allotv1.FormatAmount(resource, n)
	switch {
	case resource == allotv1.CPU && n > 1000:
		return strconv.FormatFloat(float64(n)/1000, 'f', -1, 64)
	case len(exact) <= 6 || n < 1<<20:
		return exact
	}
	value, unit := float64(n)/(1<<20), 0
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%.1f%ci", value, "MGTPE"[unit])
}

// about is for an amount that was worked out and not counted, whose thousandths of a core mean nothing.
func about(resource string, n int64) string {
	if resource == allotv1.CPU && n > 1000 {
		n = (n + 50) / 100 * 100
	}
	return amount(resource, n)
}

// amounts leaves out what is zero.
func amounts(all map[string]int64) string {
	var parts []string
	for _, resource := range Resources(all) {
		if all[resource] != 0 {
			parts = append(parts, resource+" "+amount(resource, all[resource]))
		}
	}
	return strings.Join(parts, ", ")
}

// Resources lists the names in any of the maps: cpu, memory, and the others in order.
func Resources(all ...map[string]int64) []string {
	union := map[string]int64{}
	for _, some := range all {
		maps.Copy(union, some)
	}
	rank := map[string]int{allotv1.CPU: -2, "memory": -1}
	return slices.SortedFunc(maps.Keys(union), func(a, b string) int { return cmp.Or(rank[a]-rank[b], cmp.Compare(a, b)) })
}

// gauge is a bar, followed by text, in a colour that says how full it is.
func gauge(used, limit int64, cells int, text string) term.Span {
	style := term.Green
	switch {
	case used == 0:
		style = term.Faint
	case used > limit:
		style = term.Red
	case float64(used) >= 0.9*float64(limit):
		style = term.Yellow
	}
	return style.Of(term.Bar(float64(used)/float64(limit), cells) + " " + text)
}

// JobName is what "allot explain" takes.
func JobName(job *allotv1.Job) string { return allotv1.FullName(job) }
