package wire

import (
	"errors"
	"fmt"

	"github.com/caracal-proxy/caracal/codec"
)

// request is a command whose reply has not been read.
type request struct {
	command   codec.Command
	statement uint32 // of EXECUTE and FETCH
	seq       byte   // of the reply's first packet
}

// Query runs SQL and returns every result. With an error, it returns the
// results before it, and the rows of the one that was cut short.
func (c *Conn) Query(sql string) ([]Result, error) {
	return c.Do(QueryPayload(sql))
}

// Exec is [Conn.Query] for a caller that wants only the first result.
func (c *Conn) Exec(sql string) (Result, error) { return first(c.Query(sql)) }

// Value runs a query that gives one row of one column, and returns that.
func (c *Conn) Value(sql string) (string, error) {
	result, err := c.Exec(sql)
	if err != nil {
		return "", err
	}
	if len(result.Rows) != 1 || len(result.Columns) != 1 {
		return "", fmt.Errorf("%s gave %d rows of %d columns, want one value", sql, len(result.Rows), len(result.Columns))
	}
	return result.Cell(0, 0), nil
}

// Command runs a command that is answered by one result, such as PING, INIT_DB,
// RESET_CONNECTION or STATISTICS. The argument follows the command byte.
func (c *Conn) Command(command codec.Command, argument string) (Result, error) {
	return first(c.Do(codec.AppendCommand(nil, command, argument)))
}

// QueryPayload returns COM_QUERY's payload, for [Conn.Send].
func QueryPayload(sql string) []byte { return codec.AppendCommand(nil, codec.ComQuery, sql) }

// Do sends one command's payload and reads its reply.
func (c *Conn) Do(payload []byte) ([]Result, error) {
	if len(c.pending) > 0 {
		return nil, errors.New("replies to earlier commands are unread")
	}
	if err := c.Send(payload); err != nil {
		return nil, err
	}
	return c.Read()
}

// Send sends commands in one write, without waiting. Call [Conn.Read] once for
// each that has a reply. It blocks if the server stops reading.
func (c *Conn) Send(payloads ...[]byte) error {
	var out []byte
	for _, payload := range payloads {
		var req request
		out, req.seq = codec.AppendPacket(out, payload, 0)
		if len(payload) > 0 {
			req.command = codec.Command(payload[0])
		}
		req.statement, _ = codec.ParseID(payload) // other commands do not use it
		if req.command.HasReply() {
			c.pending = append(c.pending, req)
		}
	}
	_, err := c.Write(out)
	return err
}

// Read reads the whole reply to the oldest command that awaits one.
func (c *Conn) Read() ([]Result, error) {
	if len(c.pending) == 0 {
		return nil, errors.New("no command awaits a reply")
	}
	req := c.pending[0]
	c.pending, c.seq = c.pending[1:], req.seq
	var results []Result
	for {
		var result Result
		err := c.readResult(req, &result)
		if err == nil || result.Columns != nil {
			results = append(results, result)
		}
		if err != nil || !result.Status.Has(codec.StatusMoreResults) {
			return results, err
		}
	}
}

func first(results []Result, err error) (Result, error) {
	if len(results) == 0 {
		return Result{}, err
	}
	return results[0], err
}
