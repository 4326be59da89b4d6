package backend

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// State is the variables that a session has set. It is immutable, and equal
// states compare in one instruction, so that a connection that already matches
// costs nothing to lend. A nil *State has none.
type State struct {
	variables map[string]string
	// Each of these is a SET statement that makes its part of the state from nothing.
	system, user unique.Handle[string]
	size         int
}

// With returns s with some variables changed. A name is SQL: a system
// variable's in lower case, or a user variable's, quoted, behind its @. A
// value is a constant that reads the same in any charset and sql_mode; an
// empty one removes the variable.
func (s *State) With(changes map[string]string) *State {
	next := &State{variables: map[string]string{}}
	if s != nil {
		maps.Copy(next.variables, s.variables)
	}
	maps.Copy(next.variables, changes)
	maps.DeleteFunc(next.variables, func(_, value string) bool { return value == "" })
	system, user := assignments(nil, next.variables)
	next.system, next.user, next.size = unique.Make(system), unique.Make(user), len(system)+len(user)
	return next
}

// Value returns the constant that a variable is set to, or "".
func (s *State) Value(name string) string { return s.all()[name] }

// Size is about the bytes that it takes to set the state.
func (s *State) Size() int { return s.size }

func (s *State) all() map[string]string {
	if s == nil {
		return nil
	}
	return s.variables
}

// Equal reports whether two states set the same variables to the same values.
func (s *State) Equal(other *State) bool {
	return s == other || s != nil && other != nil && s.system == other.system && s.user == other.user
}

// covers reports whether SET can take a connection from other to s. Nothing
// unsets a user variable: NULL leaves it with another type than an unknown one.
func (s *State) covers(other *State) bool {
	for name := range other.all() {
		if name[0] == '@' && s.Value(name) == "" {
			return false
		}
	}
	return true
}

// assignments returns the statements that lead from one set of variables to another.
func assignments(from, to map[string]string) (system, user string) {
	var lists [2][]string
	for name, value := range to {
		switch {
		case from[name] == value:
		case name[0] == '@':
			lists[1] = append(lists[1], name+"="+value)
		default:
			lists[0] = append(lists[0], "@@session."+name+"="+value)
		}
	}
	for name := range from {
		if to[name] == "" {
			lists[0] = append(lists[0], "@@session."+name+"=DEFAULT")
		}
	}
	var statements [2]string
	for i, list := range lists {
		if len(list) > 0 {
			slices.Sort(list)
			statements[i] = "SET " + strings.Join(list, ",")
		}
	}
	return statements[0], statements[1]
}

// Plain is the state for the proxy's own statements: UTF-8 text, and nothing
// of a server's defaults that changes how they are read.
var Plain = (*State)(nil).With(map[string]string{
	"character_set_client":  "'utf8mb4'",
	"character_set_results": "'utf8mb4'",
	"collation_connection":  "'utf8mb4_general_ci'",
	"sql_mode":              "'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
	"sql_select_limit":      "18446744073709551615",
})

// Adopt brings the connection to the given state, and waits until the server
// has accepted it. Once a connection is borrowed its user variables are only
// added to, so Adopt is safe inside a transaction.
func (c *Conn) Adopt(t *reactor.Task, state *State) error {
	if c.session.Equal(state) {
		return nil
	}
	from, to := c.session.all(), state.all()
	if !state.covers(c.session) {
		state = c.session.keepingUserVariables(state)
		to = state.all()
	}
	system, user := assignments(from, to)
	for _, sql := range []string{system, user} {
		if sql != "" {
			Send(c, codec.ComQuery, sql)
		}
	}
	if err := c.SkipAll(t); err != nil {
		c.Close()
		return err
	}
	c.session = state
	return nil
}

// keepingUserVariables returns next, plus the user variables that only s has.
func (s *State) keepingUserVariables(next *State) *State {
	kept := map[string]string{}
	for name, value := range s.all() {
		if name[0] == '@' && next.Value(name) == "" {
			kept[name] = value
		}
	}
	return next.With(kept)
}

// Record notes that a statement has itself brought the connection to state.
func (c *Conn) Record(state *State) { c.session = state }

// Taint notes that the connection may hold state that nobody has recorded. It
// is reset before it is lent again.
func (c *Conn) Taint() { c.dirty = true }

// Use makes a physical database the current one, and waits until it is.
func (c *Conn) Use(t *reactor.Task, database string) error {
	if c.database == database {
		return nil
	}
	Send(c, codec.ComInitDB, database)
	if err := c.Skip(t); err != nil {
		return err
	}
	c.database = database
	return nil
}

// setUp gives a new or reset connection the settings that the proxy relies on.
// With the short wait_timeout, the server frees the locks of an instance that hangs.
func (c *Conn) setUp(t *reactor.Task) error {
	patience := max(10, 3*int(c.pool.server.host.Keepalive.Seconds()+0.5))
	Send(c, codec.ComQuery, fmt.Sprintf("SET autocommit=1,completion_type=0,wait_timeout=%d,"+
		"session_track_state_change=1,session_track_schema=0,session_track_system_variables=''", patience))
	return c.SkipAll(t)
}

// reset clears all that earlier borrowers left, or closes the connection.
func (c *Conn) reset(t *reactor.Task) error {
	c.session, c.statements, c.dirty = nil, nil, false
	c.Deadline = reactor.After(c.pool.server.host.ConnectTimeout)
	Send(c, codec.ComResetConnection, "")
	if err := c.setUp(t); err != nil {
		return c.lose(err)
	}
	c.Deadline = reactor.Never
	return nil
}
