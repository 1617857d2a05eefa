package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choiceFlag adds a flag that takes one of a few words, and completes them in a shell. The first is the default.
func choiceFlag(command *cobra.Command, name, shorthand, usage string, words ...string) *string {
	flag := &choice{word: words[0], words: words}
	command.Flags().VarP(flag, name, shorthand, usage+": "+strings.Join(words, ", "))
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
	return &flag.word
}

type choice struct {
	word  string
	words []string
}

func (c *choice) String() string { return c.word }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return fmt.Errorf("expected one of %s", strings.Join(c.words, ", "))
	}
	c.word = word
	return nil
}
