package codec

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func framed(seq byte, payloads ...[]byte) (out []byte) {
	for _, payload := range payloads {
		out, seq = AppendPacket(out, payload, seq)
	}
	return out
}

func definition() []byte {
	return AppendColumn(nil, Column{Schema: []byte("shop_0"), Name: []byte("a"), Type: TypeLong})
}

func end(status Status) []byte { return AppendEnd(nil, OK{Status: status}, CapDeprecateEOF) }

// followed is all that a caller can observe of a reply.
type followed struct {
	Kinds        []Kind // with one PartRow for each row
	Frames       int
	Relayed      []byte   // from Next
	Rows         [][]byte // from NextRow
	Done, Failed bool
}

// follow feeds a copy of stream to a tracker, piece() more bytes whenever it
// asks, and checks that what it asks for is neither too little nor too much.
func follow(t *testing.T, cmd Command, stream []byte, whole bool, piece func() int) (f followed) {
	t.Helper()
	stream = bytes.Clone(stream)
	var r Reply
	r.Begin(cmd)
	r.Seq = 100
	next := r.Next
	if whole {
		next = r.NextRow
	}
	for used, arrived, need := 0, 0, 0; !r.Done(); {
		in := stream[used:arrived:arrived]
		part, n, err := next(in)
		switch {
		case err != nil:
			f.Failed = true
			return f
		case n > 0 && len(in) < need:
			t.Fatalf("asked for %d bytes, but %d were enough", need, len(in))
		case n == 0 && r.Need() <= len(in):
			t.Fatalf("asks for %d bytes, and has %d", r.Need(), len(in))
		case n == 0 && arrived == len(stream):
			return f
		case n == 0:
			arrived, need = min(arrived+piece(), len(stream)), r.Need()
			continue
		}
		used, need = used+n, 0
		f.record(part, in[:n], whole)
	}
	f.Done = true
	return f
}

func (f *followed) record(part Part, consumed []byte, whole bool) {
	f.Frames += part.Frames
	if part.Kind == PartRows {
		f.Kinds = append(f.Kinds, slices.Repeat([]Kind{PartRow}, part.Rows)...)
	} else {
		f.Kinds = append(f.Kinds, part.Kind)
	}
	if !whole {
		f.Relayed = append(f.Relayed, consumed...)
	} else if part.Kind == PartRow {
		f.Rows = append(f.Rows, part.Payload)
	}
}

// checkReply follows a reply, with another behind it, in both modes.
func checkReply(t *testing.T, kinds []Kind, payloads [][]byte, piece func() int) {
	t.Helper()
	var rows [][]byte
	frames := 0
	for i, kind := range kinds {
		if kind == PartRow {
			rows, frames = append(rows, payloads[i]), frames+len(payloads[i])/MaxFrame+1
		}
	}
	stream := append(framed(1, payloads...), framed(1, []byte{1})...)
	relay, decode := follow(t, ComQuery, stream, false, piece), follow(t, ComQuery, stream, true, piece)
	for _, got := range []followed{relay, decode} {
		if !got.Done || !slices.Equal(got.Kinds, kinds) || got.Frames != frames {
			t.Fatalf("done %v after %v in %d frames; want %v in %d", got.Done, got.Kinds, got.Frames, kinds, frames)
		}
	}
	if !bytes.Equal(relay.Relayed, framed(100, payloads...)) {
		t.Fatal("the relayed bytes are not the reply, renumbered")
	}
	if !slices.EqualFunc(decode.Rows, rows, bytes.Equal) {
		t.Fatal("the decoded rows are not those sent")
	}
}

func TestReplyUnderAnySplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		var kinds []Kind
		var payloads [][]byte
		add := func(kind Kind, payload []byte) { kinds, payloads = append(kinds, kind), append(payloads, payload) }
		for range random.IntN(3) {
			columns := 1 + random.IntN(3)
			add(PartColumnCount, []byte{byte(columns)})
			for range columns {
				add(PartColumn, definition())
			}
			for range random.IntN(300) { // enough to wrap the sequence id
				add(PartRow, AppendTextRow(nil, randomCells(random, columns)))
			}
			add(PartEnd, end(StatusMoreResults))
		}
		if random.IntN(2) == 0 {
			add(PartOK, AppendOK(nil, OK{}, 0))
		} else {
			add(PartErr, AppendErr(nil, Refuse("no")))
		}
		most := 1 << random.IntN(14)
		checkReply(t, kinds, payloads, func() int { return 1 + random.IntN(most) })
	}
}

func TestReplyWithRowsOfSeveralFrames(t *testing.T) {
	full := bytes.Repeat([]byte{HeaderEOF}, MaxFrame)
	for name, row := range map[string][]byte{
		"an empty last frame":              full,
		"a last frame that looks like End": slices.Concat(full, end(0)),
		"a last frame that looks like ERR": slices.Concat(full, AppendErr(nil, Refuse("no"))),
	} {
		t.Run(name, func(t *testing.T) {
			// One byte at a time around the headers, and one leap between them.
			calls := 0
			piece := func() int {
				if calls++; calls%200 == 60 {
					return MaxFrame - 30
				}
				return 1
			}
			checkReply(t, []Kind{PartColumnCount, PartColumn, PartRow, PartRow, PartEnd},
				[][]byte{{1}, definition(), row, {0}, end(0)}, piece)
		})
	}
}

func TestReplyRejects(t *testing.T) {
	head := framed(1, []byte{1}, definition())
	for name, c := range map[string]struct {
		stream []byte
		code   uint16
	}{
		"a misnumbered OK":         {framed(2, AppendOK(nil, OK{}, 0)), ErNetPacketsOutOfOrder},
		"a misnumbered row":        {slices.Concat(head, framed(4, []byte{0})), ErNetPacketsOutOfOrder},
		"a misnumbered last frame": {slices.Concat(head, AppendHeader(nil, MaxFrame, 3), make([]byte, MaxFrame), framed(9, nil)), ErNetPacketsOutOfOrder},
		"an empty row":             {slices.Concat(head, framed(3, nil)), ErMalformedPacket},
		"an EOF packet":            {slices.Concat(head, framed(3, AppendEOF(nil, 0, 0))), ErMalformedPacket},
		"too few definitions":      {framed(1, []byte{2}, definition(), end(0)), ErMalformedPacket},
		"too many columns":         {framed(1, AppendLenInt(nil, 1<<16)), ErMalformedPacket},
		"a huge OK, at its header": {append(AppendHeader(nil, MaxControl+1, 1), HeaderOK), ErMalformedPacket},
		"a server's last words":    {framed(0, AppendErr(nil, Errorf(ErClientInteractionTimeout, "idle"))), ErClientInteractionTimeout},
	} {
		for _, next := range []func(*Reply, []byte) (Part, int, error){(*Reply).Next, (*Reply).NextRow} {
			var r Reply
			r.Begin(ComQuery)
			var err error
			for in, n := bytes.Clone(c.stream), 1; n > 0; in = in[n:] {
				_, n, err = next(&r, in)
			}
			if ErrorCode(err) != c.code {
				t.Errorf("%s: got %v, want error %d", name, err, c.code)
			}
		}
	}
}

func TestReplyAfterLongCommandAndLocalFile(t *testing.T) {
	var r Reply
	r.Begin(ComQuery)
	r.Expect(2)
	part, _, err := r.Next(framed(2, []byte("\xFBname")))
	if err != nil || part.Kind != PartLocalInfile || r.Done() {
		t.Fatalf("got %+v, %v", part, err)
	}
	r.Expect(7)
	part, _, err = r.Next(framed(7, AppendOK(nil, OK{Status: StatusInTrans, Warnings: 2}, 0)))
	if err != nil || part.Kind != PartOK || part.Status != StatusInTrans || part.Warnings != 2 || !r.Done() {
		t.Fatalf("got %+v, %v", part, err)
	}
}

func TestReplyKnowsWhenItIsInsideARow(t *testing.T) {
	var r Reply
	r.Begin(ComStmtFetch)
	stream := framed(1, []byte{0, 0, 1})
	if _, n, _ := r.Next(stream[:6]); n != 6 || !r.InRow() {
		t.Fatalf("took %d bytes, in a row: %v", n, r.InRow())
	}
	if _, _, err := r.NextRow(stream[6:]); err == nil {
		t.Error("NextRow took the tail of a row")
	}
	if _, n, _ := r.Next(stream[6:]); n != 1 || r.InRow() {
		t.Fatalf("took %d bytes, in a row: %v", n, r.InRow())
	}
}

// However a stream is cut, and whatever it holds, the tracker sees the same.
func FuzzReply(f *testing.F) {
	f.Add(byte(ComQuery), framed(1, []byte{1}, definition(), []byte{1, 'a'}, end(StatusMoreResults), AppendOK(nil, OK{}, 0)), uint64(1))
	f.Add(byte(ComStmtPrepare), framed(1, AppendPrepareOK(nil, PrepareOK{Columns: 1, Params: 1}), definition(), definition()), uint64(2))
	f.Add(byte(ComStmtFetch), framed(1, []byte{0, 0}, AppendErr(nil, Refuse("no"))), uint64(3))
	f.Add(byte(ComFieldList), framed(1, definition(), end(0)), uint64(4))
	f.Fuzz(func(t *testing.T, cmd byte, stream []byte, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		for _, whole := range []bool{false, true} {
			want := follow(t, Command(cmd), stream, whole, func() int { return len(stream) })
			got := follow(t, Command(cmd), stream, whole, func() int { return 1 + random.IntN(9) })
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("in pieces: %+v\nat once: %+v", got, want)
			}
		}
	})
}
