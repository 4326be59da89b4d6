// Package version tells which release is running.
package version

import "runtime/debug"

// stamp is set by the Makefile.
var stamp string

// String returns the Makefile's version, or else the one that the go command recorded.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
