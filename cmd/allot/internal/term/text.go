// Package term lays text out for a terminal: tables, bars and colour. Whatever it is given stays text, so a name that
// holds an escape sequence cannot drive the terminal.
package term

import (
	"strconv"
	"strings"
)

// Text spells out whatever would not print as itself, line breaks included: "\x1b", "\n", "\u202e".
func Text(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Lines is Text for a message that has several lines of its own.
func Lines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "  "), "\n")
	for i, line := range lines {
		lines[i] = Text(line)
	}
	return strings.Join(lines, "\n")
}
