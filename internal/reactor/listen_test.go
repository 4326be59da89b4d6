package reactor

import (
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

type logLines chan string

func (l logLines) Write(p []byte) (int, error) { l <- string(p); return len(p), nil }

func TestRunningOutOfDescriptorsEndsNothing(t *testing.T) {
	l := startLoop(t)
	established, peer := connect(t, l)
	l.Post(func() { l.Go(pump(established, established)) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer closeQuietly(listener)
	newcomer, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	defer closeQuietly(newcomer)
	check(t, newcomer.SetDeadline(time.Now().Add(patience)))

	var limit unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 128, Max: limit.Max}))
	defer func() { check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()
	for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
		defer closeQuietly(f)
	}

	log := make(logLines, 1)
	go Accept(listener, slog.New(slog.NewTextHandler(log, nil)), func(nc net.Conn) {
		l.Post(func() {
			l.Go(Func(func(task *Task) {
				if s, err := task.Adopt(nc); err == nil {
					pump(s, s)(task)
				}
			}))
		})
	})
	if line := <-log; !strings.Contains(line, "too many open files") {
		t.Errorf("logged %q", line)
	}
	echo(t, peer, []byte("still served"))
	check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))
	echo(t, newcomer, []byte("served at last"))
}
