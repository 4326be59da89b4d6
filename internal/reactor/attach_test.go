package reactor

import (
	"errors"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// An owner may learn of a close only from its Handler, and wait until then.
func TestFailedAttachWakesALateWatcher(t *testing.T) {
	l := startLoop(t)
	s, _ := connect(t, l)
	check(t, l.Do(func(task *Task) error {
		owner := &events{}
		s.Handler = owner
		s.Pause()
		closeQuietly(s.held) // so that it cannot be duplicated, as when descriptors have run out
		l.Attach(s)
		for deadline := After(patience); owner.closed == nil; {
			s.Watch(task)
			if err := task.Wait(deadline); err != nil {
				return err
			}
		}
		return nil
	}))
}

func TestResetWhileParked(t *testing.T) {
	l := startLoop(t)
	s, peer := connect(t, l)
	check(t, l.Do(func(*Task) error { s.Pause(); return nil }))
	check(t, peer.(*net.TCPConn).SetLinger(0))
	closeQuietly(peer)
	eventually(t, l, "the reset arrives", func() bool {
		_, err := unix.Getpeername(s.fd)
		return err != nil
	})
	if err := l.Do(func(task *Task) error { return s.Fill(task, After(patience)) }); !errors.Is(err, unix.ECONNRESET) {
		t.Errorf("got %v, want a reset", err)
	}
}
