package deadlock

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

const (
	// A server refreshes its list of transactions only after 0.1 s without a reader,
	// so several instances that keep asking can freeze it. Each reading therefore runs
	// in a transaction, under a text of its own, and finds in the list which reading
	// refreshed it last. A list that stays the same for frozenAfter is not believed.
	readingMark = "SELECT /* caracal waits "
	frozenAfter = 5 * Round / 2
	// maxTraced bounds the waiters whose blockers are read: a queue lists every pair.
	maxTraced = 100
	// unknown stands for a blocker that the server does not name.
	unknown = 0
)

// locks is who waits on a server, by the ids of its connections.
type locks struct {
	tables map[uint32]bool
	// rows has those that may wait for a row, each with those that are ahead of it.
	// That is empty if the server does not tell.
	rows map[uint32][]uint32
}

// behind returns all that a connection waits for, directly or not, or nil if
// that is not known.
func (l locks) behind(id uint32) []uint32 {
	reached := []uint32{id}
	for i := 0; i < len(reached); i++ {
		ahead, waits := l.rows[reached[i]]
		if waits && len(ahead) == 0 || slices.Contains(ahead, unknown) {
			return nil
		}
		for _, next := range ahead {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return reached[1:]
}

// listing is what is remembered of a server's list of transactions.
type listing struct {
	refresher string
	since     reactor.Instant
	missed    int // rounds in a row in which it did not name the blockers in time
}

// frozen takes note of who refreshed the list, and reports whether that was too long ago.
func (l *listing) frozen(refresher string) bool {
	if refresher != l.refresher {
		l.refresher, l.since = refresher, reactor.Now()
	}
	return reactor.Now().Sub(l.since) > frozenAfter
}

// erCannotConvert is what MySQL 9.6 answers to any read of information_schema's
// PROCESSLIST or INNODB_TRX while a listed statement holds, say, an emoji.
const erCannotConvert = 3854

// readLocks asks a server who waits, as exactly as the account may.
func readLocks(t *reactor.Task, conn *backend.Conn, last *listing) (locks, error) {
	l := locks{map[uint32]bool{}, map[uint32][]uint32{}}
	running, err := conn.Exec(t, "SHOW PROCESSLIST") // see erCannotConvert
	if err != nil {
		return l, err
	}
	const commandColumn, stateColumn = 4, 6
	running.Rows = slices.DeleteFunc(running.Rows, func(row [][]byte) bool {
		return !slices.Contains([]string{"Query", "Execute", "Prepare"}, string(row[commandColumn]))
	})
	for _, row := range running.Rows {
		if state := string(row[stateColumn]); strings.HasPrefix(state, "Waiting for") && (strings.HasSuffix(state, " lock") || strings.HasSuffix(state, " flush")) {
			l.tables[connectionID(row[0])] = true
		}
	}
	if exact, err := l.readWaiters(t, conn, last); exact || err != nil {
		return l, err
	}
	// All that is left to ask is whether anybody waits.
	waiting, err := conn.Exec(t, "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'")
	if err != nil || len(waiting.Rows) == 0 || string(waiting.Rows[0][1]) == "0" {
		return l, err
	}
	for _, row := range running.Rows {
		l.rows[connectionID(row[0])] = nil
	}
	return l, nil
}

// readWaiters fills in l.rows, if the account has PROCESS and the list is fresh.
func (l locks) readWaiters(t *reactor.Task, conn *backend.Conn, last *listing) (exact bool, err error) {
	conn.Prefix("START TRANSACTION WITH CONSISTENT SNAPSHOT")
	conn.Query([]byte(readingMark + rand.Text() + " */ trx_mysql_thread_id,IF(trx_state='LOCK WAIT',NULL,LEFT(trx_query,60)) " +
		"FROM information_schema.INNODB_TRX WHERE trx_state='LOCK WAIT' OR trx_query LIKE '" + readingMark + "%'"))
	conn.Suffix("COMMIT")
	listed, err := conn.Read(t)
	if code := codec.ErrorCode(err); code == codec.ErSpecificAccessDenied || code == erCannotConvert {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var refresher []byte
	for _, row := range listed.Rows {
		refresher = append(refresher, row[1]...)
	}
	if last.frozen(string(refresher)) {
		return false, nil
	}
	for _, row := range listed.Rows {
		if row[1] == nil {
			l.rows[connectionID(row[0])] = nil
		}
	}
	if len(l.rows) == 0 || len(l.rows) > maxTraced {
		return true, nil
	}
	if l.readBlockers(t, conn); conn.Err() == nil {
		last.missed = 0
	} else if last.missed++; last.missed == 1 { // too slow for once: wait a round rather than guess
		clear(l.rows)
	}
	return true, nil
}

func (l locks) readBlockers(t *reactor.Task, conn *backend.Conn) {
	pairs := "SELECT REQUESTING_ENGINE_TRANSACTION_ID waiter,BLOCKING_ENGINE_TRANSACTION_ID blocker FROM performance_schema.data_lock_waits"
	if conn.MariaDB() {
		pairs = "SELECT requesting_trx_id waiter,blocking_trx_id blocker FROM information_schema.INNODB_LOCK_WAITS"
	}
	result, err := conn.Exec(t, "SELECT DISTINCT w.trx_mysql_thread_id,b.trx_mysql_thread_id FROM ("+pairs+") p "+
		"JOIN information_schema.INNODB_TRX w ON w.trx_id=waiter LEFT JOIN information_schema.INNODB_TRX b ON b.trx_id=blocker")
	if err != nil {
		return // as without the privilege: they stay unknown
	}
	for _, row := range result.Rows {
		id := connectionID(row[0])
		if ahead, waits := l.rows[id]; waits {
			l.rows[id] = append(ahead, connectionID(row[1]))
		}
	}
}

// connectionID is 0 for NULL, which stands for an unknown connection.
func connectionID(cell []byte) uint32 { return uint32(codec.Uint(cell)) }
