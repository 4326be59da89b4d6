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

// A pattern is how some kind of application reads, where that differs from sysbench.
type pattern struct {
	setUp     string // run once on each connection
	reconnect bool   // each operation gets a new connection
	operation operation
	// beside makes a statement that one more client runs all the while, unmeasured.
	beside func() string
}

// An operation works on a row chosen at random.
type operation func(ctx context.Context, conn *sql.Conn, t *trial, id int) error

// reads returns the operation that runs one query, which must find a row.
func reads(query func(t *trial, id int) string) operation {
	return func(ctx context.Context, conn *sql.Conn, t *trial, id int) error {
		return conn.QueryRowContext(ctx, query(t, id)).Scan(new(string))
	}
}

var (
	pointRead = reads(func(_ *trial, id int) string { return pointSelect(id) })

	connectEach = pattern{reconnect: true, operation: pointRead}
	prepareEach = pattern{operation: func(ctx context.Context, conn *sql.Conn, _ *trial, id int) error {
		return conn.QueryRowContext(ctx, "SELECT c FROM sbtest1 WHERE id = ?", id).Scan(new(string))
	}}
	autocommitOff = pattern{setUp: "SET autocommit = 0", operation: func(ctx context.Context, conn *sql.Conn, t *trial, id int) error {
		if err := pointRead(ctx, conn, t, id); err != nil {
			return err
		}
		_, err := conn.ExecContext(ctx, "ROLLBACK")
		return err
	}}
	ormText     = pattern{operation: reads(func(_ *trial, id int) string { return ormSelect(2, id) })}
	longOrmText = pattern{operation: reads(func(t *trial, id int) string { return ormSelect(t.size, id) })}
	inLists     = pattern{operation: reads(func(t *trial, id int) string { return inSelect(1+id%100, t.rows) })}
	longInList  = pattern{operation: reads(func(t *trial, _ int) string { return inSelect(t.size, t.rows) })}
	manyShapes  = pattern{operation: reads(func(_ *trial, id int) string {
		return fmt.Sprintf("SELECT c AS c%d FROM sbtest1 WHERE id = %d", id%10_000, id)
	})}

	besideMerge  = pattern{operation: pointRead, beside: func() string { return "SELECT c FROM sbtest1 ORDER BY id" }}
	besideGather = pattern{operation: pointRead, beside: func() string { return "SELECT COUNT(*) FROM sbtest1 a JOIN sbtest1 b ON b.id = a.k" }}
	besideLarge  = pattern{operation: pointRead, beside: func() string {
		return "SELECT LENGTH('" + strings.Repeat("x", 16_000_000) + "') FROM sbtest1 WHERE id = 1"
	}}
)

// ormSelect returns a point select of about that many kB, half of which are a comment.
func ormSelect(kB, id int) string {
	return fmt.Sprintf("/* %s */ SELECT COALESCE(%s'') AS `c` FROM `sbtest1` WHERE `sbtest1`.`id` = %d LIMIT 1",
		strings.Repeat("controller='orders',action='show',", 15*kB), strings.Repeat("COALESCE(`sbtest1`.`c`, `sbtest1`.`pad`), ", 12*kB), id)
}

func inSelect(keys, rows int) string {
	ids := make([]string, keys)
	for i := range ids {
		ids[i] = strconv.Itoa(1 + rand.IntN(rows))
	}
	return "SELECT c FROM sbtest1 WHERE id IN (" + strings.Join(ids, ",") + ")"
}

// drive runs the case's clients, or one. An operation counts as many times as the case's size.
func (p pattern) drive(ctx context.Context, t *trial) (sample, float64, error) {
	db, err := t.target.open()
	if err != nil {
		return nil, 0, err
	}
	defer db.Close()
	db.SetMaxIdleConns(0)
	times := make([][]time.Duration, max(1, t.threads))
	var clients, neighbour errgroup.Group
	for i := range times {
		clients.Go(func() (err error) {
			for more := true; more && err == nil; more = t.running() {
				times[i], err = p.session(ctx, t, db, times[i])
			}
			return err
		})
	}
	if p.beside != nil {
		neighbour.Go(func() (err error) {
			for query := p.beside(); t.running() && err == nil; {
				err = eachRow(ctx, db, query, func(*sql.Rows) error { return nil })
			}
			return err
		})
	}
	err, took := clients.Wait(), t.elapsed()
	if err = cmp.Or(err, neighbour.Wait()); err != nil {
		return nil, 0, err
	}
	all := slices.Concat(times...)
	slices.Sort(all)
	operations := float64(len(all) * max(1, t.size))
	return sample{rate: operations / took.Seconds(), p99: all[len(all)*99/100].Seconds() * 1000}, operations, nil
}

// session runs operations on one connection, and appends how long each took.
func (p pattern) session(ctx context.Context, t *trial, db *sql.DB, times []time.Duration) ([]time.Duration, error) {
	start := time.Now()
	conn, err := db.Conn(ctx)
	if err != nil {
		return times, err
	}
	defer conn.Close()
	if p.setUp != "" {
		_, err = conn.ExecContext(ctx, p.setUp)
	}
	for more := true; more && err == nil; more = t.running() && !p.reconnect {
		// A context that can be cancelled would cost the driver a goroutine switch for each call.
		err = cmp.Or(ctx.Err(), p.operation(context.WithoutCancel(ctx), conn, t, 1+rand.IntN(t.rows)))
		now := time.Now()
		times, start = append(times, now.Sub(start)), now
	}
	return times, err
}
