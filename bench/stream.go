package main

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
)

// withDB returns a driver whose clients use Go's driver.
func withDB(drive func(context.Context, *trial, *sql.DB) (sample, float64, error)) driver {
	return func(ctx context.Context, t *trial) (sample, float64, error) {
		db, err := t.target.open()
		if err != nil {
			return nil, 0, err
		}
		defer db.Close()
		return drive(ctx, t, db)
	}
}

// streamOf returns a driver with one client that repeats a query, which must
// give the stated number of rows. Its operations are rows.
func streamOf(statement func(t *trial) (query string, rows int)) driver {
	return withDB(func(ctx context.Context, t *trial, db *sql.DB) (sample, float64, error) {
		query, rows := statement(t)
		total := 0.0
		for ; total == 0 || t.running(); total += float64(rows) {
			count := 0
			if err := eachRow(ctx, db, query, func(*sql.Rows) error { count++; return nil }); err != nil {
				return nil, 0, err
			}
			if count != rows {
				return nil, 0, fmt.Errorf("read %d rows of %d", count, rows)
			}
		}
		return sample{rate: total / t.elapsed().Seconds()}, total, nil
	})
}

func stream(order string) driver {
	return streamOf(func(t *trial) (string, int) { return "SELECT * FROM streamed" + order, t.streamRows })
}

var (
	streamOneShard = streamOf(func(t *trial) (string, int) {
		if t.target.store.sharded {
			return "SELECT * FROM streamed_whole", t.streamRows
		}
		return "SELECT * FROM streamed", t.streamRows
	})
	mergeRows = streamOf(func(t *trial) (string, int) {
		return fmt.Sprintf("SELECT * FROM streamed WHERE id <= %d ORDER BY id", t.size), t.size
	})
	gatherRows = streamOf(func(t *trial) (string, int) {
		return fmt.Sprintf("SELECT a.id, b.pad FROM streamed a JOIN streamed b ON b.id = a.k WHERE a.id <= %d", t.size), t.size
	})
)

// pause returns a driver that reads a 700 MiB result and rests after the first
// row. The rows' ids are multiples of step, which decides their shards.
func pause(step int) driver {
	const rows, large, small = 56, 24 << 20, 1 << 20 // half of each size
	var ids []string
	for i := 1; i <= rows; i++ {
		ids = append(ids, strconv.Itoa(i*step))
	}
	query := fmt.Sprintf("SELECT REPEAT('x', IF(id %% 8 > 3, %d, %d)) FROM sbtest1 WHERE id IN (%s)", large, small, strings.Join(ids, ","))
	return withDB(func(ctx context.Context, t *trial, db *sql.DB) (sample, float64, error) {
		total := 0
		err := eachRow(ctx, db, query, func(row *sql.Rows) error {
			if total == 0 {
				if err := sleep(ctx, t.length()); err != nil {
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
	})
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
