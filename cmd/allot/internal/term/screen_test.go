package term

import (
	"strings"
	"testing"
)

func TestOnlyTheScreenWritesEscapes(t *testing.T) {
	for colour, want := range map[bool]string{
		false: `a\x1b[2J\u009b\r\n\u202eé` + "\n",
		true:  "\x1b[31m" + `a\x1b[2J\u009b\r\n\u202eé` + "\x1b[0m\n",
	} {
		var got strings.Builder
		s := NewScreen(&got)
		if s.Colour {
			t.Fatal("colour is on without a terminal")
		}
		s.Colour = colour
		s.Line(Red.Of("a\x1b[2J\u009b\r\n\u202eé"))
		if err := s.Flush(); err != nil || got.String() != want {
			t.Errorf("got %q, %v; want %q", &got, err, want)
		}
	}
}

func TestColumnsLineUpAndEmptyOnesGo(t *testing.T) {
	var got strings.Builder
	s := NewScreen(&got)
	s.Table([]string{"A", "EMPTY", "B"}, [][]Span{{{Text: "研究"}, {}, {Text: "1"}}, {{Text: "\t"}, {}, {Text: "2"}}})
	if err, want := s.Flush(), "A     B\n研究  1\n\\t    2\n"; err != nil || got.String() != want {
		t.Errorf("got %q, %v; want %q", &got, err, want)
	}
}

func TestABarIsEmptyOrFullOnlyWhenItsSubjectIs(t *testing.T) {
	for part, want := range map[float64]string{0: "░░░░", 0.001: "█░░░", 0.5: "██░░", 0.999: "███░", 1: "████", 7: "████"} {
		if got := Bar(part, 4); got != want {
			t.Errorf("%v: got %s, want %s", part, got, want)
		}
	}
}
