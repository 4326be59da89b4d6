//go:build !linux

package reactor

import "golang.org/x/sys/unix"

func send(fd int, b []byte) (int, error) { return unix.Write(fd, b) }

// submitter takes nothing here, so each socket has a write of its own.
type submitter struct{}

func (submitter) submit([]*Socket, []int) {}

func (submitter) close() {}
