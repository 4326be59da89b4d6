package backend

import (
	"fmt"
	"slices"
	"time"

	"github.com/caracal-proxy/caracal/backend/group"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// A deposed primary keeps the record that names it. An instance that starts when
// it can reach no other server of the host would believe that, so every later
// epoch is also told to the other hosts, which are the witnesses.
const (
	epochsTable   = "_caracal_epochs_v1"
	epochsColumns = "host VARBINARY(255) NOT NULL, epoch BIGINT UNSIGNED NOT NULL, server VARBINARY(64) NOT NULL, " +
		"PRIMARY KEY (host, epoch, server)"
	witnessPause = 250 * time.Millisecond
	// witnessRetry follows a question or a report that has failed.
	witnessRetry = 2 * time.Second
)

// testimony is what the witnesses have said of a host.
type testimony struct {
	asked   bool // each has answered, or failed to
	records []group.Record
}

// unreached reports whether a server has never answered, and may hold a later record.
func unreached(v group.View) bool { return v.ID == "" && v.Health != group.Unprobed }

// elect decides by the servers' records, and by the witnesses' while a server is unreached.
func (m *monitor) elect() group.Verdict {
	views := m.views()
	doubtful := slices.ContainsFunc(views, unreached)
	if doubtful {
		m.latest = append(m.latest, m.testimony.records...)
	}
	if m.latest = group.Latest(m.latest, views); doubtful && !m.testimony.asked {
		return group.Verdict{Mode: group.Absent, Primary: -1}
	}
	return group.Elect(m.latest, views, m.host.config.AutoFailover)
}

// askWitnesses goes on until each has answered, or every server has. It asks all
// their servers, since a witness may itself be waiting to know its primary.
func (m *monitor) askWitnesses(t *reactor.Task) {
	answered := map[*Host]bool{}
	for !m.stopped {
		left := slices.DeleteFunc(slices.Clone(*m.host.witnesses.Load()), func(w *Host) bool { return answered[w] })
		t.Fork(len(left), func(t *reactor.Task, i int) {
			w := left[i]
			t.Fork(len(w.members), func(t *reactor.Task, i int) {
				if records, err := m.ask(t, w, w.members[i]); err == nil {
					answered[w], m.testimony.records = true, append(m.testimony.records, records...)
				}
			})
		})
		m.testimony.asked = true
		m.review()
		if len(left) == 0 || t.Sleep(witnessRetry) != nil || !slices.ContainsFunc(m.views(), unreached) {
			return
		}
	}
}

func (m *monitor) ask(t *reactor.Task, witness *Host, server *member) (all []group.Record, _ error) {
	timeout := witness.config.ConnectTimeout
	c, err := server.servers[forReserve].pools[m.loop.Index()].borrow(t, Need{State: Plain, Patience: timeout})
	if err != nil {
		return nil, err
	}
	defer c.Release()
	c.Deadline = reactor.After(timeout)
	databases, err := holders(t, c, epochsTable, witness.config.Databases)
	if err != nil {
		return nil, err
	}
	for _, database := range databases {
		records, err := queryRecords(t, c, fmt.Sprintf("SELECT epoch, server, '' FROM %s WHERE host = x'%x' ORDER BY epoch DESC LIMIT 1",
			tableIn(database, epochsTable), m.host.config.Name))
		if err != nil {
			return nil, err
		}
		all = append(all, records...)
	}
	return all, nil
}

// tellWitnesses reports each epoch after the first, before which nobody was deposed.
func (m *monitor) tellWitnesses(t *reactor.Task) {
	told, busy := map[*Host]uint64{}, map[*Host]bool{}
	for t.Sleep(witnessPause) == nil && !m.stopped {
		if m.mode != group.Open || len(m.latest) != 1 || m.latest[0].Epoch < 2 {
			continue
		}
		for _, w := range *m.host.witnesses.Load() {
			if r := m.latest[0]; told[w] < r.Epoch && !busy[w] {
				busy[w] = true
				m.loop.Go(reactor.Func(func(t *reactor.Task) {
					defer delete(busy, w)
					if err := m.tell(t, w, r); err != nil {
						m.log.Debug("cannot tell a witness of the new primary", "witness", w.config.Name, "error", err)
						_ = t.Sleep(witnessRetry) // nothing cancels this task
						return
					}
					told[w] = r.Epoch
				}))
			}
		}
	}
}

func (m *monitor) tell(t *reactor.Task, witness *Host, r group.Record) error {
	c, err := witness.Primary(t).Reserve().Borrow(t, Need{State: Plain, Writable: true})
	if err != nil {
		return err
	}
	defer c.Release()
	c.Deadline = reactor.After(witness.config.ConnectTimeout)
	return insertInto(t, c, tableIn(witness.config.Databases[0], epochsTable), epochsColumns,
		fmt.Sprintf("(x'%x',%d,x'%x')", m.host.config.Name, r.Epoch, r.Primary))
}
