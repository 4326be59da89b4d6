//go:build !linux

package reactor

import "golang.org/x/sys/unix"

func send(fd int, b []byte) (int, error) { return unix.Write(fd, b) }
