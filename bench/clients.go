package main

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// stream reads the whole table over and over. Its operations are rows.
func stream(ctx context.Context, r *rig, _ benchCase, t *target) (sample, float64, error) {
	db, err := t.open()
	if err != nil {
		return nil, 0, err
	}
	defer db.Close()
	total, start := 0.0, time.Now()
	for time.Since(start) < time.Duration(r.seconds)*time.Second {
		count := 0
		if err := eachRow(ctx, db, "SELECT * FROM sbtest1", func(*sql.Rows) error { count++; return nil }); err != nil {
			return nil, 0, err
		}
		if count != r.rows {
			return nil, 0, fmt.Errorf("read %d rows of %d", count, r.rows)
		}
		total += float64(count)
	}
	return sample{rate: total / time.Since(start).Seconds()}, total, nil
}

// pause returns a driver that reads a 700 MiB result and rests after the first
// row. The rows' ids are multiples of step, which decides their shards.
func pause(step int) driver {
	const rows, large, small = 56, 24 << 20, 1 << 20 // half of each size
	var ids []string
	for i := 1; i <= rows; i++ {
		ids = append(ids, strconv.Itoa(i*step))
	}
	query := fmt.Sprintf("SELECT REPEAT('x', IF(id DIV 4 MOD 2, %d, %d)) FROM sbtest1 WHERE id IN (%s)", large, small, strings.Join(ids, ","))
	return func(ctx context.Context, r *rig, _ benchCase, t *target) (sample, float64, error) {
		db, err := t.open()
		if err != nil {
			return nil, 0, err
		}
		defer db.Close()
		total := 0
		err = eachRow(ctx, db, query, func(row *sql.Rows) error {
			if total == 0 {
				if err := sleep(ctx, time.Duration(r.seconds)*time.Second); err != nil {
					return err
				}
			}
			var cell sql.RawBytes
			err := row.Scan(&cell)
			total += len(cell)
			return err
		})
		if want := rows / 2 * (large + small); err == nil && total != want {
			err = fmt.Errorf("read %d bytes of %d", total, want)
		}
		return sample{}, 0, err
	}
}

// idle measures how much memory grows with clients that have each run one statement.
func idle(ctx context.Context, r *rig, _ benchCase, t *target) (sample, float64, error) {
	db, err := t.open()
	if err != nil {
		return nil, 0, err
	}
	defer db.Close()
	before, err := sandbox.ReadUsage(t.pid)
	if err != nil {
		return nil, 0, err
	}
	for i := range r.idleClients {
		conn, err := db.Conn(ctx)
		if err == nil {
			defer conn.Close()
			err = conn.QueryRowContext(ctx, pointSelect(1+i%r.rows)).Scan(new(string))
		}
		if err != nil {
			return nil, 0, fmt.Errorf("client %d: %w (-idle-clients must be below `ulimit -Hn` and the proxy's limit)", i+1, err)
		}
	}
	if err := sleep(ctx, time.Duration(r.seconds)*time.Second); err != nil {
		return nil, 0, err
	}
	after, err := sandbox.ReadUsage(t.pid)
	return sample{clientMemory: float64(after.RSS-before.RSS) / (1 << 10) / float64(r.idleClients)}, 0, err
}

func eachRow(ctx context.Context, db *sql.DB, query string, visit func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
