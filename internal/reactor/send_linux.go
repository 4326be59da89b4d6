package reactor

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// send writes to a socket without blocking. On loopback the call runs the
// whole TCP stack, long enough for Go's scheduler to hand the processor to
// another thread; a raw call avoids that, and sendto skips the file layer.
func send(fd int, b []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd),
		uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// submitter writes to many sockets in one system call. Linux's io_submit is
// synchronous on a socket, and unlike io_uring it is allowed in containers.
// With a call for each, a reader that is woken on this processor takes it over
// before the next.
type submitter struct {
	context  uintptr
	refused  bool // by the kernel: every write then takes a call of its own
	requests [maxBurst]iocb
	pointers [maxBurst]*iocb
	results  [maxBurst]ioEvent
}

// iocb and ioEvent are the kernel's, from linux/aio_abi.h.
type iocb struct {
	data           uint64
	_              uint64
	opcode, _      uint16
	fd             uint32
	buffer, length uint64
	_              [3]uint64
}

type ioEvent struct {
	data, _   uint64
	result, _ int64
}

const opcodeWrite = 1

// submit offers each socket its queued output, and sets how much was taken.
func (u *submitter) submit(sockets []*Socket, taken []int) {
	if u.context == 0 && !u.refused {
		_, _, errno := unix.Syscall(unix.SYS_IO_SETUP, maxBurst, uintptr(unsafe.Pointer(&u.context)), 0)
		u.refused = errno != 0
	}
	if u.refused {
		return
	}
	for i, s := range sockets {
		buffer := uintptr(unsafe.Pointer(unsafe.SliceData(s.out)))
		u.requests[i] = iocb{data: uint64(i), opcode: opcodeWrite, fd: uint32(s.fd), buffer: uint64(buffer), length: uint64(len(s.out))}
		u.pointers[i] = &u.requests[i]
	}
	left, _, errno := unix.RawSyscall(unix.SYS_IO_SUBMIT, u.context, uintptr(len(sockets)), uintptr(unsafe.Pointer(&u.pointers)))
	if errno != 0 {
		return
	}
	for left > 0 {
		n, _, errno := unix.RawSyscall6(unix.SYS_IO_GETEVENTS, u.context, left, left, uintptr(unsafe.Pointer(&u.results)), 0, 0)
		if errno == unix.EINTR {
			continue
		} else if errno != 0 { // nobody knows what these peers have had
			u.refused = true
			for _, s := range sockets {
				s.failLater(errno)
			}
			return
		}
		for _, event := range u.results[:n] {
			taken[event.data] = int(max(event.result, 0)) // a failure shows again at the next write
		}
		left -= n
	}
}

func (u *submitter) close() {
	if u.context != 0 {
		_, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, u.context, 0, 0)
	}
}
