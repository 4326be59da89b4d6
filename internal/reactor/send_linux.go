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
