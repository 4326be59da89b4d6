//go:build soak

package soak

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
)

// register is rows that only one client writes, all at once and each time with
// a higher version. So that client knows what any read of them must give.
type register struct {
	table       string
	owner       int
	first, rows int // the ids are consecutive

	latest  int   // the version of the last write that was tried
	known   int   // that of the last one that was acknowledged
	inDoubt []int // those of later ones with an unknown outcome
}

// errStale marks rows that are the client's own, but of the wrong version.
var errStale = errors.New("a lost, undone or partial write")

func newRegisters(owner int, table string, n, rows int) (all []*register) {
	for i := range n {
		all = append(all, &register{table: table, owner: owner, first: owner*1000 + i*rows, rows: rows})
	}
	return all
}

func (r *register) last() int { return r.first + r.rows - 1 }

func (r *register) token(id, version int) string {
	return fmt.Sprintf("%d/c%d/%d", id, r.owner, version)
}

func (r *register) insert() string {
	var values []string
	for id := r.first; id <= r.last(); id++ {
		values = append(values, fmt.Sprintf("(%d, %d, 0, '%s')", id, r.owner, r.token(id, 0)))
	}
	return fmt.Sprintf("INSERT INTO %s (id, owner, version, token) VALUES %s", r.table, strings.Join(values, ", "))
}

// update returns the current write's statement for some of the rows. Its guard
// keeps a write in doubt from overtaking a later one, and exposes one that runs twice.
func (r *register) update(where string) string {
	return fmt.Sprintf("UPDATE %s SET version = %d, token = CONCAT(id, '/c%d/%[2]d') WHERE %[4]s AND version < %[2]d", r.table, r.latest, r.owner, where)
}

// write tries the next version, and notes the outcome.
func (r *register) write(c *client, try func() (inDoubt bool, err error)) error {
	r.latest++
	inDoubt, err := try()
	if err == nil {
		r.known, r.inDoubt = r.latest, nil
		c.record.count(totals, "acknowledged writes")
	} else if inDoubt {
		r.inDoubt = append(r.inDoubt, r.latest)
		c.record.count(totals, "writes in doubt")
	}
	return err
}

// set writes all rows with one autocommit statement.
func (r *register) set(c *client, where string) error {
	return r.write(c, func() (bool, error) {
		err := c.change(r.rows, r.update(where))
		return doubtful(err), err
	})
}

// check judges rows of id, version and token, in the order of their ids.
func (r *register) check(rows [][]string) error {
	if len(rows) != r.rows {
		return fmt.Errorf("got %d rows, want %d from id %d: %.300s", len(rows), r.rows, r.first, fmt.Sprint(rows))
	}
	var versions []int
	for i, row := range rows {
		version := -1
		if len(row) == 3 {
			version, _ = strconv.Atoi(row[1]) // the token shows any other text
		}
		if !slices.Equal(row, []string{strconv.Itoa(r.first + i), strconv.Itoa(version), r.token(r.first+i, version)}) {
			return fmt.Errorf("a crossed reply: got %q for id %d", row, r.first+i)
		}
		versions = append(versions, version)
	}
	if versions = slices.Compact(versions); len(versions) > 1 || versions[0] != r.known && !slices.Contains(r.inDoubt, versions[0]) {
		return fmt.Errorf("%w: %s from id %d has versions %v, want %d or one of %v", errStale, r.table, r.first, versions, r.known, r.inDoubt)
	}
	return nil
}

func (r *register) query() string {
	return fmt.Sprintf("SELECT id, version, token FROM %s WHERE id BETWEEN %d AND %d ORDER BY id", r.table, r.first, r.last())
}

// read checks a query's rows. A commit on several hosts that an outage has cut
// short shows in part until it is recovered, so then a locking read decides.
func (r *register) read(c *client, sql string, args ...any) error {
	result, err := c.query(sql, args...)
	if err != nil {
		return err
	}
	err = r.check(result.Strings())
	spansHosts := r.rows > 1 || r.table == "settings"
	if errors.Is(err, errStale) && spansHosts && (len(r.inDoubt) > 0 || c.record.cause(c, codec.ErNetRead) != "") {
		c.record.count(totals, "reads that waited for a recovery")
		sql = r.query() + " FOR UPDATE"
		if result, err = c.query(sql); err != nil {
			return err
		}
		err = r.check(result.Strings())
	}
	if err != nil {
		return fmt.Errorf("%s %v: %w", sql, args, err)
	}
	return nil
}
