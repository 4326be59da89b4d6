package session

import (
	"bytes"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// Output takes the results of a statement. A result set is Columns, that many
// calls of Column, any rows, and End. No method keeps the bytes it is given.
type Output interface {
	Columns(count int)
	Column(definition []byte, last bool, status codec.Status)
	// Row may wait, until the receiver has caught up.
	Row(t *reactor.Task, payload []byte) error
	End(ok codec.OK)
	// OK is the result of a statement without rows.
	OK(ok codec.OK)
}

// Outcome is the Output that keeps only the OK of a statement without rows. One
// that wants more embeds it.
type Outcome struct{ Reply codec.OK }

// Columns does nothing.
func (*Outcome) Columns(int) {}

// Column does nothing.
func (*Outcome) Column([]byte, bool, codec.Status) {}

// Row does nothing.
func (*Outcome) Row(*reactor.Task, []byte) error { return nil }

// End does nothing.
func (*Outcome) End(codec.OK) {}

// OK keeps a copy.
func (o *Outcome) OK(ok codec.OK) { o.Reply, o.Reply.Info = ok, bytes.Clone(ok.Info) }
