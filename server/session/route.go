package session

import (
	"errors"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/server/txn"
)

// maxAttempts lets a statement outlast a replica and then the primary. On hosts
// of one server it gets one fewer.
const maxAttempts = 3

// attempt is what one run of a client's statement has done with the hosts. Its
// Subs share it.
type attempt struct {
	whole      *Job // the client's statement, while Run runs it
	primary    bool // an earlier attempt has failed, so no replica is asked
	replicated bool // it has used a host of several servers
	replica    bool
	sentEffect bool // it has sent a step that may change or lock something
}

// Run runs the planned statement.
func (j *Job) Run() error {
	if _, inner := j.Plan.Command.(*command.Execute); inner || j.attempt.whole != nil {
		return j.Dispatcher.Run(j)
	}
	return j.Repeat(func() error {
		j.attempt.whole = j
		err := j.Dispatcher.Run(j)
		j.attempt.whole = nil
		return err
	})
}

// Repeat calls run, which is all of a client's command. If a server goes away or
// steps down it calls it again, provided that the client has had none of the
// answer and that the first call is certain to have had no effect.
func (j *Job) Repeat(run func() error) error {
	var start mark
	if j.client != nil {
		start = j.client.mark()
	}
	upcoming, slots := j.Upcoming, len(j.Binding.Slots)
	for n := 1; ; n++ {
		*j.attempt = attempt{primary: n > 1}
		err := run()
		if err == nil || j.client == nil || !j.client.unsentSince(start) || !j.repeatable(err, n) {
			return err
		}
		if err := j.Txn.Finish(j.Task, err); errors.Is(err, txn.ErrStateLost) || j.Task.Err() != nil {
			return err
		}
		j.client.rewind(start)
		j.Upcoming, j.Binding.Slots, j.Overlay, j.Spare = upcoming, j.Binding.Slots[:slots], nil, nil
		*j.Warnings, j.tally = Diagnostics{}, tally{}
	}
}

// repeatable reports whether the statement is to be run again after the nth attempt.
func (j *Job) repeatable(err error, n int) bool {
	a, p := j.attempt, j.Plan
	if j.Txn.Open() || p == nil || n == maxAttempts || !a.replicated && n == maxAttempts-1 || errors.Is(err, txn.ErrStateLost) {
		return false
	}
	switch p.Command.(type) {
	case nil:
	case *command.Set, *command.Show, *command.Explain:
		return backend.Lost(err) && !a.sentEffect
	default:
		return false
	}
	switch code := codec.ErrorCode(err); {
	case errors.Is(err, backend.ErrDemoted):
		return p.Effects == nil || p.Effects.Variables == nil
	case backend.Lost(err):
		return !a.sentEffect
	case code == codec.ErNoSuchTable, code == codec.ErBadField, code == codec.ErBadDB, code == codec.ErTableDefChanged:
		return a.replica // which may lack another user's DDL
	}
	return false
}

// Pool returns the pool that the statement uses for a host.
func (j *Job) Pool(host string) *backend.Pool {
	h := j.Cluster.Hosts[host]
	if !h.Replicated() {
		return h.Primary(j.Task)
	}
	j.attempt.replicated = true
	read, ok := j.replicaRead(host)
	if !ok {
		return h.Primary(j.Task)
	}
	pool := h.Reader(j.Task, read)
	j.attempt.replica = j.attempt.replica || pool.Replica()
	return pool
}

// replicaRead reports whether a replica may run the statement, and on what terms.
func (j *Job) replicaRead(host string) (read backend.Read, ok bool) {
	whole, user := j.attempt.whole, j.Login.User
	if whole == nil || j.attempt.primary || !whole.Plan.OnlyReads() || j.Plan != nil && !j.Plan.OnlyReads() || j.Txn.Pinned(^txn.Reason(0)) != nil {
		return read, false
	}
	read = backend.Read{User: user.Name, Reads: user.Reads, Stale: user.StaleReads || j.Cluster.Config.Hosts[host].StaleReads}
	switch hint := whole.hint(); string(hint) {
	case "primary":
		return read, false
	case "replica", "stale":
		read.Reads, read.Stale = config.ReadsReplicas, read.Stale || string(hint) == "stale"
		ok = !whole.Plan.Missing && whole.Plan.Metadata == nil
	default:
		ok = whole.Plan.AnyServer()
	}
	if options := j.Txn.Options(); j.Txn.Open() {
		// Only a transaction with one snapshot may go on missing the user's later writes.
		ok = ok && options.ReadOnly && (options.Isolation == txn.RepeatableRead || read.Stale && options.Isolation != txn.Serializable)
	}
	return read, ok
}

// hint returns the word in a comment like /* caracal:primary */, or the one that Mycat's db_type means.
func (j *Job) hint() []byte {
	switch {
	case j.Hint.Type != "db_type":
		return j.Statement.Directive("caracal:")
	case j.Hint.Value == "slave":
		return []byte("stale")
	}
	return []byte("primary")
}

// Conn returns the session's connection to a host. It is the session's until
// Settle or Finish, or for as long as a transaction or a pin holds it.
func (j *Job) Conn(host string) (*backend.Conn, error) { return j.conn(host, false) }

func (j *Job) conn(host string, writes bool) (*backend.Conn, error) {
	if err := j.Task.Err(); err != nil {
		return nil, err
	}
	p := j.Plan
	if p != nil {
		_, ddl := p.Command.(*command.DDL)
		writes = writes || ddl
	}
	onlyReads := p != nil && p.Batchable && !j.Txn.Holding()
	conn, err := j.Txn.Conn(j.Task, j.Pool(host), backend.Need{
		State: j.ConnState(), Writes: !onlyReads, FoundRows: j.Login.Capabilities.Has(codec.CapFoundRows),
		Writable: writes || p != nil && (p.Writes || p.Locking), User: j.Login.User.Name,
	})
	switch {
	case err != nil:
	case conn.Pool().Replica() && j.Txn.Open() && j.needsPrimary():
		err = codec.Refuse("This READ ONLY transaction runs on a replica, and the statement needs the primary; " +
			"put /* caracal:primary */ in the transaction's first statement")
	case writes:
		err = conn.Disputed()
	}
	return conn, err
}

// needsPrimary reports whether a statement would lose its point on a replica, or
// could leave state there. A write is for the server to refuse.
func (j *Job) needsPrimary() bool {
	p := j.Plan
	if p == nil || p.Writes {
		return false
	}
	_, call := p.Command.(*command.Call)
	return call || p.Locking || p.NamedLocks || p.Effects != nil && (p.Effects.Locks || p.Effects.Residue || p.Effects.Opaque) ||
		string(j.hint()) == "primary"
}
