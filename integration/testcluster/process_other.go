//go:build !linux

package testcluster

import "syscall"

// dieWithParent can ask nothing of this system, so only Cluster.Stop ends the children.
func dieWithParent() *syscall.SysProcAttr { return nil }
