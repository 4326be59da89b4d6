package sandbox

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestServerLifeCycle(t *testing.T) {
	s, err := Start(Options{Flags: []string{"--max-connections=77"}})
	must(t, err)
	defer s.Stop()
	must(t, s.Exec("CREATE DATABASE d", "USE d", "CREATE TABLE t (v VARCHAR(9))", "INSERT INTO t VALUES ('🐈')"))
	db, err := sql.Open("mysql", s.DSN("d"))
	must(t, err)
	defer db.Close()
	db.SetMaxIdleConns(0)
	check := func() {
		t.Helper()
		var got string
		must(t, db.QueryRow("SELECT CONCAT(v, @@max_connections) FROM t").Scan(&got))
		if got != "🐈77" {
			t.Fatalf("got %q", got)
		}
	}
	check()

	s.Freeze()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := db.PingContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("ping of a frozen server: %v", err)
	}
	s.Thaw()
	check()

	s.Kill()
	must(t, s.Restart())
	check()

	if _, err := Start(Options{Port: s.Port}); err == nil || !strings.Contains(err.Error(), "not free") {
		t.Errorf("second server on the port: %v", err)
	}
	s.Stop()
	if exists(s.dir) {
		t.Errorf("%s is left", s.dir)
	}
}

func TestBadFlagShowsTheLog(t *testing.T) {
	if _, err := Start(Options{Flags: []string{"--no-such-flag=1"}}); err == nil || !strings.Contains(err.Error(), "no-such-flag") {
		t.Errorf("got %v", err)
	}
}

func TestKilledParentLeavesNothing(t *testing.T) {
	const asParent = "CARACAL_SANDBOX_PARENT"
	if os.Getenv(asParent) != "" {
		s, err := Start(Options{})
		must(t, err)
		fmt.Println(s.Socket, s.dir)
		t.Fatal(s.Wait())
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), asParent+"=1")
	out, err := cmd.StdoutPipe()
	must(t, err)
	parent, err := Spawn(cmd)
	must(t, err)
	defer parent.Kill()
	var socket, dir string
	_, err = fmt.Fscanln(bufio.NewReader(out), &socket, &dir)
	must(t, err)
	conn, err := net.Dial("unix", socket)
	must(t, err)
	defer conn.Close()

	parent.Kill()
	must(t, conn.SetDeadline(time.Now().Add(5*time.Second))) // sooner than the server would give up on the login
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the server outlived its parent")
	}
	_, remove, err := TempDir()
	must(t, err)
	remove()
	if exists(dir) {
		t.Errorf("%s is left", dir)
	}
}
