package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"

	"github.com/go-sql-driver/mysql"
)

// loadData is an empty table with sysbench's columns.
var loadData = &dataset{tables: []string{"loaded"}, load: func(ctx context.Context, _ *rig, _ *target, db *sql.DB) error {
	return execAll(ctx, db, "CREATE TABLE loaded (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL, KEY (k))")
}}

// A loader writes out the rows, and returns what sends them. Only that is timed.
type loader func(t *trial) func(context.Context, *sql.DB) error

// loadOf returns a driver with one client that fills an empty table.
func loadOf(prepare loader) driver {
	return withDB(func(ctx context.Context, t *trial, db *sql.DB) (sample, float64, error) {
		send := prepare(t)
		t.begin()
		if err := send(ctx, db); err != nil {
			return nil, 0, err
		}
		elapsed, loaded := t.elapsed(), 0
		t.end()
		if err := db.QueryRowContext(ctx, "SELECT COUNT(*) FROM loaded").Scan(&loaded); err != nil {
			return nil, 0, err
		}
		if loaded != t.rows {
			return nil, 0, fmt.Errorf("%d rows were sent, and %d arrived", t.rows, loaded)
		}
		return sample{rate: float64(loaded) / elapsed.Seconds()}, float64(loaded), nil
	})
}

// byInserts sends as many rows at a time as the case's size, or 1,000.
func byInserts(t *trial) func(context.Context, *sql.DB) error {
	var statements []string
	for id, each := 1, cmp.Or(t.size, 1000); id <= t.rows; id += each {
		statements = append(statements, insert("loaded (id, k, c, pad)", id, min(t.rows, id+each-1), func(id int) string { return wideRow(rowInSQL, id, t.rows) }))
	}
	return func(ctx context.Context, db *sql.DB) error { return execAll(ctx, db, statements...) }
}

func byLoadData(t *trial) func(context.Context, *sql.DB) error {
	var file []byte
	for id := 1; id <= t.rows; id++ {
		file = append(file, wideRow(rowInFile, id, t.rows)...)
	}
	return func(ctx context.Context, db *sql.DB) error {
		mysql.RegisterReaderHandler("rows", func() io.Reader { return bytes.NewReader(file) })
		defer mysql.DeregisterReaderHandler("rows")
		return execAll(ctx, db, "LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE loaded")
	}
}
