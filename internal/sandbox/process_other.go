//go:build !linux

package sandbox

import "syscall"

// Only Linux has a parent-death signal: elsewhere a killed parent leaves its children.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func awaitStopped(int) {}
