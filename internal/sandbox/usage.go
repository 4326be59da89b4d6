package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a process consumes, as Linux's /proc reports it.
type Usage struct {
	CPU     time.Duration // user and system time
	RSS     int           // bytes
	PeakRSS int           // bytes, since the start
}

// ReadUsage measures a running process.
func ReadUsage(pid int) (Usage, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Usage{}, err
	}
	_, rss, _ := strings.Cut(string(status), "VmRSS:")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var cpu unix.Timespec
	var rssKiB, peakKiB int
	cpuErr := unix.ClockGettime(cpuClock(pid), &cpu)
	_, rssErr := fmt.Sscan(rss, &rssKiB)
	_, peakErr := fmt.Sscan(peak, &peakKiB)
	if err := cmp.Or(cpuErr, rssErr, peakErr); err != nil {
		return Usage{}, fmt.Errorf("process %d has ended: %w", pid, err)
	}
	return Usage{CPU: time.Duration(cpu.Nano()), RSS: rssKiB << 10, PeakRSS: peakKiB << 10}, nil
}

// cpuClock is what clock_getcpuclockid(3) returns. /proc counts only in steps of 10 ms.
func cpuClock(pid int) int32 { return ^int32(pid)<<3 | 2 }
