package txn

import (
	"errors"
	"fmt"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// statementSavepoint lets a statement of several steps be undone as one.
const statementSavepoint = "_caracal_statement"

// ErrStateLost is in the chain of an error after which the session cannot go
// on: a connection that held its temporary tables or locks is gone, or it is
// unknown whether a commit took effect. The client must be disconnected.
var ErrStateLost = errors.New("the session's state on the server is lost")

// Finish ends a statement that failed with the given error, or succeeded, and
// returns the error that the client is to get. It commits or undoes a statement
// of several steps, and gives back the connections that are no longer needed.
// It may be called again for the same statement.
func (x *Transaction) Finish(t *reactor.Task, failure error) error {
	if failure != nil {
		failure = x.recover(t, failure)
	} else if x.phase == implicit {
		failure = x.Commit(t)
	}
	x.atomic = false
	for i := range x.branches {
		b := &x.branches[i]
		if b.guarded = false; b.pins != 0 && b.conn.Err() != nil {
			failure = errors.Join(b.conn.Err(), ErrStateLost)
		}
	}
	x.release()
	return failure
}

// recover undoes a failed statement, and finds out whether the transaction has
// survived it.
func (x *Transaction) recover(t *reactor.Task, failure error) error {
	for _, b := range x.branches {
		if b.conn.Pending() > 0 && !b.joined && b.pins == 0 {
			b.conn.Abort()
		}
		b.conn.Interrupt()
	}
	x.Shield()
	defer x.Unshield()
	var lost error
	ended := x.phase == implicit
	for _, b := range x.branches {
		if err := b.conn.SkipAll(t); codec.ErrorCode(err) == codec.ErLockDeadlock {
			failure = err
		}
		if !b.joined || x.phase == implicit {
			continue
		}
		var err error
		if b.guarded {
			_, err = b.conn.Exec(t, "ROLLBACK TO SAVEPOINT "+statementSavepoint)
		} else {
			err = b.conn.Ping(t)
		}
		ended = ended || err != nil || !b.conn.Status().Has(codec.StatusInTrans)
		if b.conn.Err() != nil {
			lost = b.conn.Err()
		}
	}
	if ended {
		x.Rollback(t)
	}
	if lost != nil {
		return rolledBack(lost)
	}
	return failure
}

// rolledBack reports a transaction that was lost with a connection. Its code
// and SQLSTATE are those on which drivers and ORMs start a transaction over.
func rolledBack(cause error) error {
	var failure *codec.Error
	if errors.As(cause, &failure) {
		cause = errors.New(failure.Message)
	}
	return codec.Errorf(codec.ErLockDeadlock, "The transaction was rolled back; try restarting it. %v", cause)
}

// Observe brings the session in line with a statement on one connection that
// may itself have begun or ended a transaction, as a procedure can.
func (x *Transaction) Observe() {
	for i := range x.branches {
		b := &x.branches[i]
		switch inside := b.conn.Status().Has(codec.StatusInTrans); {
		case inside && x.phase == none:
			x.phase, b.joined, b.wrote = open, true, true
		case !inside && b.joined:
			x.forget()
		}
	}
}

// Commit commits the transaction, if there is one. After an error it has been
// rolled back, unless the error is ErrStateLost.
func (x *Transaction) Commit(t *reactor.Task) error {
	x.Shield()
	defer x.Unshield()
	for _, b := range x.branches {
		if err := b.conn.Err(); err != nil && b.joined {
			x.Rollback(t)
			return rolledBack(err)
		}
	}
	x.broadcast("COMMIT")
	var failure error
	for _, b := range x.branches {
		if err := b.conn.SkipAll(t); err != nil && b.wrote {
			if failure = err; b.conn.Err() != nil {
				failure = fmt.Errorf("%w: %w", ErrStateLost, err)
			}
		}
	}
	x.forget()
	return failure
}

// Rollback rolls the transaction back, if there is one. It cannot fail: a
// connection that does not confirm it is closed, which has the same effect.
func (x *Transaction) Rollback(t *reactor.Task) {
	x.Shield()
	defer x.Unshield()
	x.broadcast("ROLLBACK")
	for _, b := range x.branches {
		if b.joined && b.conn.SkipAll(t) != nil {
			b.conn.Close()
		}
	}
	x.forget()
}

// broadcast sends a statement to every host of the transaction.
func (x *Transaction) broadcast(sql string) {
	for _, b := range x.branches {
		if b.joined {
			backend.Send(b.conn, codec.ComQuery, sql)
			b.conn.Flush()
		}
	}
}

func (x *Transaction) forget() {
	x.phase, x.options, x.savepoints = none, Options{}, nil
	for i, b := range x.branches {
		x.branches[i] = branch{conn: b.conn, pins: b.pins}
	}
}
