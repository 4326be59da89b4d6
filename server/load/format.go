package load

import (
	"bytes"
	"encoding/hex"
	"math/big"
	"strconv"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/router/scan"
)

// absent stands for a quote or an escape that a format does not have.
const absent = -1

// format says how a file is written.
type format struct {
	fieldEnd, lineStart, lineEnd []byte
	quote, escape                int
	// skip is how many lines to ignore. A file without lines has rows ignored instead.
	skip, skipRows uint64
	charset        charset
}

func formatOf(st *scan.Statement, c *command.LoadData) (f format, err error) {
	separator := func(token int, fallback string) []byte {
		if token == 0 {
			return []byte(fallback)
		}
		return bytesOf(st, token)
	}
	f.fieldEnd, f.lineStart, f.lineEnd = separator(c.FieldsTerminatedBy, "\t"), separator(c.LinesStartingBy, ""), separator(c.LinesTerminatedBy, "\n")
	quote, escape := separator(c.EnclosedBy, ""), separator(c.EscapedBy, `\`)
	if c.EscapedBy == 0 && st.Mode.NoBackslashEscapes {
		escape = nil
	}
	switch {
	case len(quote) > 1 || len(escape) > 1:
		return f, &codec.Error{Code: codec.ErWrongFieldTerminators, State: "42000", Message: "Field separator argument is not what is expected; check the manual"}
	case len(f.fieldEnd) == 0 && len(quote) == 0:
		return f, codec.Refuse("the widths of fixed-size rows depend on the server; read each line into a @variable, and cut it up with SUBSTRING in SET")
	}
	f.quote, f.escape = absent, absent
	if len(quote) > 0 {
		f.quote = int(quote[0])
	}
	if len(escape) > 0 {
		f.escape = int(escape[0])
	}
	if c.IgnoreLines != 0 {
		f.skip, _ = strconv.ParseUint(string(st.Bytes(c.IgnoreLines)), 10, 64) // too many are all
	}
	if len(f.lineEnd) == 0 {
		f.skip, f.skipRows = 0, f.skip
	}
	if bytes.Equal(f.fieldEnd, f.lineEnd) {
		f.lineEnd = nil
	}
	return f, nil
}

// bytesOf returns the value of a string, hexadecimal or bit literal.
func bytesOf(st *scan.Statement, token int) []byte {
	kind := st.Token(token).Kind
	if kind == scan.String {
		return st.AppendString(nil, token)
	}
	digits := string(bytes.TrimSuffix(st.Bytes(token)[2:], []byte("'")))
	if kind == scan.Hex {
		value, _ := hex.DecodeString("0"[:len(digits)%2] + digits) // the scanner has checked them
		return value
	}
	n, _ := new(big.Int).SetString("0"+digits, 2)
	return n.FillBytes(make([]byte, (len(digits)+7)/8))
}

// separatorsAreASCII reports whether a server has nothing to say about them.
func (f *format) separatorsAreASCII() bool {
	return f.quote < 0x80 && f.escape < 0x80 && codec.IsASCII(f.fieldEnd) && codec.IsASCII(f.lineStart) && codec.IsASCII(f.lineEnd)
}
