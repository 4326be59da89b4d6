package codec

import "slices"

const (
	// HeaderSize is the size of a frame's header: a length and a sequence id.
	HeaderSize = 4
	// MaxFrame is the most payload in one frame. A frame of this length is
	// always followed by another of the same packet, which may be empty.
	MaxFrame = 1<<24 - 1
)

// Header decodes the frame header at the start of b. The caller must have
// checked that b holds [HeaderSize] bytes.
func Header(b []byte) (length int, seq byte) {
	_ = b[3]
	return int(b[0]) | int(b[1])<<8 | int(b[2])<<16, b[3]
}

// AppendHeader appends the header of a frame of at most [MaxFrame] bytes.
func AppendHeader(dst []byte, length int, seq byte) []byte {
	return append(dst, byte(length), byte(length>>8), byte(length>>16), seq)
}

// AppendPacket appends payload in as many frames as it needs, numbered from
// seq, and returns the sequence id that follows them.
func AppendPacket(dst, payload []byte, seq byte) (out []byte, nextSeq byte) {
	for {
		n := min(len(payload), MaxFrame)
		dst = append(AppendHeader(dst, n, seq), payload[:n]...)
		payload = payload[n:]
		seq++
		if n < MaxFrame {
			return dst, seq
		}
	}
}

// BeginPacket leaves room for a header, so that a payload can be appended in
// place. Pass start to [EndPacket].
func BeginPacket(dst []byte) (out []byte, start int) {
	return append(dst, 0, 0, 0, 0), len(dst)
}

// EndPacket frames all that was appended since [BeginPacket], as [AppendPacket] would.
func EndPacket(dst []byte, start int, seq byte) (out []byte, nextSeq byte) {
	body := start + HeaderSize
	size := len(dst) - body
	extra := size / MaxFrame // frames after the first
	if extra > 0 {
		dst = slices.Grow(dst, extra*HeaderSize)[:len(dst)+extra*HeaderSize]
		for i := extra; i > 0; i-- {
			from, n := body+i*MaxFrame, min(size-i*MaxFrame, MaxFrame)
			to := from + i*HeaderSize
			copy(dst[to:], dst[from:from+n])
			AppendHeader(dst[:to-HeaderSize], n, seq+byte(i))
		}
	}
	AppendHeader(dst[:start], min(size, MaxFrame), seq)
	return dst, seq + byte(extra) + 1
}

// PacketSize returns how many bytes the packet at the start of in takes, with
// its headers. If that is more than len(in), the packet is incomplete and the
// size a lower bound: ask again when that much has arrived.
func PacketSize(in []byte) (size int) {
	for len(in)-size >= HeaderSize {
		length, _ := Header(in[size:])
		size += HeaderSize + length
		if length < MaxFrame {
			return size
		}
	}
	return size + HeaderSize
}

// JoinPacket returns the payload of the packet that starts in, whose frames
// must be numbered from seq, and the id that follows them. It joins several
// frames by moving their bytes within in, so call it once for a packet, when
// [PacketSize] says that it is complete.
func JoinPacket(in []byte, seq byte) (payload []byte, nextSeq byte, err error) {
	end := HeaderSize
	for at := 0; len(in)-at >= HeaderSize; {
		length, got := Header(in[at:])
		if got != seq {
			return nil, seq, outOfOrder(got, seq)
		}
		seq++
		at += HeaderSize
		if length > len(in)-at {
			break
		}
		if at != end {
			copy(in[end:], in[at:at+length])
		}
		at, end = at+length, end+length
		if length < MaxFrame {
			return in[HeaderSize:end:end], seq, nil
		}
	}
	return nil, seq, malformed("packet length")
}

func outOfOrder(got, want byte) error {
	return Errorf(ErNetPacketsOutOfOrder, "Got packets out of order: sequence id %d, expected %d", got, want)
}
