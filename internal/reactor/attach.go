package reactor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/panjf2000/gnet/v2"
	"golang.org/x/sys/unix"
)

var errNotPolled = errors.New("the kernel will not poll another socket; raise fs.epoll.max_user_watches")

// Adopt takes over a connected socket, and closes nc whatever happens. It
// returns once the loop polls the socket.
func (t *Task) Adopt(nc net.Conn) (*Socket, error) {
	s := &Socket{loop: t.loop, fd: -1}
	s.enrol(nc)
	for s.state == attaching {
		_ = s.await(t, Never) // bounded: enrolling always answers
	}
	if s.state == closed && len(s.in) == 0 {
		return nil, s.err
	}
	return s, nil
}

// Dial connects to a TCP address, or to a Unix socket if address is a path.
// Name resolution and the connect itself happen off the loop.
func (t *Task) Dial(address string, timeout time.Duration) (*Socket, error) {
	network := "tcp"
	if address != "" && address[0] == '/' {
		network = "unix"
	}
	var nc net.Conn
	err := t.Offload(func() (err error) {
		nc, err = net.DialTimeout(network, address, timeout)
		return err
	})
	if err != nil {
		return nil, err
	}
	return t.Adopt(nc)
}

// enrol hands nc to gnet, which answers with OnOpen or through a channel that
// must not be waited for on the loop.
func (s *Socket) enrol(nc net.Conn) {
	s.state = attaching
	l, before := s.loop, s.attachments.Load()
	result, err := l.events.Enroll(gnet.NewContext(context.Background(), s), nc)
	if err != nil {
		closeQuietly(nc)
		s.failLater(err)
		return
	}
	go func() {
		// gnet reports success even if the kernel would not poll the socket.
		if r := <-result; s.attachments.Load() == before {
			l.Post(func() { s.fail(cmp.Or(r.Err, errNotPolled)) })
		}
	}()
}

func (s *Socket) onAttach(c gnet.Conn) {
	s.conn = c
	s.attachments.Add(1)
	if s.state == closed {
		s.leaveLoop()
		return
	}
	s.state, s.fd = reading, c.Fd()
	s.releaseHeld()
	s.reader.Wake()
}

// park stops reading. gnet cannot do that, so the socket leaves the loop and
// lives on in a duplicate descriptor, through which it can still be written.
func (s *Socket) park() {
	file, fd, err := duplicate(s.fd)
	if err != nil {
		s.failLater(err)
		return
	}
	s.state, s.held, s.fd = parked, file, fd
	s.leaveLoop()
}

// attach puts a parked socket back on its loop.
func (s *Socket) attach() {
	nc, err := net.FileConn(s.held)
	if err != nil {
		s.failLater(fmt.Errorf("%w; raise the limit on open files", err))
		return
	}
	if nc.RemoteAddr() == nil { // gnet would panic on it, and never answer
		closeQuietly(nc)
		s.failLater(os.NewSyscallError("read", unix.ECONNRESET))
		return
	}
	s.enrol(nc)
}

// failLater is fail for callers that the Handler must not re-enter.
func (s *Socket) failLater(cause error) {
	s.shut(cause)
	s.loop.Post(func() {
		if s.Handler != nil {
			s.Handler.OnClose(cause)
		}
		s.reader.Wake() // which may have begun to wait meanwhile, for want of that news
	})
}

// Detach takes an idle socket off its loop, so that another can Attach it. It
// reports false, and changes nothing, if the socket is not at rest.
func (s *Socket) Detach() bool {
	if s.state != reading || s.err != nil || s.in != nil || s.Unsent() > 0 {
		return false
	}
	s.park()
	return s.state == parked
}

// Attach puts a detached socket on l, which must be the calling loop. It can
// be used at once.
func (l *Loop) Attach(s *Socket) {
	s.loop = l
	s.attach()
}

// duplicate copies a non-blocking descriptor into a file of Go's own poller.
func duplicate(fd int) (*os.File, int, error) {
	dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, -1, fmt.Errorf("duplicating a socket: %w; raise the limit on open files", err)
	}
	return os.NewFile(uintptr(dup), "socket"), dup, nil
}
