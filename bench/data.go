package main

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// shardedTables are spread by id modulo the number of shards. Any other lies on the first shard.
var shardedTables = []string{"sbtest1", "streamed", "loaded", "customers", "orders"}

// dataset is the tables that a workload needs. Several may use the same names.
type dataset struct {
	tables []string
	load   func(ctx context.Context, r *rig, t *target, db *sql.DB) error
	// whole takes its place where nothing is sharded, if it is not nil.
	whole *dataset
}

// store is one copy of the tables, unsharded or in shards, which several targets may share.
type store struct {
	sharded bool
	servers []*sandbox.Server
	loader  *target             // fills it
	settle  func() error        // waits for its replica; nil if it has none
	holds   map[string]*dataset // by a dataset's first table; nil if that is spoiled
}

// provide loads a dataset, unless the store holds it unspoiled.
func (s *store) provide(ctx context.Context, r *rig, d *dataset, spoil bool) error {
	if !s.sharded && d.whole != nil {
		d = d.whole
	}
	if held, exists := s.holds[d.tables[0]]; held != d {
		s.holds[d.tables[0]] = nil
		if err := s.load(ctx, r, d, exists); err != nil {
			return fmt.Errorf("loading %s: %w", d.tables[0], err)
		}
	}
	s.holds[d.tables[0]] = d
	if spoil {
		s.holds[d.tables[0]] = nil
	}
	if s.settle != nil {
		return s.settle()
	}
	return nil
}

func (s *store) load(ctx context.Context, r *rig, d *dataset, replace bool) error {
	db, err := s.loader.open()
	if err != nil {
		return err
	}
	defer db.Close()
	if replace {
		if err := execAll(ctx, db, "DROP TABLE IF EXISTS "+strings.Join(d.tables, ", ")); err != nil {
			return err
		}
	}
	return d.load(ctx, r, s.loader, db)
}

var (
	sysbenchData = preparedBy("oltp_point_select")

	streamData          = streamed("streamed", nil)
	unshardedStreamData = streamed("streamed_whole", streamData)
)

// preparedBy returns the table that a script of sysbench's makes.
func preparedBy(file string, flags ...string) *dataset {
	return &dataset{tables: []string{"sbtest1"}, load: func(ctx context.Context, r *rig, t *target, _ *sql.DB) error {
		return r.sysbench(ctx, t, &transcript{}, file, "prepare", flags...)
	}}
}

// streamed returns a table of -stream-rows rows with sysbench's columns.
func streamed(table string, whole *dataset) *dataset {
	return &dataset{tables: []string{table}, whole: whole, load: func(ctx context.Context, r *rig, _ *target, db *sql.DB) error {
		create := "CREATE TABLE " + table + " (id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL)"
		return fill(ctx, db, create, table, r.streamRows, func(id int) string { return wideRow(rowInSQL, id, r.streamRows) })
	}}
}

// The forms of a wideRow.
const (
	rowInSQL  = "(%d,%d,'%0119[1]d','%059[1]d')"
	rowInFile = "%d\t%d\t%0119[1]d\t%059[1]d\n"
)

// wideRow returns a row as long as sysbench's. Its k is the id of some other row.
func wideRow(form string, id, rows int) string { return fmt.Sprintf(form, id, 1+id*7919%rows) }

const rowsPerInsert = 2000

func fill(ctx context.Context, db *sql.DB, create, table string, rows int, row func(id int) string) error {
	err := execAll(ctx, db, create)
	for id := 1; id <= rows && err == nil; id += rowsPerInsert {
		err = execAll(ctx, db, insert(table, id, min(rows, id+rowsPerInsert-1), row))
	}
	return err
}

// insert returns the statement that adds the rows from one id to another.
func insert(table string, first, last int, row func(id int) string) string {
	var values []string
	for id := first; id <= last; id++ {
		values = append(values, row(id))
	}
	return "INSERT INTO " + table + " VALUES " + strings.Join(values, ",")
}

func execAll(ctx context.Context, db *sql.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
