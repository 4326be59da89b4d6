// Package txn holds a session's backend connections for as long as it needs
// them: one statement, one transaction, or while they carry state that cannot
// be replayed. A session has at most one connection to a host, so the shards
// of one host share a plain local transaction.
package txn

import (
	"slices"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

type phase uint8

const (
	none     phase = iota
	implicit       // for one autocommit statement of several steps
	open           // the client's
)

// Options are a transaction's characteristics.
type Options struct {
	Isolation string // as SET TRANSACTION spells it; "" for the session's
	ReadOnly  bool
	// ReadWrite overrides a session that is read-only by default.
	ReadWrite bool
	Snapshot  bool // WITH CONSISTENT SNAPSHOT
}

// Transaction is a session's connections and its transaction, if it has one.
// The zero value has neither. Statements run between Conn and Finish.
type Transaction struct {
	phase      phase
	options    Options
	branches   []branch // in the order in which they were borrowed
	savepoints []savepoint
	aliases    int
	atomic     bool // the running statement has several steps, and writes
	shields    int  // while above zero, nothing is interrupted
}

// branch is the connection to one host.
type branch struct {
	conn    *backend.Conn
	joined  bool // to the transaction
	wrote   bool
	guarded bool // by the running statement's savepoint
	pins    Reason
}

// Open reports whether the client has a transaction open.
func (x *Transaction) Open() bool { return x.phase == open }

// Implicit reports whether the running statement has a transaction of its own.
func (x *Transaction) Implicit() bool { return x.phase == implicit }

// Options returns the characteristics of the open transaction.
func (x *Transaction) Options() Options { return x.options }

// Holding reports whether the next statement is tied to a transaction or to
// a connection.
func (x *Transaction) Holding() bool { return x.phase != none || len(x.branches) > 0 }

// Spread reports whether the transaction has reached a host other than pool's.
func (x *Transaction) Spread(pool *backend.Pool) bool {
	return slices.ContainsFunc(x.branches, func(b branch) bool { return b.joined && b.conn.Pool() != pool })
}

// Begin opens the client's transaction; none may be open. No server hears of
// it until a statement needs one.
func (x *Transaction) Begin(options Options) {
	x.phase, x.options = open, options
}

// Atomic announces a statement of several steps, before the first of them.
// The steps read from one snapshot on each host, and Finish keeps or undoes
// all that they write.
func (x *Transaction) Atomic(options Options, writes bool) {
	if x.phase == none {
		x.phase, x.options = implicit, options
	}
	x.atomic = x.atomic || writes && x.phase == open
}

// Conn returns the session's connection to a host, in the state that is
// needed. Whatever makes it part of the transaction is queued on it, and goes
// out with the caller's statement, so prepare and choose a database first:
// see Join.
func (x *Transaction) Conn(t *reactor.Task, pool *backend.Pool, need backend.Need) (*backend.Conn, error) {
	if b := x.branch(pool); b != nil {
		if err := b.conn.Err(); err != nil {
			return nil, err
		}
		return b.conn, b.conn.Adopt(t, need.State)
	}
	need.Urgent = len(x.branches) > 0
	conn, err := pool.Borrow(t, need)
	if err == nil {
		x.branches = append(x.branches, branch{conn: conn})
	}
	return conn, err
}

// Join makes a connection from Conn part of the transaction, if there is one.
// Call it just before each statement that reads or writes tables.
func (x *Transaction) Join(conn *backend.Conn, writes bool) error {
	if x.phase == none {
		return nil
	}
	b := x.branch(conn.Pool())
	if writes && !b.wrote && slices.ContainsFunc(x.branches, func(b branch) bool { return b.wrote }) {
		return codec.Refuse("A transaction cannot write on more than one host; commit first, or keep these shards on one host")
	}
	b.wrote = b.wrote || writes
	if !b.joined {
		b.joined = true
		x.start(conn)
	}
	if writes && x.atomic && !b.guarded {
		b.guarded = true
		conn.Prefix("SAVEPOINT " + statementSavepoint)
	}
	return nil
}

func (x *Transaction) start(conn *backend.Conn) {
	if x.options.Isolation != "" {
		conn.Prefix("SET TRANSACTION ISOLATION LEVEL " + x.options.Isolation)
	}
	switch {
	case x.options.ReadOnly:
		conn.Prefix("START TRANSACTION READ ONLY")
	case x.options.ReadWrite:
		conn.Prefix("START TRANSACTION READ WRITE")
	default:
		conn.Prefix("BEGIN")
	}
	for _, s := range x.savepoints {
		conn.Prefix("SAVEPOINT " + s.alias)
	}
}

func (x *Transaction) branch(pool *backend.Pool) *branch {
	for i := range x.branches {
		if x.branches[i].conn.Pool() == pool {
			return &x.branches[i]
		}
	}
	return nil
}

// Shield keeps Interrupt and Abort away from work that must run to its end,
// until Unshield.
func (x *Transaction) Shield() { x.shields++ }

// Unshield ends a Shield.
func (x *Transaction) Unshield() { x.shields-- }

// Interrupt stops what the session's connections are running.
func (x *Transaction) Interrupt() {
	if x.shields > 0 {
		return
	}
	for _, b := range x.branches {
		b.conn.Interrupt()
	}
}

// Abort closes the connections that are running something. It is for a client
// that has gone, and may be called while a statement waits.
func (x *Transaction) Abort() {
	for _, b := range x.branches {
		if b.conn.Pending() > 0 && x.shields == 0 {
			b.conn.Abort()
		}
	}
}

// Discard closes every connection. It is for a session in an unknown state.
func (x *Transaction) Discard() {
	for _, b := range x.branches {
		b.conn.Abort()
	}
	*x = Transaction{}
}

// Close rolls back, and gives up every connection.
func (x *Transaction) Close(t *reactor.Task) {
	x.shields = 0
	x.Abort()
	for i := range x.branches {
		x.branches[i].pins = 0
	}
	x.Rollback(t)
	x.release()
}

// release gives back the connections that nothing ties to the session.
func (x *Transaction) release() {
	x.branches = slices.DeleteFunc(x.branches, func(b branch) bool {
		if b.joined || b.pins != 0 {
			return false
		}
		b.conn.Release()
		return true
	})
}
