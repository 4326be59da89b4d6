package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"
)

// Usage is what a process consumes, as Linux's /proc reports it.
type Usage struct {
	CPU     time.Duration // user and system time, in steps of 10 ms
	RSS     int           // bytes
	PeakRSS int           // bytes, since the start or ResetPeak
}

// ReadUsage measures a running process.
func ReadUsage(pid int) (Usage, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return Usage{}, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Usage{}, err
	}
	const tick, userTimeField = 10 * time.Millisecond, 11 // counted from after the program's name; see proc(5)
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	_, rss, _ := strings.Cut(string(status), "VmRSS:")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var user, system, rssKiB, peakKiB int
	_, userErr := fmt.Sscan(fields[userTimeField], &user)
	_, systemErr := fmt.Sscan(fields[userTimeField+1], &system)
	_, rssErr := fmt.Sscan(rss, &rssKiB)
	_, peakErr := fmt.Sscan(peak, &peakKiB)
	if err := cmp.Or(userErr, systemErr, rssErr, peakErr); err != nil {
		return Usage{}, fmt.Errorf("process %d has ended: %w", pid, err)
	}
	return Usage{CPU: time.Duration(user+system) * tick, RSS: rssKiB << 10, PeakRSS: peakKiB << 10}, nil
}

// ResetPeak lowers a process's PeakRSS to its RSS. The process must be this user's.
func ResetPeak(pid int) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)
}
