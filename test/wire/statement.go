package wire

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/caracal-proxy/caracal/codec"
)

// Statement is a prepared statement.
type Statement struct {
	ID      uint32
	Params  []codec.Column
	Columns []codec.Column

	conn *Conn
}

// Prepare prepares a statement on the server.
func (c *Conn) Prepare(sql string) (*Statement, error) {
	result, err := c.Command(codec.ComStmtPrepare, sql)
	if err != nil {
		return nil, err
	}
	return &Statement{ID: result.Statement, Params: result.Params, Columns: result.Columns, conn: c}, nil
}

// QueryPrepared prepares, executes and closes a statement, as many drivers do.
func (c *Conn) QueryPrepared(sql string, args ...any) ([]Result, error) {
	s, err := c.Prepare(sql)
	if err != nil {
		return nil, err
	}
	results, err := s.Query(args...)
	if closeErr := s.Close(); err == nil {
		err = closeErr
	}
	return results, err
}

// Query executes the statement and returns every result. See [Params] for args.
func (s *Statement) Query(args ...any) ([]Result, error) { return s.execute(false, args) }

// Exec is [Statement.Query] for a caller that wants only the first result.
func (s *Statement) Exec(args ...any) (Result, error) { return first(s.Query(args...)) }

// Open executes the statement, asking for a cursor. If the result has
// [codec.StatusCursorExists], its rows wait for [Statement.Fetch].
func (s *Statement) Open(args ...any) (Result, error) { return first(s.execute(true, args)) }

func (s *Statement) execute(cursor bool, args []any) ([]Result, error) {
	if len(args) != len(s.Params) {
		return nil, fmt.Errorf("%d arguments for %d placeholders", len(args), len(s.Params))
	}
	return s.conn.Do(codec.AppendExecute(nil, codec.Execute{Statement: s.ID, Cursor: cursor}, Params(args...)))
}

// Fetch reads up to rows rows of the cursor, which ends with [codec.StatusLastRowSent].
func (s *Statement) Fetch(rows uint32) (Result, error) {
	return first(s.conn.Do(codec.AppendFetch(nil, codec.Fetch{Statement: s.ID, Rows: rows})))
}

// SendLongData sends a piece of a parameter's value. Pass [LongData] in its place to execute.
func (s *Statement) SendLongData(param uint16, data []byte) error {
	return s.conn.Send(codec.AppendLongData(nil, codec.LongData{Statement: s.ID, Param: param, Data: data}))
}

// Reset drops the statement's long data and cursor.
func (s *Statement) Reset() error {
	_, err := s.conn.Do(codec.AppendIDCommand(nil, codec.ComStmtReset, s.ID))
	return err
}

// Close frees the statement. The server does not answer.
func (s *Statement) Close() error {
	delete(s.conn.cursors, s.ID)
	return s.conn.Send(codec.AppendIDCommand(nil, codec.ComStmtClose, s.ID))
}

// LongData returns the argument that stands for what [Statement.SendLongData] sent.
func LongData() codec.Param { return codec.Param{Type: codec.TypeBlob, LongData: true} }

// Params encodes arguments: nil, int, int64, uint64, float32, float64, string,
// []byte, [codec.DateTime], [codec.Time], or a [codec.Param] as it is. It panics
// on any other type.
func Params(args ...any) []codec.Param {
	params := make([]codec.Param, len(args))
	for i, arg := range args {
		params[i] = param(arg)
	}
	return params
}

func param(arg any) codec.Param {
	switch v := arg.(type) {
	case nil:
		return codec.Param{Type: codec.TypeNull, Null: true}
	case int:
		return param(int64(v))
	case int64:
		return codec.Param{Type: codec.TypeLongLong, Value: binary.LittleEndian.AppendUint64(nil, uint64(v))}
	case uint64:
		return codec.Param{Type: codec.TypeLongLong, Unsigned: true, Value: binary.LittleEndian.AppendUint64(nil, v)}
	case float32:
		return codec.Param{Type: codec.TypeFloat, Value: binary.LittleEndian.AppendUint32(nil, math.Float32bits(v))}
	case float64:
		return codec.Param{Type: codec.TypeDouble, Value: binary.LittleEndian.AppendUint64(nil, math.Float64bits(v))}
	case string:
		return codec.Param{Type: codec.TypeVarString, Value: []byte(v)}
	case []byte:
		return codec.Param{Type: codec.TypeBlob, Value: v}
	case codec.DateTime:
		return codec.Param{Type: codec.TypeDateTime, Value: v.AppendPacked(nil)}
	case codec.Time:
		return codec.Param{Type: codec.TypeTime, Value: v.AppendPacked(nil)}
	case codec.Param:
		return v
	}
	panic(fmt.Sprintf("wire: cannot send a %T", arg))
}
