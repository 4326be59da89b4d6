// Package spool holds rows that cannot be passed on at once: in bounded memory,
// and then in a temporary file. The file is unlinked as soon as it is made, so
// nothing outlives the process, and it is read and written off the loop.
package spool

import (
	"encoding/binary"
	"os"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/budget"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

const (
	// lengthSize is the size of the length in front of each row.
	lengthSize = 4
	// memoryStep is how much a queue draws on the budget at a time. Its first
	// step is free, so that small results never touch the budget.
	memoryStep = 32 << 10
)

// Disk is the file that any number of queues share. It is made when the first
// of them overflows, in the directory that TMPDIR names.
type Disk struct {
	// Limit is the most bytes that may be written to it.
	Limit int64
	// Memory and Space are what its queues and its file share with all others.
	Memory, Space *budget.Budget

	memory, space budget.Share
	file          *os.File
	size          int64
}

// extent is a run of whole rows in the file.
type extent struct {
	at   int64
	size int
}

func (d *Disk) write(t *reactor.Task, rows []byte) (extent, error) {
	e := extent{d.size, len(rows)}
	if d.size += int64(len(rows)); d.size > d.Limit {
		return e, codec.Errorf(codec.ErOutOfResources,
			"The statement needs more than %d bytes of temporary disk space in Caracal; select fewer rows or columns, or raise spool_limit", d.Limit)
	}
	if !d.space.Resize(d.Space, d.size) {
		return e, codec.Errorf(codec.ErOutOfResources, "Caracal is short of temporary disk space for large results; try again, or raise server.spool_total_limit")
	}
	return e, failure(t.Offload(func() (err error) {
		if d.file == nil {
			if d.file, err = os.CreateTemp("", "caracal-spool-"); err != nil {
				return err
			}
			if err := os.Remove(d.file.Name()); err != nil {
				return err
			}
		}
		_, err = d.file.WriteAt(rows, e.at)
		return err
	}))
}

func (d *Disk) read(t *reactor.Task, e extent, rows []byte) error {
	return failure(t.Offload(func() error {
		_, err := d.file.ReadAt(rows, e.at)
		return err
	}))
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	return codec.Errorf(codec.ErOutOfResources, "Caracal cannot use its temporary file (%v); free some space, or point TMPDIR elsewhere", err)
}

// Close frees the file without waiting. The Disk can then serve new queues.
func (d *Disk) Close() {
	if file := d.file; file != nil {
		go func() { _ = file.Close() }() // it holds nothing that is still wanted
	}
	d.file, d.size = nil, 0
	d.memory.Resize(d.Memory, 0)
	d.space.Resize(d.Space, 0)
}

// Queue is rows, first in first out. Pushes and pops may alternate, on one task
// at a time. After an error only Reset may be called.
type Queue struct {
	disk   *Disk
	memory int
	drawn  int // from the budget, until the disk is closed

	head    []byte // the oldest rows, of which taken bytes have been popped
	taken   int
	extents []extent // the rows between head and tail
	tail    []byte
	size    int
}

// Reset empties the queue, and keeps its buffers. From now on it holds at most
// twice memory bytes and two rows, and puts the rest on disk.
func (q *Queue) Reset(disk *Disk, memory int) {
	*q = Queue{disk: disk, memory: memory, head: q.head[:0], tail: q.tail[:0]}
}

// Size is about the bytes of the rows in the queue. It is 0 only if there are none.
func (q *Queue) Size() int { return q.size }

// Held is the memory that the queue's buffers take.
func (q *Queue) Held() int { return cap(q.head) + cap(q.tail) }

// Push adds a copy of a row. It does not touch the disk while Size is under the queue's memory.
func (q *Queue) Push(t *reactor.Task, row []byte) error {
	if len(q.tail) >= q.memory {
		e, err := q.disk.write(t, q.tail)
		if err != nil {
			return err
		}
		q.extents, q.tail = append(q.extents, e), q.tail[:0]
	}
	if more := (len(q.head)+len(q.tail)+len(row))/memoryStep*memoryStep - q.drawn; more > 0 {
		if d := q.disk; !d.memory.Resize(d.Memory, d.memory.Size()+int64(more)) {
			return codec.Errorf(codec.ErOutOfResources, "Caracal is short of memory for large results; try again, or raise server.memory_limit")
		}
		q.drawn += more
	}
	q.tail = append(binary.LittleEndian.AppendUint32(q.tail, uint32(len(row))), row...)
	q.size += lengthSize + len(row)
	return nil
}

// Pop takes the oldest row, which is valid until the next Pop. It returns nil
// if the queue is empty.
func (q *Queue) Pop(t *reactor.Task) ([]byte, error) {
	if q.size == 0 {
		return nil, nil
	}
	if q.taken == len(q.head) {
		if err := q.refill(t); err != nil {
			return nil, err
		}
	}
	start := q.taken + lengthSize
	length := int(binary.LittleEndian.Uint32(q.head[q.taken:]))
	q.taken = start + length
	q.size -= lengthSize + length
	return q.head[start:q.taken:q.taken], nil
}

func (q *Queue) refill(t *reactor.Task) error {
	if q.taken = 0; len(q.extents) == 0 {
		q.head, q.tail = q.tail, q.head[:0]
		return nil
	}
	e := q.extents[0]
	q.extents, q.head = q.extents[1:], append(q.head[:0], make([]byte, e.size)...)
	return q.disk.read(t, e, q.head)
}
