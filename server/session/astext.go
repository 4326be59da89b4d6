package session

import (
	"bytes"
	"cmp"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// BindOnServer has a job of the text protocol run as a prepared statement, so
// that its parameters have the types of parameters and not those of literals.
// Its output still gets text.
func (j *Job) BindOnServer() {
	j.Binary, j.out, j.client = true, &asText{Output: j.out}, nil
}

// asText turns binary rows into text.
type asText struct {
	Output
	columns []codec.Column
	cells   [][]byte
	row     []byte
	err     error
}

func (o *asText) Columns(count int) {
	o.columns = o.columns[:0]
	o.Output.Columns(count)
}

func (o *asText) Column(definition []byte, last bool, status codec.Status) {
	column, err := codec.ParseColumn(bytes.Clone(definition))
	o.columns, o.err = append(o.columns, column), cmp.Or(o.err, err)
	o.Output.Column(definition, last, status)
}

func (o *asText) Row(t *reactor.Task, payload []byte) (err error) {
	if o.cells, err = codec.SplitBinaryRow(o.cells[:0], payload, o.columns); err != nil || o.err != nil {
		return cmp.Or(o.err, err)
	}
	for i, cell := range o.cells {
		if cell == nil {
			continue
		}
		if o.cells[i], err = codec.AppendAsText([]byte{}, cell, &o.columns[i]); err != nil {
			return err
		}
	}
	o.row = codec.AppendTextRow(o.row[:0], o.cells)
	return o.Output.Row(t, o.row)
}
