// Package release names the build, for "allot version" and for the greeting of a session.
package release

import "runtime/debug"

// Version is the module version that the Go toolchain stamped on the binary.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
