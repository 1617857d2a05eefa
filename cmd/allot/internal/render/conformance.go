package render

import (
	"github.com/allot-scheduler/allot/cmd/allot/internal/term"
	"github.com/allot-scheduler/allot/shim/conformance"
)

// Conformance lists the protocol's rules, and how a shim stands against each.
func (v View) Conformance(results []conformance.Result) {
	styles := map[conformance.Outcome]term.Style{conformance.Passed: term.Green, conformance.Broken: term.Red, conformance.Untried: term.Faint}
	var rows [][]term.Span
	for _, r := range results {
		rows = append(rows, []term.Span{plain(r.Name), styles[r.Outcome].Of(string(r.Outcome)), plain(r.Text)})
	}
	v.Table([]string{"RULE", "OUTCOME", ""}, rows)
}
