package session_test

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestSetGlobalReachesOnlyNewSessions(t *testing.T) {
	t.Parallel()
	server := harness.NewServer(t)
	c := harness.NewCluster(t, harness.Options{Servers: []*sandbox.Server{server}, Config: "server.loops = 1\nhosts.a.max_connections = 1"})
	const settings = "SELECT CONCAT_WS(' ', @@time_zone, 1 / 3, @@transaction_isolation, @@foreign_key_checks + 0)"
	const before, after = "SYSTEM 0.3333 REPEATABLE-READ 1", "+05:00 0.33 READ-COMMITTED 0"
	old := harness.Dial(t, c.Login(0))
	harness.Gives(t, old, settings, before)
	harness.Must(t, server.Exec("SET GLOBAL TRANSACTION ISOLATION LEVEL READ COMMITTED",
		"SET GLOBAL time_zone = '+05:00', GLOBAL div_precision_increment = 2, GLOBAL foreign_key_checks = 0"))
	harness.Eventually(t, func() error {
		conn := harness.Dial(t, c.Login(0))
		defer conn.Abort()
		if got, err := conn.Value(settings); err != nil || got != after {
			return fmt.Errorf("a new session has %q, %w", got, err)
		}
		return nil
	})
	// The one pooled connection is as old as the first settings, after a reload too.
	harness.Must(t, c.Configure(`databases.shop.gather_limit = "1MiB"`))
	c.Signal(syscall.SIGHUP)
	harness.Eventually(t, func() error {
		if !strings.Contains(c.Log(), "msg=reloaded") {
			return errors.New("no reload")
		}
		return nil
	})
	harness.Gives(t, harness.Dial(t, c.Login(0)), settings, after)
	harness.Gives(t, old, settings, before)
	harness.Run(t, old, "SET time_zone = DEFAULT")
	harness.Gives(t, old, "SELECT @@time_zone", "+05:00")
}

func TestHostsFollowTheFirstOnesDefaults(t *testing.T) {
	t.Parallel()
	other := harness.NewServer(t, "--default-time-zone=+05:00", "--div-precision-increment=2")
	c := harness.NewCluster(t, harness.Options{Servers: []*sandbox.Server{harness.HostA(t), other}, Tables: `t = { key = "id", rule = "mod" }`})
	conn := harness.Dial(t, c.Login(0))
	harness.Run(t, conn, "CREATE TABLE t (id INT PRIMARY KEY)")
	harness.Run(t, conn, "INSERT INTO t VALUES (0), (3)")
	const query = "SELECT CONCAT(FROM_UNIXTIME(86400), ' ', 1 / 3) FROM t WHERE id = "
	first, err := conn.Value(query + "0")
	harness.Must(t, err)
	harness.Eventually(t, func() error {
		if got, err := conn.Value(query + "3"); err != nil || got != first {
			return fmt.Errorf("the other host gives %q, not %q: %w", got, first, err)
		}
		return nil
	})
}
