package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// The targets that the benchmark starts itself.
const (
	direct  = "direct"
	haproxy = "haproxy"
	caracal = "caracal"
)

// target is one way for a client to reach the table.
type target struct {
	name                     string
	addr                     string
	user, password, database string
	pid                      int          // 0 if there is no proxy
	pools                    bool         // a client does not cost a server connection
	restart                  func() error // nil unless its memory can be set back so
}

func newTarget(name, addr string, pid int) *target {
	return &target{name: name, addr: addr, pid: pid, user: sandbox.User, password: sandbox.Password, database: database}
}

// parseTarget reads the value of -proxy.
func parseTarget(spec string) (*target, error) {
	errForm := errors.New("write it like proxysql,1234,127.0.0.1:6033")
	parts := strings.SplitN(spec, ",", 3)
	if len(parts) != 3 {
		return nil, errForm
	}
	pid, pidErr := strconv.Atoi(parts[1])
	u, urlErr := url.Parse("mysql://" + parts[2])
	if parts[0] == "" || pidErr != nil || pid < 1 || urlErr != nil || u.Port() == "" {
		return nil, errForm
	}
	t := newTarget(parts[0], u.Host, pid)
	t.pools = true
	t.database = cmp.Or(strings.TrimPrefix(u.Path, "/"), t.database)
	if u.User != nil {
		t.user = u.User.Username()
		t.password, _ = u.User.Password()
	}
	return t, nil
}

func (t *target) open() (*sql.DB, error) {
	c := mysql.NewConfig()
	c.User, c.Passwd, c.Net, c.Addr, c.DBName = t.user, t.password, "tcp", t.addr, t.database
	c.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// sysbenchFlags tell sysbench how to log in.
func (t *target) sysbenchFlags() []string {
	host, port, _ := net.SplitHostPort(t.addr) // checked when the target was made
	return []string{
		"--mysql-host=" + host, "--mysql-port=" + port,
		"--mysql-user=" + t.user, "--mysql-password=" + t.password, "--mysql-db=" + t.database,
	}
}

// await waits until the table's last row can be read. Another proxy may need a
// while to notice that the server has come up.
func (t *target) await(ctx context.Context, lastRow int) error {
	db, err := t.open()
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for {
		err := db.QueryRowContext(ctx, pointSelect(lastRow)).Scan(new(string))
		if err == nil {
			return nil
		}
		if sleep(ctx, 200*time.Millisecond) != nil {
			return fmt.Errorf("cannot read %s.sbtest1 through %s at %s: %w", t.database, t.name, t.addr, err)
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
