package reactor

const (
	bufferSize     = 4 << 10 // of a new buffer; append grows it
	maxKeptBuffer  = 1 << 20
	maxKeptBuffers = 8 << 20 // bytes, over all that one loop keeps
)

// bufferPool lends buffers to the sockets of one loop, so that an idle socket
// holds none and a busy one does not allocate.
type bufferPool struct {
	free [][]byte
	kept int
}

func (p *bufferPool) get() []byte {
	last := len(p.free) - 1
	if last < 0 {
		return make([]byte, 0, bufferSize)
	}
	b := p.free[last]
	p.free[last], p.free = nil, p.free[:last]
	p.kept -= cap(b)
	return b
}

func (p *bufferPool) put(b []byte) {
	if cap(b) >= bufferSize && cap(b) <= maxKeptBuffer && p.kept+cap(b) <= maxKeptBuffers {
		p.free = append(p.free, b[:0])
		p.kept += cap(b)
	}
}
