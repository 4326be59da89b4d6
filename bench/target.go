package main

import (
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// The targets that the benchmark has of its own.
const (
	direct  = "direct"
	haproxy = "haproxy"
	caracal = "caracal"
)

// target is one way for a client to reach the tables.
type target struct {
	name    string
	addr    string
	store   *store
	tls     *sandbox.Certificates // nil for plain connections
	pid     int                   // 0 if there is no proxy
	pools   bool                  // a client does not cost a server connection
	restart func() error          // replaces the proxy's process
}

func find(targets []*target, name string) *target {
	return targets[slices.IndexFunc(targets, func(t *target) bool { return t.name == name })]
}

// over sets how clients connect from here on.
func (t *target) over(certificates *sandbox.Certificates) *target {
	t.tls = certificates
	return t
}

func (t *target) open() (*sql.DB, error) {
	c := mysql.NewConfig()
	c.User, c.Passwd, c.Net, c.Addr, c.DBName = sandbox.User, sandbox.Password, "tcp", t.addr, database
	c.Logger = &mysql.NopLogger{}
	if t.tls != nil {
		c.TLS = &tls.Config{RootCAs: t.tls.Pool, ServerName: "localhost"}
	}
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// sysbenchFlags tell sysbench how to log in.
func (t *target) sysbenchFlags() []string {
	host, port, _ := net.SplitHostPort(t.addr) // the benchmark made the address
	return []string{
		"--db-driver=mysql", "--mysql-host=" + host, "--mysql-port=" + port, fmt.Sprint("--mysql-ssl=", t.tls != nil),
		"--mysql-user=" + sandbox.User, "--mysql-password=" + sandbox.Password, "--mysql-db=" + database,
	}
}

// await waits until the target answers a query.
func (t *target) await(ctx context.Context) error {
	db, err := t.open()
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		err := db.QueryRowContext(ctx, "SELECT 1").Scan(new(string))
		if err == nil {
			return nil
		}
		if _, gone := sandbox.ReadUsage(t.pid); t.pid != 0 && gone != nil {
			return fmt.Errorf("%s has ended; its command must stay in the foreground, and not fail", t.name)
		}
		if sleep(ctx, 100*time.Millisecond) != nil {
			return fmt.Errorf("%s does not answer at %s: %w", t.name, t.addr, err)
		}
	}
}

func pointSelect(id int) string { return fmt.Sprintf("SELECT c FROM sbtest1 WHERE id = %d", id) }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
