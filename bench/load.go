package main

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"time"

	"github.com/go-sql-driver/mysql"
)

// The table of the load workloads has sysbench's columns.
const (
	loadLayout   = "\nloaded = { key = \"id\", rule = \"mod\" }"
	createLoaded = "CREATE TABLE loaded (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL, KEY (k))"
	loadedAtOnce = 1000
)

// A loader writes out some rows, and returns what sends them. Only that is timed.
type loader func(rows int) func(context.Context, *sql.DB) error

// loadOf returns a driver with one client that fills an empty table.
func loadOf(prepare loader) driver {
	return func(ctx context.Context, r *rig, _ benchCase, t *target) (sample, float64, error) {
		db, err := t.open()
		if err != nil {
			return nil, 0, err
		}
		defer db.Close()
		if err := execAll(ctx, db, "DROP TABLE IF EXISTS loaded", createLoaded); err != nil {
			return nil, 0, err
		}
		send := prepare(r.rows)
		start := time.Now()
		if err := send(ctx, db); err != nil {
			return nil, 0, err
		}
		elapsed, loaded := time.Since(start), 0
		if err := db.QueryRowContext(ctx, "SELECT COUNT(*) FROM loaded").Scan(&loaded); err != nil {
			return nil, 0, err
		}
		if loaded != r.rows {
			return nil, 0, fmt.Errorf("%d rows were sent, and %d arrived", r.rows, loaded)
		}
		return sample{rate: float64(loaded) / elapsed.Seconds()}, float64(loaded), execAll(ctx, db, "DROP TABLE loaded")
	}
}

func appendLoaded(dst []byte, format string, id, rows int) []byte {
	return fmt.Appendf(dst, format, id, id*7919%rows, fmt.Sprintf("%0119d", id), fmt.Sprintf("%059d", id))
}

func byInserts(rows int) func(context.Context, *sql.DB) error {
	var statements []string
	for id := 1; id <= rows; {
		text := []byte("INSERT INTO loaded VALUES ")
		for last := min(rows, id+loadedAtOnce-1); id <= last; id++ {
			text = appendLoaded(text, "(%d,%d,'%s','%s'),", id, rows)
		}
		statements = append(statements, string(text[:len(text)-1]))
	}
	return func(ctx context.Context, db *sql.DB) error { return execAll(ctx, db, statements...) }
}

func byLoadData(rows int) func(context.Context, *sql.DB) error {
	var file []byte
	for id := 1; id <= rows; id++ {
		file = appendLoaded(file, "%d\t%d\t%s\t%s\n", id, rows)
	}
	return func(ctx context.Context, db *sql.DB) error {
		mysql.RegisterReaderHandler("rows", func() io.Reader { return bytes.NewReader(file) })
		defer mysql.DeregisterReaderHandler("rows")
		return execAll(ctx, db, "LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE loaded")
	}
}

func execAll(ctx context.Context, db *sql.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
