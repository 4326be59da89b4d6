package reactor

const (
	bufferSize     = 4 << 10 // of a new buffer; append grows it
	largeBuffer    = 64 << 10
	maxKeptBuffer  = 1 << 20
	maxKeptBuffers = 8 << 20 // bytes, over all that one loop keeps
)

// bufferPool lends buffers to the sockets of one loop, so that an idle socket
// holds none and a busy one does not allocate.
type bufferPool struct {
	loop   *Loop
	free   Spares[[]byte]
	kept   int
	filled Instant // when a large buffer last came back with much in it
}

func (p *bufferPool) start(l *Loop) {
	p.loop, p.free.Drop = l, func(b []byte) { p.kept -= cap(b) }
}

func (p *bufferPool) get() []byte {
	b, found := p.free.Get()
	if !found {
		return make([]byte, 0, bufferSize)
	}
	p.kept -= cap(b)
	return b
}

// oversized reports whether b is large, and no large buffer has been filled for a
// while. Heartbeats alone would keep a few in use, however large they have grown.
func (p *bufferPool) oversized(b []byte) bool {
	if cap(b) <= largeBuffer {
		return false
	}
	if len(b) > largeBuffer/4*3 { // which is more than a server's list of variables
		p.filled = Now()
	}
	return Now().Sub(p.filled) > sparePeriod
}

func (p *bufferPool) put(b []byte) {
	oversized := p.oversized(b)
	if cap(b) >= bufferSize && cap(b) <= maxKeptBuffer && p.kept+cap(b) <= maxKeptBuffers && !oversized {
		p.free.Put(p.loop, b[:0])
		p.kept += cap(b)
	}
}
