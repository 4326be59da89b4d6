package session

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/bind"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/schema"
	"github.com/caracal-proxy/caracal/server/txn"
)

const (
	// maxState bounds a session's variables, as the SQL that sets them.
	maxState = 32 << 20
	// packetSlack is what that SQL needs of a packet beyond State.Size.
	packetSlack = 8 << 10
)

// unreadModes change the grammar, or what a literal means, in ways that the router does not follow.
var unreadModes = []string{"ORACLE", "MSSQL", "EMPTY_STRING_IS_NULL"}

// Change applies changes, as backend.State.With takes them, to the session's
// variables and to all that follows from them. After an error nothing has changed.
func (s *Session) Change(changes map[string]string) error {
	next := s.State.With(changes)
	if err := s.Admit(next); err != nil {
		return err
	}
	if err := s.Reserve(next.Size(), s.Prepared.Bytes); err != nil {
		return err
	}
	s.adopt(next)
	return nil
}

func (s *Session) adopt(next *backend.State) {
	client, connection, sqlMode := readingOf(next)
	charset, _ := scan.CharsetByName(client) // Admit has checked it
	s.State = next
	s.Mode = scan.Mode{Charset: charset, MariaDB: s.Defaults.MariaDB, Version: s.Defaults.Version}.WithSQLMode(sqlMode)
	s.Values.Charset = placement.ConnectionCharset(client, connection)
	s.Values.NoAutoValueOnZero = strings.Contains(sqlMode, "NO_AUTO_VALUE_ON_ZERO")
}

// readingOf returns the settings that decide how SQL is read.
func readingOf(state *backend.State) (client, connection, sqlMode string) {
	connection, _, _ = strings.Cut(Decode(state.Value("collation_connection")).Text, "_")
	return Decode(state.Value("character_set_client")).Text, connection, Decode(state.Value("sql_mode")).Text
}

// Admit returns why the session cannot have a state, or nil.
func (s *Session) Admit(next *backend.State) error {
	client, connection, sqlMode := readingOf(next)
	_, readable := scan.CharsetByName(client)
	switch tooLarge := s.AdmitSize(next.Size()); {
	case tooLarge != nil && s.State != nil && next.Size() > s.State.Size():
		return tooLarge
	case !readable:
		return codec.Errorf(codec.ErWrongValueForVar, "Variable 'character_set_client' can't be set to the value of '%s'", client)
	case IsWide(connection):
		return codec.Refuse("character_set_connection %s, in which ASCII is not itself; use utf8mb4", connection)
	case !strings.HasPrefix(client, "utf8") && hasForeignNames(next):
		return codec.Refuse("a user variable whose name is not ASCII, in a session that does not use UTF-8; rename it, or use SET NAMES utf8mb4")
	}
	for mode := range strings.SplitSeq(sqlMode, ",") {
		if slices.Contains(unreadModes, mode) {
			return codec.Refuse("sql_mode %s changes how SQL is read; leave it out", mode)
		}
	}
	return nil
}

// AdmitSize returns an error if variables that take so much SQL to set are past the limit.
func (s *Session) AdmitSize(bytes int) error {
	if limit := min(maxState, int(s.global("max_allowed_packet"))-packetSlack); bytes > limit {
		return codec.Errorf(codec.ErOutOfResources,
			"A session's user variables can hold %d KiB in all, so they keep their earlier values; set some to NULL, or use a temporary table", limit>>11)
	}
	return nil
}

func hasForeignNames(state *backend.State) bool {
	for name := range state.UserVariables() {
		if !codec.IsASCII(name) {
			return true
		}
	}
	return false
}

// Variable returns a variable that the servers keep, as SHOW VARIABLES prints
// it. NULL is empty.
func (s *Session) Variable(name string) string {
	name = s.ServerName(name)
	global, _ := s.Defaults.Variable(name)
	constant := s.State.Value(name)
	if constant == "" {
		return global
	}
	v := Decode(constant)
	if v.Kind == Signed && (global == "ON" || global == "OFF") {
		return onOff(v.Text != "0")
	}
	if v.Kind == Signed && name == "character_set_results" { // see ResultsConstant
		collation, _ := codec.CollationByID(uint16(number(v.Text))) //nolint:gosec // it was one
		return collation.Charset
	}
	return v.Text
}

// Number is Variable for one that holds an integer.
func (s *Session) Number(name string) uint64 { return number(s.Variable(name)) }

// SelectLimit returns sql_select_limit, and whether that limits anything.
func (s *Session) SelectLimit() (rows uint64, limited bool) {
	known := &s.selectLimit
	if known.state != s.State || known.defaults != s.Defaults {
		*known = selectLimit{s.State, s.Defaults, s.Number("sql_select_limit")}
	}
	return known.rows, known.rows != math.MaxUint64
}

// selectLimit spares each lookup the search for that variable.
type selectLimit struct {
	state    *backend.State
	defaults *schema.Defaults
	rows     uint64
}

// Characteristics returns those of a transaction that asks for none.
func (s *Session) Characteristics() txn.Options {
	readOnly := s.Variable("transaction_read_only") == "ON"
	return txn.Options{Isolation: isolationLevels[s.Variable("transaction_isolation")], ReadOnly: readOnly, ReadWrite: !readOnly}
}

// isolationLevels spell the variable's values as SET TRANSACTION does.
var isolationLevels = map[string]string{
	"READ-UNCOMMITTED": "READ UNCOMMITTED", "READ-COMMITTED": txn.ReadCommitted,
	"REPEATABLE-READ": txn.RepeatableRead, "SERIALIZABLE": txn.Serializable,
}

// ServerName returns what the servers call a variable. Older MariaDB knows
// the characteristics of transactions only as tx_*.
func (s *Session) ServerName(name string) string {
	if s.Defaults.MariaDB {
		switch name {
		case "transaction_isolation":
			return "tx_isolation"
		case "transaction_read_only":
			return "tx_read_only"
		}
	}
	return name
}

func (s *Session) global(name string) uint64 {
	text, _ := s.Defaults.Variable(name)
	return number(text)
}

func number(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64) // what is no number counts as 0
	return n
}

func onOff(on bool) string {
	if on {
		return "ON"
	}
	return "OFF"
}

// answer is a variable whose value on a backend connection is not the client's.
type answer struct {
	kind   Kind // Signed stands for a switch
	global bool // the proxy also answers for the global scope
	only   bool // it has no other scope
	value  func(s *Session, name string) string
}

var answers = map[string]answer{
	"version":         {kind: String, global: true, only: true, value: func(s *Session, _ string) string { return s.Values.Version }},
	"version_comment": {kind: String, global: true, only: true, value: func(*Session, string) string { return "Caracal, a MySQL sharding proxy" }},
	"max_allowed_packet": {kind: Unsigned, global: true, value: counted(func(s *Session) uint64 {
		return min(s.global("max_allowed_packet"), uint64(s.Cluster.Config.Server.MaxPacket))
	})},
	"wait_timeout":        {kind: Unsigned, global: true, value: (*Session).stored},
	"interactive_timeout": {kind: Unsigned, global: true, value: (*Session).stored},

	"autocommit":             {kind: Signed, value: func(s *Session, _ string) string { return onOff(s.Autocommit) }},
	"last_insert_id":         {kind: Unsigned, value: counted(func(s *Session) uint64 { return s.Values.LastInsertID })},
	"identity":               {kind: Unsigned, value: counted(func(s *Session) uint64 { return s.Values.LastInsertID })},
	"pseudo_thread_id":       {kind: Unsigned, value: counted(func(s *Session) uint64 { return s.Values.ConnectionID })},
	"warning_count":          {kind: Unsigned, value: counted(func(s *Session) uint64 { return uint64(s.Diagnostics.Count) })},
	"error_count":            {kind: Unsigned, value: counted(func(s *Session) uint64 { return uint64(len(s.Diagnostics.Errors())) })},
	"character_set_database": {kind: String, value: (*Session).ofDatabase},
	"collation_database":     {kind: String, value: (*Session).ofDatabase},

	"completion_type":                {kind: String, value: (*Session).stored},
	"session_track_schema":           {kind: Signed, value: (*Session).stored},
	"session_track_state_change":     {kind: Signed, value: (*Session).stored},
	"session_track_system_variables": {kind: String, value: (*Session).stored},
	"session_track_transaction_info": {kind: String, value: (*Session).stored},
	"session_track_gtids":            {kind: String, value: (*Session).stored},
}

func counted(count func(*Session) uint64) func(*Session, string) string {
	return func(s *Session, _ string) string { return strconv.FormatUint(count(s), 10) }
}

func (s *Session) stored(name string) string {
	if value, ok := s.own[name]; ok {
		return value
	}
	return s.OwnDefault(name)
}

// OwnDefault returns the value that one of the proxy's own variables starts with.
func (s *Session) OwnDefault(name string) string {
	if strings.HasSuffix(name, "_timeout") {
		return strconv.Itoa(max(1, int(s.Cluster.Config.Server.IdleTimeout/time.Second)))
	}
	if value, ok := s.Defaults.Variable(name); ok && !Untracked(name) {
		return value
	}
	return "OFF"
}

// SetOwn sets one of the proxy's own variables to a checked value, spelt as SHOW VARIABLES does.
func (s *Session) SetOwn(name, value string) {
	s.NoteChange(name)
	switch name {
	case "autocommit":
		s.Autocommit = value == "ON"
		return
	case "last_insert_id", "identity":
		s.Values.LastInsertID = number(value)
		return
	case "wait_timeout":
		s.idle = time.Duration(number(value)) * time.Second
	}
	if s.own == nil {
		s.own = map[string]string{}
	}
	s.own[name] = value
}

// CompletionType returns NO_CHAIN, CHAIN or RELEASE.
func (s *Session) CompletionType() string { return s.stored("completion_type") }

func (s *Session) ofDatabase(name string) string {
	db := s.Cluster.Keeper.Catalog().Database(s.Values.Database)
	switch {
	case db == nil:
		return s.Variable(strings.Replace(name, "_database", "_server", 1))
	case name == "collation_database":
		return db.Collation
	}
	return db.Charset
}

func (s *Session) answerOf(name string, global bool) (Value, bool) {
	a, ok := answers[name]
	switch {
	case !ok || global && !a.global:
		return Value{}, false
	case global && strings.HasSuffix(name, "_timeout"):
		return Value{Kind: a.kind, Text: s.OwnDefault(name)}, true
	}
	return Value{Kind: a.kind, Text: a.value(s, name)}, true
}

// OwnVariables returns the rows that SHOW VARIABLES must have in the place of a
// server's, or beside them.
func (s *Session) OwnVariables(global bool) map[string]string {
	all := map[string]string{}
	for name := range answers {
		if v, ok := s.answerOf(name, global); ok {
			all[name] = v.Text
		}
	}
	for _, name := range []string{"transaction_isolation", "transaction_read_only"} {
		if all[name] = s.Variable(name); global {
			all[name], _ = s.Defaults.Variable(s.ServerName(name))
		}
	}
	return all
}

// AppendSystemVariable implements bind.Variables.
func (s *Session) AppendSystemVariable(dst []byte, scope, name string) ([]byte, bool) {
	if other := s.ServerName(name); other != name {
		return append(dst, "@@"+cmp.Or(scope, "session")+"."+other...), true
	}
	if name == "in_transaction" && s.Mode.MariaDB && scope != "global" {
		return bind.AppendUnsigned(dst, uint64(s.Status()&codec.StatusInTrans)), true
	}
	v, ok := s.answerOf(name, scope == "global")
	switch {
	case !ok || scope == "session" && answers[name].only:
		return dst, false
	case v.Kind == String:
		return bind.AppendText(dst, v.Text), true
	case v.Kind == Unsigned:
		return bind.AppendUnsigned(dst, number(v.Text)), true
	case v.Text == "ON":
		return bind.AppendSigned(dst, 1), true
	}
	return bind.AppendSigned(dst, 0), true
}

// UserVariable implements bind.Variables. The router asks for a string only
// where its collation does not matter.
func (s *Session) UserVariable(name []byte) placement.Value {
	switch v := Decode(s.State.Value(UserKey(string(name)))); v.Kind {
	case Null:
		return placement.Value{}
	case String:
		return placement.String([]byte(v.Text), placement.CharsetOf(v.Charset))
	default:
		return placement.Number([]byte(v.Text))
	}
}

// NamedStatements are the statements of SQL's PREPARE.
type NamedStatements struct {
	ByName map[string]NamedStatement // in lower case
	Bytes  int
}

// NamedStatement is one of them.
type NamedStatement struct {
	Text     []byte
	Database string // the one that was current at PREPARE
	Params   int
	Reading  Reading
}
