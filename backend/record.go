package backend

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/backend/group"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// The record of a host's primary is a table in one of its shards. Rows are
// only ever inserted, and each only on the server that it names as the primary,
// so that no two servers can write rows that conflict in replication.
const (
	recordTable   = "_caracal_primary"
	recordColumns = "epoch BIGINT UNSIGNED NOT NULL, server VARBINARY(64) NOT NULL, standby VARBINARY(64) NOT NULL, " +
		"PRIMARY KEY (epoch, server, standby)"
)

// recordPause follows a write of the record that has failed.
const recordPause = 500 * time.Millisecond

func recordTableIn(database string) string {
	return "`" + strings.ReplaceAll(database, "`", "``") + "`." + recordTable
}

// readRecords looks for the table in every shard, so that it is not lost when
// the configuration gains a database.
func (p *probe) readRecords(t *reactor.Task, databases []string) error {
	if p.recordIn == "" {
		found, err := p.conn.Exec(t, "SELECT table_schema FROM information_schema.tables WHERE table_name = '"+recordTable+"' ORDER BY 1")
		if err != nil {
			return err
		}
		i := slices.IndexFunc(found.Rows, func(row [][]byte) bool {
			return slices.ContainsFunc(databases, func(name string) bool { return strings.EqualFold(name, string(row[0])) })
		})
		if i < 0 {
			return nil
		}
		p.recordIn = string(found.Rows[i][0])
	}
	result, err := p.conn.Exec(t, fmt.Sprintf("SELECT epoch, server, standby FROM %s WHERE epoch = (SELECT MAX(epoch) FROM %[1]s)", recordTableIn(p.recordIn)))
	if err != nil {
		return err
	}
	var records []group.Record
	for _, row := range result.Rows {
		r := group.Record{Primary: string(row[1])}
		if r.Epoch, err = strconv.ParseUint(string(row[0]), 10, 64); err != nil {
			return err
		}
		if len(row[2]) > 0 {
			r.Standbys = []string{string(row[2])}
		}
		records = append(records, r)
	}
	p.view.Records = group.Latest(records, nil)
	return nil
}

// record writes a record in the background, unless one is being written.
func (m *monitor) record(on *pulse, r group.Record) {
	if m.recording || reactor.Now() < m.recordAfter || len(m.host.config.Databases) == 0 {
		return
	}
	m.recording = true
	m.loop.Go(reactor.Func(func(t *reactor.Task) {
		err := m.write(t, on, r)
		if m.recording = false; err == nil {
			m.recordError = ""
			m.review()
			return
		}
		if m.recordAfter = reactor.After(recordPause); err.Error() != m.recordError {
			m.recordError = err.Error()
			m.log.Warn("cannot record the primary; the account needs CREATE, SELECT and INSERT on the shards", "server", on.address.Addr, "error", err)
		}
	}))
}

func (m *monitor) write(t *reactor.Task, on *pulse, r group.Record) error {
	c, err := on.servers[forReserve].pools[m.loop.Index()].borrow(t, Need{State: Plain, Urgent: true})
	if err != nil {
		return err
	}
	defer c.Release()
	c.Deadline = reactor.After(m.host.config.ConnectTimeout)
	// What the heartbeat saw may be old, and the account may be one that read_only does not stop.
	if role, err := c.Exec(t, "SELECT @@read_only"); err != nil {
		return err
	} else if !isOff(role.Rows[0][0]) {
		return errors.New("the server is read-only")
	}
	database := ""
	for _, p := range m.pulses {
		database = cmp.Or(database, p.recordIn)
	}
	table := recordTableIn(cmp.Or(on.recordIn, database, m.host.config.Databases[0]))
	var rows []string
	for _, standby := range append([]string{""}, slices.Sorted(slices.Values(r.Standbys))...) {
		rows = append(rows, fmt.Sprintf("(%d,x'%x',x'%x')", r.Epoch, r.Primary, standby))
	}
	insert := "INSERT IGNORE INTO " + table + " VALUES " + strings.Join(rows, ",")
	if _, err = c.Exec(t, insert); codec.ErrorCode(err) == codec.ErNoSuchTable {
		if _, err = c.Exec(t, "CREATE TABLE IF NOT EXISTS "+table+" ("+recordColumns+") ENGINE=InnoDB"); err == nil {
			_, err = c.Exec(t, insert)
		}
	}
	if err == nil {
		on.view.Records = group.Latest(append([]group.Record{r}, on.view.Records...), nil)
	}
	return err
}
