package txn

import "github.com/caracal-proxy/caracal/backend"

// Reason is a set of reasons for which a connection stays with its session.
type Reason uint8

// The kinds of state that cannot be replayed on another connection.
const (
	TemporaryTables Reason = 1 << iota
	NamedLocks
	TableLocks
	// UnknownState is what stored code left behind. It lasts as long as the session.
	UnknownState
)

// Pin keeps a connection from Conn with the session. It is reset before anyone
// else gets it.
func (x *Transaction) Pin(conn *backend.Conn, reason Reason) {
	conn.Taint()
	x.branch(conn.Pool().Host()).pins |= reason
}

// Unpin takes a reason back. A connection without any goes at the next Finish.
func (x *Transaction) Unpin(conn *backend.Conn, reason Reason) {
	x.branch(conn.Pool().Host()).pins &^= reason
}

// Pinned returns the connections that are pinned for any of the given reasons.
func (x *Transaction) Pinned(reasons Reason) (conns []*backend.Conn) {
	for i := range x.branches {
		if b := &x.branches[i]; b.pins&reasons != 0 {
			conns = append(conns, b.conn)
		}
	}
	return conns
}

// Held returns the connection to a host that the session holds, or nil.
func (x *Transaction) Held(host string) *backend.Conn {
	if b := x.branch(host); b != nil {
		return b.conn
	}
	return nil
}
