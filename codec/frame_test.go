package codec

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestFraming(t *testing.T) {
	data := make([]byte, 2*MaxFrame+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	for _, size := range []int{0, 1, MaxFrame - 1, MaxFrame, 2*MaxFrame + 1} {
		payload, frames := data[:size], size/MaxFrame+1
		copied, next := AppendPacket([]byte("before"), payload, 255)
		if len(copied) != len("before")+size+frames*HeaderSize || next != byte(255+frames) {
			t.Fatalf("size %d: %d bytes, next id %d", size, len(copied), next)
		}
		built, start := BeginPacket([]byte("before"))
		built, builtNext := EndPacket(append(built, payload...), start, 255)
		if !bytes.Equal(built, copied) || builtNext != next {
			t.Fatalf("size %d: EndPacket and AppendPacket differ", size)
		}
		packet := copied[start:]
		short := packet[:len(packet)-1]
		if PacketSize(short) != len(packet) || PacketSize(append(packet, 1, 2, 3, 4)) != len(packet) {
			t.Fatalf("size %d: wrong PacketSize", size)
		}
		if _, _, err := JoinPacket(packet, 0); ErrorCode(err) != ErNetPacketsOutOfOrder {
			t.Fatalf("size %d, misnumbered: %v", size, err)
		}
		joined, joinedNext, err := JoinPacket(packet, 255)
		if err != nil || !bytes.Equal(joined, payload) || joinedNext != next {
			t.Fatalf("size %d: joined %d bytes, next id %d, %v", size, len(joined), joinedNext, err)
		}
	}
}

func FuzzJoinPacket(f *testing.F) {
	f.Add(framed(0, []byte("abc")))
	f.Add(AppendHeader(nil, MaxFrame, 0))
	f.Fuzz(func(t *testing.T, in []byte) {
		size := PacketSize(in)
		payload, _, err := JoinPacket(bytes.Clone(in), 0)
		if err == nil && (size > len(in) || !bytes.Equal(framed(0, payload), in[:size])) {
			t.Fatalf("joined %q, with a size of %d", payload, size)
		}
	})
}
