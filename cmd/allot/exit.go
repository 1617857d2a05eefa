package main

import "errors"

// The exit codes, which scripts rely on.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitNotFound    = 4
	exitWouldEvict  = 5
)

// exitError is an error with an exit code other than exitFailure.
type exitError struct {
	error
	code int
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return exitFailure
}
