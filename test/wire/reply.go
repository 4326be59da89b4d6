package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/caracal-proxy/caracal/codec"
)

// readResult reads one result. It does not use [codec.Reply], which knows only
// one EOF framing and is among the things that this client checks.
func (c *Conn) readResult(req request, r *Result) error {
	switch req.command {
	case codec.ComStmtFetch:
		r.Columns, r.Binary = c.cursors[req.statement], true
		return c.readRows(r)
	case codec.ComFieldList:
		return c.readUntilEnd(r, func(payload []byte) error {
			column, err := codec.ParseColumn(payload)
			r.Columns = append(r.Columns, column)
			return err
		})
	default:
		payload, err := c.next()
		if err != nil {
			return err
		}
		return c.onFirstPacket(req, payload, r)
	}
}

func (c *Conn) onFirstPacket(req request, payload []byte, r *Result) (err error) {
	switch {
	case req.command == codec.ComStatistics:
		r.Info = payload
	case req.command == codec.ComStmtPrepare:
		err = c.readPrepared(payload, r)
	case payload[0] == codec.HeaderOK:
		r.OK, err = c.parseOK(payload)
	case payload[0] == codec.HeaderEOF && (req.command == codec.ComSetOption || req.command == codec.ComDebug):
		r.OK, err = c.parseEnd(payload)
	case payload[0] == codec.HeaderLocalInfile:
		if err = c.sendFile(string(payload[1:])); err == nil {
			err = c.readResult(req, r)
		}
	case len(payload) == 1 && payload[0] < codec.HeaderLocalInfile:
		err = c.readResultSet(req, int(payload[0]), r)
	case len(payload) == 3 && payload[0] == 0xFC:
		err = c.readResultSet(req, int(binary.LittleEndian.Uint16(payload[1:])), r)
	default:
		err = c.broken(fmt.Errorf("a reply starts with %.100q", payload))
	}
	return err
}

func (c *Conn) readPrepared(payload []byte, r *Result) error {
	ok, err := codec.ParsePrepareOK(payload)
	if err != nil {
		return c.broken(err)
	}
	r.Statement, r.Warnings = ok.Statement, ok.Warnings
	if r.Params, _, err = c.readDefinitions(int(ok.Params)); err != nil {
		return err
	}
	r.Columns, _, err = c.readDefinitions(int(ok.Columns))
	return err
}

func (c *Conn) readResultSet(req request, columns int, r *Result) (err error) {
	if r.Columns, r.OK, err = c.readDefinitions(columns); err != nil {
		return err
	}
	if r.Binary = req.command == codec.ComStmtExecute; r.Binary {
		c.cursors[req.statement] = r.Columns
		if r.Status.Has(codec.StatusCursorExists) {
			return nil // in the old framing, one EOF ends both the definitions and the reply
		}
	}
	outParams := r.Status.Has(codec.StatusPSOutParams)
	err = c.readRows(r)
	if outParams { // in the old framing, MySQL sets these flags only in the first EOF
		r.Status |= codec.StatusPSOutParams | codec.StatusMoreResults
	}
	return err
}

// readDefinitions reads n definitions, and the EOF that the old framing adds.
func (c *Conn) readDefinitions(n int) (columns []codec.Column, eof codec.OK, err error) {
	for range n {
		payload, err := c.next()
		if err != nil {
			return nil, eof, err
		}
		column, err := codec.ParseColumn(payload)
		if err != nil {
			return nil, eof, c.broken(err)
		}
		columns = append(columns, column)
	}
	if n == 0 || c.Capabilities.Has(codec.CapDeprecateEOF) {
		return columns, eof, nil
	}
	payload, err := c.next()
	if err == nil {
		eof, err = c.parseEnd(payload)
	}
	return columns, eof, err
}

func (c *Conn) readRows(r *Result) error {
	return c.readUntilEnd(r, func(payload []byte) (err error) {
		cells := make([][]byte, 0, len(r.Columns))
		if r.Binary {
			cells, err = codec.SplitBinaryRow(cells, payload, r.Columns)
		} else {
			cells, err = codec.SplitTextRow(cells, payload, len(r.Columns))
		}
		r.Rows = append(r.Rows, cells)
		return err
	})
}

func (c *Conn) readUntilEnd(r *Result, each func(payload []byte) error) error {
	for {
		payload, err := c.next()
		if err != nil {
			return err
		}
		if payload[0] == codec.HeaderEOF && len(payload) < codec.MaxFrame {
			r.OK, err = c.parseEnd(payload)
			return err
		}
		if err := each(payload); err != nil {
			return c.broken(err)
		}
	}
}

func (c *Conn) parseOK(payload []byte) (codec.OK, error) {
	ok, err := codec.ParseOK(payload)
	if len(ok.State) > 0 && !c.Capabilities.Has(codec.CapSessionTrack) {
		err = fmt.Errorf("session state that was not asked for: %q", ok.State)
	}
	c.Status = ok.Status
	return ok, c.broken(err)
}

func (c *Conn) parseEnd(payload []byte) (codec.OK, error) {
	if c.Capabilities.Has(codec.CapDeprecateEOF) {
		return c.parseOK(payload)
	}
	ok, err := codec.ParseEOF(payload)
	c.Status = ok.Status
	return ok, c.broken(err)
}

// fileChunk is the size of the packets that carry a file.
const fileChunk = 1 << 16

func (c *Conn) sendFile(name string) error {
	data, found := c.Files[name]
	if !found || !c.Capabilities.Has(codec.CapLocalFiles) {
		return c.broken(fmt.Errorf("the server asks for the file %q, which was not offered", name))
	}
	for {
		n := min(len(data), fileChunk)
		if err := c.answer(data[:n]); err != nil || n == 0 {
			return err
		}
		data = data[n:]
	}
}
