package backend

import (
	"slices"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

const (
	maxBatch    = 32
	batchBudget = 8 * time.Millisecond  // the expected cost of one batch's statements
	stallAfter  = 50 * time.Millisecond // without a further reply
	maxHold     = 5 * time.Millisecond  // of a batch that waits to grow, or for all its replies at once

	maxSmallSize = 32 << 10 // of one reply
)

// Sink takes the parts of a reply.
type Sink interface {
	// Seq is the sequence id for the next frame of rows.
	Seq() byte
	// Take must not wait.
	Take(part codec.Part) error
}

// Request is a read that may share a write to the server with other clients'.
// It must be free of effects, since it may be sent twice.
type Request struct {
	SQL      []byte
	Prepared bool
	Params   []codec.Param
	State    *State
	Shape    *Shape
	Sink     Sink

	task      *reactor.Task
	statement *Statement
	verdict   verdict
}

type verdict uint8

const (
	undecided verdict = iota
	answered
	returned // to be run alone
)

// batcher is a pool's batches. Most of a relay's time is the kernel's, so one
// write for many statements halves the cost of each, here and on the server.
type batcher struct {
	forming  []*batch // one for each session state
	finished []*batch // for reuse
	sent     int      // statements in batches that have not been answered
	inFlight int      // batches, and reads that could have been in one
}

type batch struct {
	pool     *Pool
	holder   *reactor.Task // its task, while that waits for it to grow
	state    *State
	requests []*Request // nil where one has left
	shapes   []*Shape   // of the requests that were sent
	cost     time.Duration
	sql      []byte
	params   []codec.Param // of which only the types are read
}

// Batch runs r together with the requests that arrive in the same turn of the
// loop, and reports whether r.Sink has had the whole reply, with no error or
// warning. Otherwise the caller discards what the sink has had, runs the
// statement alone, and calls RanAlone. A lone request comes straight back.
func (p *Pool) Batch(t *reactor.Task, r *Request) bool {
	if p.batches.inFlight > 0 && r.Shape.admitted() {
		r.task, r.verdict = t, undecided
		b := p.formingBatch(r.State)
		b.requests = append(b.requests, r)
		if b.cost += r.Shape.cost; len(b.requests) == maxBatch || b.cost >= batchBudget {
			b.seal()
		}
		b.nudge()
		for r.verdict == undecided && t.Err() == nil {
			_ = t.Wait(reactor.Never) // the batch has the deadlines
		}
		switch r.verdict {
		case answered:
			return true
		case undecided: // a KILL would hit another client's statement; the reply is dropped instead
			b.requests[slices.Index(b.requests, r)] = nil
		}
	}
	p.batches.inFlight++
	return false
}

// RanAlone ends a request that Batch gave back. It tells how long the server
// took, and the size of the reply, or 0 if there was an error or a warning.
func (p *Pool) RanAlone(r *Request, took time.Duration, size int) {
	p.batches.inFlight--
	r.Shape.ranAlone(took, size)
}

func (p *Pool) formingBatch(state *State) (b *batch) {
	all := &p.batches
	for _, b := range all.forming {
		if b.state.Equal(state) {
			return b
		}
	}
	if last := len(all.finished) - 1; last >= 0 {
		b, all.finished = all.finished[last], all.finished[:last]
	} else {
		b = &batch{pool: p}
	}
	b.state, b.cost = state, 0
	if len(all.forming) == searchSpan {
		all.forming[0].seal()
	}
	all.forming = append(all.forming, b)
	all.inFlight++
	p.loop.Go(b)
	return b
}

// seal closes the batch to further requests.
func (b *batch) seal() {
	all := &b.pool.batches
	if i := slices.Index(all.forming, b); i >= 0 {
		all.forming = slices.Delete(all.forming, i, i+1)
	}
}

// ripe reports whether the batch is worth its write. Under load a turn brings
// only a few statements, so a batch grows until it is as large as what the
// server is still working on. That costs a statement a fraction of one round
// trip, and nothing if the server has little to do.
func (b *batch) ripe() bool {
	return len(b.requests) >= b.pool.batches.sent || len(b.requests) >= maxBatch || b.cost >= batchBudget
}

func (b *batch) hold(t *reactor.Task) {
	if b.ripe() {
		return
	}
	b.holder = t
	for deadline := reactor.After(maxHold); !b.ripe() && t.Wait(deadline) == nil; {
		t.Yield() // for the rest of this turn's statements
	}
	b.holder = nil
}

func (b *batch) nudge() {
	if b.holder != nil && b.ripe() {
		b.holder.Wake()
	}
}

func (all *batcher) answered(statements int) {
	all.sent -= statements
	for _, b := range all.forming {
		b.nudge()
	}
}

// Run sends the batch at the end of the turn, and deals out the replies.
func (b *batch) Run(t *reactor.Task) {
	defer b.finish()
	t.Yield()
	b.hold(t)
	c, err := b.pool.Borrow(t, Need{State: b.state})
	if b.seal(); err != nil {
		return
	}
	defer c.Release()
	defer c.socket.Expect(0)
	if !b.send(t, c) {
		return
	}
	start := reactor.Now()
	b.pool.batches.sent += len(b.shapes)
	for i := 0; c.Pending() > 0; i++ {
		if !b.receive(t, c, i) {
			b.pool.batches.answered(len(b.shapes) - i)
			return
		}
		b.pool.batches.answered(1)
	}
	if n := len(b.shapes); n > 0 {
		each := reactor.Now().Sub(start) / time.Duration(n)
		for _, shape := range b.shapes {
			shape.sample(each)
		}
	}
}

func (b *batch) send(t *reactor.Task, c *Conn) bool {
	c.Deadline = reactor.After(stallAfter)
	for i, r := range b.requests {
		if r == nil || !r.Prepared {
			continue
		}
		shape := r.Shape
		b.sql = append(b.sql[:0], r.SQL...) // r may leave during the wait
		b.params = append(b.params[:0], r.Params...)
		st, err := c.Prepare(t, b.sql, false, b.params)
		if c.Err() != nil {
			shape.demote()
			return false
		}
		if b.requests[i] == nil {
			continue
		}
		if r.statement = st; err != nil {
			b.decide(i, returned)
		}
		c.Deadline = reactor.After(stallAfter)
	}
	for i, r := range b.requests {
		if r != nil && r.Prepared && r.statement.evicted {
			b.decide(i, returned)
		}
	}
	b.requests = slices.DeleteFunc(b.requests, func(r *Request) bool { return r == nil })
	c.pool.batches++
	c.pool.batched += uint64(len(b.requests))
	for _, r := range b.requests {
		if b.shapes = append(b.shapes, r.Shape); r.Prepared {
			c.Execute(r.statement, r.Params)
		} else {
			c.Query(r.SQL)
		}
	}
	return true
}

// receive reads reply i, and reports whether the connection is still of use.
func (b *batch) receive(t *reactor.Task, c *Conn, i int) bool {
	c.Deadline = reactor.After(stallAfter)
	for size := 0; size <= maxSmallSize; {
		r, seq := b.requests[i], byte(0)
		if r != nil {
			seq = r.Sink.Seq()
		}
		part, err := c.Poll(seq)
		if err == nil && part.Kind == codec.PartNone {
			if err = b.await(t, c, i, size); err == nil {
				continue
			}
		}
		if err != nil {
			break
		}
		size += len(part.Payload)
		if r != nil && (part.Kind == codec.PartErr || part.Warnings > 0 || r.Sink.Take(part) != nil) {
			b.shapes[i].stumble()
			b.decide(i, returned)
		}
		if c.Done() {
			b.shapes[i].saw(size)
			b.decide(i, answered)
			return true
		}
	}
	b.shapes[i].demote()
	return false
}

// await waits for more of reply i, of which size bytes have been read. A server
// sends each reply by itself. To be woken once, the batch waits for as many
// bytes as the replies that are left have always had, or else for maxHold.
func (b *batch) await(t *reactor.Task, c *Conn, i, size int) error {
	if left := b.shapes[i:]; len(left) > 2 {
		expected := -size - len(c.socket.Input())
		for _, shape := range left {
			expected += shape.size
		}
		c.socket.Expect(expected)
		if c.Flush(); c.socket.Fill(t, reactor.After(maxHold)) == nil {
			return nil
		}
	}
	c.socket.Expect(0)
	return c.Await(t)
}

func (b *batch) decide(i int, v verdict) {
	if r := b.requests[i]; r != nil {
		b.requests[i], r.verdict = nil, v
		r.task.Wake()
	}
}

func (b *batch) finish() {
	b.seal()
	for i := range b.requests {
		b.decide(i, returned)
	}
	clear(b.shapes)
	b.requests, b.shapes, b.state = b.requests[:0], b.shapes[:0], nil
	all := &b.pool.batches
	all.inFlight--
	all.finished = append(all.finished, b)
}
