package scan

import (
	"bytes"
	"slices"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
)

func FuzzScan(f *testing.F) {
	for i, sql := range append([]string{
		"select 1e3x, t.1, @'a', @@a.`b`, N'\\'', x'1f' -- a\n; b", "a/*!b*/-/*M!- */ /*!99999 /* */ */",
		"insert t values (1, 'a'), (f(?), _a 'b'), () as n", "'\x81\\' `\x81``",
	}, programs...) {
		f.Add([]byte(sql), uint8(i*37))
	}
	f.Fuzz(func(t *testing.T, text []byte, bits uint8) {
		mode := Mode{
			Charset: Charset(int(bits>>4) % len(families)), Version: 80402,
			ANSIQuotes: bits&1 != 0, NoBackslashEscapes: bits&2 != 0, IgnoreSpace: bits&4 != 0, MariaDB: bits&8 != 0,
		}
		checkQuoting(t, text, mode)
		var st Statement
		rest, err := st.Scan(text, mode)
		if err != nil {
			if codec.ErrorCode(err) == 0 {
				t.Fatalf("error without a code: %v", err)
			}
			return
		}
		if rest != nil && len(rest) >= len(text) {
			t.Fatal("no progress")
		}
		for i, token := range st.Tokens {
			st.Name(i)
			if token.Kind == SystemVar {
				st.SystemVar(i)
			}
		}
		for _, row := range st.Rows {
			cells := int32(0)
			for c := st.Cells(row); c.Next(); {
				cells++
			}
			if cells != row.Cells {
				t.Fatalf("walked %d cells of %d", cells, row.Cells)
			}
		}
		checkResolved(t, &st, text)
	})
}

// checkResolved checks that Text has the tokens of the original, whatever the server's version.
func checkResolved(t *testing.T, st *Statement, text []byte) {
	tokens := func(text []byte, mode Mode) (all []string) {
		l := NewLexer(text, mode)
		for token := l.Next(); token.Kind != End; token = l.Next() {
			all = append(all, token.Kind.String()+string(text[token.Start:token.End]))
		}
		return all
	}
	if !bytes.Contains(text, st.Original) {
		t.Fatalf("original %q", st.Original)
	}
	newer := st.Mode
	newer.Version = 999999
	if got, want := tokens(st.Text, newer), tokens(st.Original, st.Mode); !slices.Equal(got, want) {
		t.Fatalf("%q has tokens %q, want %q", st.Text, got, want)
	}
}

func checkQuoting(t *testing.T, value []byte, mode Mode) {
	st := mustScan(t, string(AppendQuotedName(append(AppendQuotedString(nil, value, mode), ','), value, mode)), mode)
	if len(st.Tokens) != 3 || st.Name(0) != string(value) || st.Name(2) != string(value) && st.Name(2) != string(value)+" " {
		t.Fatalf("%q was quoted as %q", value, st.Text)
	}
}
