package backend

import "github.com/caracal-proxy/caracal/codec"

// headroom is what a Packet leaves free for the commands that are queued before it.
const headroom = 4 << 10

// Packet is a large command that has been framed off the loop, where copying it
// would hold up other clients. It is sent once.
type Packet struct {
	bytes []byte // from headroom on
	awaited
}

func newPacket(command codec.Command, size int, fill func([]byte) []byte) *Packet {
	const slack = 1 << 10 // for the headers of its frames
	b, start := codec.BeginPacket(make([]byte, headroom, headroom+size+slack))
	b, seq := codec.EndPacket(fill(b), start, 0)
	return &Packet{b, awaited{command: command, seq: seq}}
}

// QueryPacket frames a statement. It is safe from any goroutine.
func QueryPacket(sql []byte) *Packet {
	return newPacket(codec.ComQuery, len(sql), func(b []byte) []byte { return codec.AppendCommand(b, codec.ComQuery, sql) })
}

// Packet frames an execution. It is safe from any goroutine.
func (st *Statement) Packet(params []codec.Param) *Packet {
	const perParam = 12 // its type, its length and its bit for NULL
	size := 0
	for _, p := range params {
		size += perParam + len(p.Value)
	}
	return newPacket(codec.ComStmtExecute, size, func(b []byte) []byte { return codec.AppendExecute(b, codec.Execute{Statement: st.id}, params) })
}

// Queue queues a packet, without copying it if little is queued before.
func (c *Conn) Queue(p *Packet) {
	if before := c.socket.Buffer(); len(before) > headroom {
		c.socket.Queue(append(before, p.bytes[headroom:]...))
	} else {
		b := p.bytes[headroom-len(before):]
		copy(b, before)
		c.socket.Queue(b)
	}
	c.expect(p.awaited)
}
