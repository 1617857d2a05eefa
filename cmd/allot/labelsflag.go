package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// labelsFlag adds a flag that takes the equalities of a kubectl selector, and refuses its other forms.
func labelsFlag(command *cobra.Command, name, shorthand, usage string) map[string]string {
	flag := labelSet{}
	command.Flags().VarP(flag, name, shorthand, usage+", as `key=value,...`")
	return flag
}

type labelSet map[string]string

func (l labelSet) Type() string { return "labels" }

func (l labelSet) String() string {
	return strings.Join(each(slices.Sorted(maps.Keys(l)), func(key string) string { return key + "=" + l[key] }), ",")
}

func (l labelSet) Set(text string) error {
	if text == "" {
		return nil
	}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, found := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(strings.TrimPrefix(value, "="))
		if !found || key == "" || strings.ContainsAny(key, "!<>~() ") || strings.IndexAny(value, "=~") == 0 {
			return fmt.Errorf("expected key=value or key==value, found %q; no other operator is supported", pair)
		}
		if before, given := l[key]; given && before != value {
			return fmt.Errorf("the label %q cannot be both %q and %q", key, before, value)
		}
		l[key] = value
	}
	return nil
}
