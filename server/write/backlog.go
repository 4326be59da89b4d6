package write

import (
	"bytes"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/spool"
	"github.com/caracal-proxy/caracal/server/session"
)

// backlog holds the rows of a read, as literals, until the read has ended and
// its connections are free for the writes.
type backlog struct {
	j     *session.Job
	disk  spool.Disk
	queue spool.Queue
	width int
	row   []byte
}

// newBacklog returns an empty backlog, which the caller must close.
func newBacklog(j *session.Job) *backlog {
	b := &backlog{j: j, disk: j.Cluster.Spool()}
	b.queue.Reset(&b.disk, bytesPerRound)
	return b
}

func (b *backlog) close() { b.disk.Close() }

func (b *backlog) push(cells [][]byte) error {
	b.width, b.row = len(cells), codec.AppendTextRow(b.row[:0], cells)
	return b.queue.Push(b.j.Task, b.row)
}

// drain passes on all rows, in batches of at most n rows and about bytesPerRound.
func (b *backlog) drain(n int, take func(rows [][][]byte) error) error {
	for b.queue.Size() > 0 {
		var rows [][][]byte
		for size := 0; b.queue.Size() > 0 && len(rows) < n && size < bytesPerRound; {
			payload, err := b.queue.Pop(b.j.Task)
			if err != nil {
				return err
			}
			row, err := codec.SplitTextRow(make([][]byte, 0, b.width), bytes.Clone(payload), b.width)
			if err != nil {
				return err
			}
			rows, size = append(rows, row), size+len(payload)
		}
		if err := take(rows); err != nil {
			return err
		}
	}
	return nil
}
