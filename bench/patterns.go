package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// A pattern is how some kind of application reads, where that differs from
// sysbench. It runs one operation, for a row chosen at random.
type pattern struct {
	setUp     string // run once on each connection
	reconnect bool   // each operation gets a new connection
	operation func(ctx context.Context, conn *sql.Conn, id, rows int) error
	// beside is a statement that one more client runs all the while, unmeasured.
	beside string
}

// reads returns the operation that runs one query.
func reads(query func(id, rows int) string) func(context.Context, *sql.Conn, int, int) error {
	return func(ctx context.Context, conn *sql.Conn, id, rows int) error {
		return conn.QueryRowContext(ctx, query(id, rows)).Scan(new(string))
	}
}

var (
	pointRead = reads(func(id, _ int) string { return pointSelect(id) })

	ormComment = "/* " + strings.Repeat("controller='orders',action='show',", 30) + " */ "
	ormFields  = strings.Repeat("COALESCE(`sbtest1`.`c`, `sbtest1`.`pad`), ", 24)

	connectEach = pattern{reconnect: true, operation: pointRead}
	prepareEach = pattern{operation: func(ctx context.Context, conn *sql.Conn, id, _ int) error {
		return conn.QueryRowContext(ctx, "SELECT c FROM sbtest1 WHERE id = ?", id).Scan(new(string))
	}}
	autocommitOff = pattern{setUp: "SET autocommit = 0", operation: func(ctx context.Context, conn *sql.Conn, id, rows int) error {
		if err := pointRead(ctx, conn, id, rows); err != nil {
			return err
		}
		_, err := conn.ExecContext(ctx, "ROLLBACK")
		return err
	}}
	ormText = pattern{operation: reads(func(id, _ int) string {
		return fmt.Sprintf("%sSELECT COALESCE(%s'') AS `c` FROM `sbtest1` WHERE `sbtest1`.`id` = %d LIMIT 1", ormComment, ormFields, id)
	})}
	inLists = pattern{operation: reads(func(id, rows int) string {
		ids := make([]string, 1+id%100)
		for i := range ids {
			ids[i] = strconv.Itoa(1 + rand.IntN(rows))
		}
		return "SELECT c FROM sbtest1 WHERE id IN (" + strings.Join(ids, ",") + ")"
	})}
	manyShapes = pattern{operation: reads(func(id, _ int) string {
		return fmt.Sprintf("SELECT c AS c%d FROM sbtest1 WHERE id = %d", id%10_000, id)
	})}
	besideMerge  = pattern{operation: pointRead, beside: "SELECT c FROM sbtest1 ORDER BY id"}
	besideGather = pattern{operation: pointRead, beside: "SELECT COUNT(*) FROM sbtest1 a JOIN sbtest1 b ON b.id = a.k"}
	besideLarge  = pattern{operation: pointRead, beside: "SELECT LENGTH('" + strings.Repeat("x", 16_000_000) + "') FROM sbtest1 WHERE id = 1"}
)

func (p pattern) drive(ctx context.Context, r *rig, c benchCase, t *target) (sample, float64, error) {
	db, err := t.open()
	if err != nil {
		return nil, 0, err
	}
	defer db.Close()
	db.SetMaxIdleConns(0)
	start := time.Now()
	running := func() bool { return time.Since(start) < time.Duration(r.seconds)*time.Second }
	times := make([][]time.Duration, c.threads)
	var clients, neighbour errgroup.Group
	for i := range times {
		clients.Go(func() (err error) {
			for running() && err == nil {
				times[i], err = p.session(ctx, db, r.rows, running, times[i])
			}
			return err
		})
	}
	neighbour.Go(func() (err error) {
		for p.beside != "" && running() && err == nil {
			err = eachRow(ctx, db, p.beside, func(*sql.Rows) error { return nil })
		}
		return err
	})
	err, took := clients.Wait(), time.Since(start)
	all := slices.Concat(times...)
	if err = cmp.Or(err, neighbour.Wait()); err != nil {
		return nil, 0, err
	}
	slices.Sort(all)
	return sample{rate: float64(len(all)) / took.Seconds(), p99: all[len(all)*99/100].Seconds() * 1000}, float64(len(all)), nil
}

// session runs operations on one connection, and appends how long each took.
func (p pattern) session(ctx context.Context, db *sql.DB, rows int, running func() bool, times []time.Duration) ([]time.Duration, error) {
	start := time.Now()
	conn, err := db.Conn(ctx)
	if err != nil {
		return times, err
	}
	defer conn.Close()
	if p.setUp != "" {
		_, err = conn.ExecContext(ctx, p.setUp)
	}
	for more := true; more && err == nil; more = running() && !p.reconnect {
		// A context that can be cancelled would cost the driver a goroutine switch for each call.
		err = cmp.Or(ctx.Err(), p.operation(context.WithoutCancel(ctx), conn, 1+rand.IntN(rows), rows))
		now := time.Now()
		times, start = append(times, now.Sub(start)), now
	}
	return times, err
}
