package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// idlePeriod is how often a mostly idle client sends a statement.
const idlePeriod = 10 * time.Second

// crowd is many connections, each of which has run a statement.
type crowd []*sql.Conn

// connect opens -idle-clients connections. The caller must close them, even after an error.
func connect(ctx context.Context, t *trial, db *sql.DB) (c crowd, err error) {
	for i := range t.crowd {
		conn, err := db.Conn(ctx)
		if err == nil {
			c = append(c, conn)
			err = pointRead(ctx, conn, t, 1+i%t.rows)
		}
		if err != nil {
			return c, fmt.Errorf("client %d: %w (-idle-clients must be below `ulimit -Hn` and the proxy's limit)", i+1, err)
		}
	}
	return c, nil
}

func (c crowd) close() {
	for _, conn := range c {
		_ = conn.Close()
	}
}

// stir has each client in turn run a statement, at the pace of one in each idlePeriod.
func (c crowd) stir(ctx context.Context, t *trial) (sent int, err error) {
	for ; len(c) > 0 && t.running() && err == nil; sent++ {
		due := idlePeriod * time.Duration(sent) / time.Duration(len(c))
		err = cmp.Or(sleep(ctx, min(due, t.length())-t.elapsed()), pointRead(ctx, c[sent%len(c)], t, 1+sent%t.rows))
	}
	return sent, err
}

// idle measures how much memory grows with idle clients.
var idle = withDB(func(ctx context.Context, t *trial, db *sql.DB) (sample, float64, error) {
	c, err := connect(ctx, t, db)
	defer c.close()
	if err != nil {
		return nil, 0, err
	}
	err = sleep(ctx, t.length())
	t.end()
	return sample{clientMemory: float64(t.last.proxy.RSS-t.first.proxy.RSS) / (1 << 10) / float64(len(c))}, 0, err
})

// besideIdle runs point selects beside a crowd. A target that does not pool
// would need a server thread for each of them, so it runs without.
var besideIdle = withDB(func(ctx context.Context, t *trial, db *sql.DB) (s sample, operations float64, err error) {
	var c crowd
	defer func() { c.close() }()
	if t.target.pools {
		if c, err = connect(ctx, t, db); err != nil {
			return nil, 0, err
		}
	}
	t.begin()
	var stirring errgroup.Group
	sent := 0
	stirring.Go(func() (err error) {
		sent, err = c.stir(ctx, t)
		return err
	})
	s, operations, err = pattern{operation: pointRead}.drive(ctx, t)
	err = cmp.Or(err, stirring.Wait())
	t.end()
	return s, operations + float64(sent), err
})
