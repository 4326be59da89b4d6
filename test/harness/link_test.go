package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

func TestMain(m *testing.M) { Main(m) }

func TestLinkCutsAtTheTrigger(t *testing.T) {
	server := HostA(t)
	name := NewDatabase(t, server)
	direct := Open(t, server.DSN(name))
	Exec(t, direct, "CREATE TABLE t (v INT)")
	link := NewLink(t, server.Addr)
	db := Open(t, sandbox.DSN(link.Addr, name))

	for _, c := range []struct {
		trigger Trigger
		insert  string
	}{
		{Trigger{Text: "(1)"}, "(1)"},
		{Trigger{Text: "(2)", After: true}, strings.Repeat(" ", 200_000) + "(2)"},
		{Trigger{Direction: ToClient, Text: "Records: 2"}, "(3), (4)"},
	} {
		sprung := link.On(c.trigger, link.Cut)
		if _, err := db.Exec("INSERT INTO t VALUES " + c.insert); err == nil {
			t.Errorf("%+v: the client got its reply", c.trigger)
		}
		<-sprung
		if db.Ping() == nil {
			t.Error("a cut link took a connection")
		}
		link.Restore()
	}
	Eventually(t, func() error {
		if got := fmt.Sprint(Query(t, direct, "SELECT v FROM t ORDER BY v")); got != "[[2] [3] [4]]" {
			return fmt.Errorf("the server has %s", got)
		}
		return nil
	})
}

func TestFrozenLinkLosesNothing(t *testing.T) {
	link := NewLink(t, HostA(t).Addr)
	db := Open(t, sandbox.DSN(link.Addr, ""))
	conn := Conn(t, db)
	sprung := link.On(Trigger{Text: "SELECT 7"}, link.Freeze)
	answer := make(chan string)
	go func() { answer <- fmt.Sprint(TryQuery(conn, "SELECT 7, NULL")) }()
	<-sprung

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := db.PingContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("ping through a frozen link: %v", err)
	}
	link.Restore()
	if got := <-answer; got != "[[7 NULL]] <nil>" {
		t.Errorf("got %s", got)
	}
	if _, err := TryQuery(conn, "SELEC"); Code(err) != 1064 {
		t.Errorf("got %v", err)
	}
	link.Drop()
	if link.Connections() != 0 {
		t.Error("Drop left connections")
	}
	Must(t, db.Ping())
}
