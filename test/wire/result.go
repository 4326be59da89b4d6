package wire

import (
	"fmt"

	"github.com/caracal-proxy/caracal/codec"
)

// Null is how [Result.Strings] shows NULL.
const Null = "NULL"

// Result is one result of a command. It owns its bytes.
type Result struct {
	codec.OK // the packet that ended it; Info also holds COM_STATISTICS' text

	Columns []codec.Column // nil if the statement gave no result set
	Rows    [][][]byte     // cells as they were sent; nil is NULL
	Binary  bool           // the cells are in the binary protocol

	// The reply to COM_STMT_PREPARE has these, and Columns.
	Statement uint32
	Params    []codec.Column
}

// Names returns the columns' names.
func (r Result) Names() []string {
	names := make([]string, len(r.Columns))
	for i := range r.Columns {
		names[i] = string(r.Columns[i].Name)
	}
	return names
}

// Strings returns the rows as the text protocol prints them.
func (r Result) Strings() [][]string {
	rows := make([][]string, len(r.Rows))
	for i, row := range r.Rows {
		rows[i] = make([]string, len(row))
		for j := range row {
			rows[i][j] = r.Cell(i, j)
		}
	}
	return rows
}

// Cell returns one cell as [Result.Strings] does. It panics if there is none such.
func (r Result) Cell(row, column int) string {
	cell := r.Rows[row][column]
	if cell == nil {
		return Null
	}
	if !r.Binary {
		return string(cell)
	}
	text, err := codec.AppendAsText(nil, cell, &r.Columns[column])
	if err != nil {
		return fmt.Sprintf("malformed %x", cell)
	}
	return string(text)
}
