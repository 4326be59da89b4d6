package load

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
)

// readAll prints the lines of a file that arrives in chunks of the given size.
func readAll(f format, file string, chunk, maxLine int) (string, error) {
	r := newReader(f, maxLine, func() ([]byte, error) {
		if file == "" {
			return nil, io.EOF
		}
		part := file[:min(chunk, len(file))]
		file = file[len(part):]
		return []byte(part), nil
	})
	var out strings.Builder
	for {
		l, err := r.read(3)
		if err != nil {
			return out.String(), err
		}
		for _, v := range l.values {
			fmt.Fprintf(&out, "%q %v,", v.text, v.null)
		}
		fmt.Fprintln(&out, l.excess)
	}
}

func csv(charsetName string) format {
	return format{fieldEnd: []byte(","), lineEnd: []byte("\r\n"), quote: '"', escape: '\\', charset: charset{name: charsetName}}
}

// FuzzChunks checks that a file reads the same wherever its packets end.
func FuzzChunks(f *testing.F) {
	f.Add("a,\"b\"\"\r\n\",\\N\r\né,NULL,x,y\r\n\\", ",", "", "\r\n", uint8(0), uint8(1))
	f.Add(">>\x95\x5c||1>>\"2", "||", ">>", "", uint8(0xff), uint8(2))
	f.Fuzz(func(t *testing.T, file, fieldEnd, lineStart, lineEnd string, choice, chunk uint8) {
		form := format{
			fieldEnd: []byte(fieldEnd), lineStart: []byte(lineStart), lineEnd: []byte(lineEnd), skip: uint64(choice >> 7),
			quote: []int{'"', absent}[choice&1], escape: []int{'\\', '"', absent, 0xe9}[choice>>1&3],
			charset: charset{[]string{"utf8mb4", "utf8mb3", "latin1", "gb18030", "ujis", "big5", "euckr", "sjis"}[choice>>3&7], choice&64 != 0},
		}
		want, wantErr := readAll(form, file, len(file), len(file))
		if got, err := readAll(form, file, int(chunk%8)+1, len(file)); got != want || err.Error() != wantErr.Error() {
			t.Errorf("in chunks: %s%v\nwhole: %s%v", got, err, want, wantErr)
		}
	})
}

// FuzzRoundTrip checks that any value, once escaped and quoted, is read back.
func FuzzRoundTrip(f *testing.F) {
	f.Add("a,\"\r\n\\N", "NULL")
	escape := strings.NewReplacer(`\`, `\\`, `"`, `""`).Replace
	f.Fuzz(func(t *testing.T, a, b string) {
		file := `"` + escape(a) + `","` + escape(b) + "\"\r\n"
		got, err := readAll(csv("utf8mb4"), file, 3, len(file))
		if want := fmt.Sprintf("%q false,%q false,false\n", a, b); got != want || !errors.Is(err, io.EOF) {
			t.Errorf("got %s%v, want %s", got, err, want)
		}
	})
}

func TestUnclosedQuoteIsBounded(t *testing.T) {
	_, err := readAll(csv("latin1"), `1,"`+strings.Repeat("a,b\r\n", 1000), 100, 1000)
	if codec.ErrorCode(err) != codec.ErNetPacketTooLarge {
		t.Errorf("got %v", err)
	}
}
