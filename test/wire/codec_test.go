package wire_test

// These tests hold the codec to what real servers send.

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/wire"
)

// tap keeps what the server sends.
type tap struct {
	net.Conn
	received []byte
}

func (t *tap) Read(b []byte) (int, error) {
	n, err := t.Conn.Read(b)
	t.received = append(t.received, b[:n]...)
	return n, err
}

// follow runs the tracker over a whole reply, and gives a letter for each packet.
func follow(t *testing.T, command codec.Command, in []byte, next func(*codec.Reply, []byte) (codec.Part, int, error)) string {
	t.Helper()
	letters := map[codec.Kind]string{
		codec.PartOK: "O", codec.PartErr: "!", codec.PartColumnCount: "#", codec.PartColumn: "c", codec.PartEnd: "E",
		codec.PartPrepareOK: "S", codec.PartParam: "p", codec.PartStatistics: "T",
	}
	var r codec.Reply
	var trace strings.Builder
	for r.Begin(command); !r.Done(); {
		part, n, err := next(&r, in)
		if err != nil || n == 0 {
			t.Fatalf("after %s: %v, at %.40q", &trace, err, in)
		}
		trace.WriteString(letters[part.Kind] + strings.Repeat("r", part.Rows))
		if part.LastColumn {
			trace.WriteByte('.')
		}
		in = in[n:]
	}
	if len(in) > 0 {
		t.Errorf("%.40q is left after %s", in, &trace)
	}
	return trace.String()
}

func TestTrackerFollowsRealReplies(t *testing.T) {
	socket := &tap{Conn: must(new(net.Dialer).DialContext(t.Context(), "tcp", server.Addr))}
	conn := must(wire.Open(socket, config(codec.CapDeprecateEOF|codec.CapMultiStatements|codec.CapSessionTrack)))
	defer conn.Close()
	scan, call := must(conn.Prepare("SELECT id, s FROM t")).ID, must(conn.Prepare("CALL p(?)")).ID
	query := wire.QueryPayload
	prepare := func(sql string) []byte { return codec.AppendCommand(nil, codec.ComStmtPrepare, sql) }
	fetch := codec.AppendFetch(nil, codec.Fetch{Statement: scan, Rows: 2})
	for _, c := range []struct {
		command []byte
		want    string
	}{
		{query("SELECT * FROM t"), "#ccc.rrrE"},
		{query("SELECT ''; DO 1; SELECT 1 FROM t WHERE 0; nonsense"), "#c.rEO#c.E!"},
		{query("SELECT IF(id < 3, id, (SELECT id FROM t)) FROM t ORDER BY id"), "#c.rr!"},
		{query("CALL p(@o)"), "#c.rrrEO"},
		{query(fmt.Sprintf("SELECT REPEAT(x'FF', %d - 4) FROM t WHERE id < 3", codec.MaxFrame)), "#c.rrE"},
		{query(fmt.Sprintf("SELECT REPEAT(x'FE', %d + 1)", codec.MaxFrame)), "#c.rE"},
		{prepare("DO 1"), "S"},
		{prepare("DO ?, ?"), "Spp."},
		{prepare("SELECT 1, 2"), "Scc."},
		{prepare("SELECT ?, 2"), "Sp.cc."},
		{prepare("nonsense"), "!"},
		{codec.AppendExecute(nil, codec.Execute{Statement: scan}, nil), "#cc.rrrE"},
		{codec.AppendExecute(nil, codec.Execute{Statement: scan, Cursor: true}, nil), "#cc.E"},
		{fetch, "rrE"},
		{fetch, "rE"},
		{fetch, "!"},
		{codec.AppendExecute(nil, codec.Execute{Statement: call}, wire.Params(nil)), "#c.rrrE#c.rEO"},
		{codec.AppendIDCommand(nil, codec.ComStmtReset, scan), "O"},
		{codec.AppendFieldList(nil, "t", ""), "cccE"},
		{codec.AppendFieldList(nil, "nothing", ""), "!"},
		{codec.AppendSetOption(nil, true), "E"},
		{[]byte{byte(codec.ComStatistics)}, "T"},
		{[]byte{byte(codec.ComPing)}, "O"},
		{[]byte{byte(codec.ComResetConnection)}, "O"},
	} {
		socket.received = socket.received[:0]
		if _, err := conn.Do(c.command); err != nil && codec.ErrorCode(err) == 0 {
			t.Fatalf("%q: %v", c.command, err)
		}
		command, name := codec.Command(c.command[0]), fmt.Sprintf("%q", c.command)
		expect(t, name, follow(t, command, socket.received, (*codec.Reply).Next), c.want)
		expect(t, name, follow(t, command, socket.received, (*codec.Reply).NextRow), c.want)
	}
}

// Each value is read in both protocols, and each form must convert to the other.
func TestConversionsMatchTheServer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	floats := func(least, most int) (values []string) {
		for exponent := least; exponent <= most; exponent++ {
			scale := math.Pow10(exponent)
			values = append(values, fmt.Sprintf("1e%d, -1.5e%d, %.17e, %.17e", exponent, exponent, random.Float64()*scale, -random.Float64()*scale))
		}
		return values
	}
	conn := dial(t, config(0))
	must(conn.Exec("SET sql_mode = ''"))
	for definition, values := range map[string][]string{
		"TINYINT": {"-128, 0, 127"}, "TINYINT UNSIGNED": {"255"}, "SMALLINT": {"-32768, 32767"}, "SMALLINT UNSIGNED": {"65535"},
		"MEDIUMINT": {"-8388608, 8388607"}, "MEDIUMINT UNSIGNED": {"16777215"}, "INT": {"-2147483648"}, "INT UNSIGNED": {"4294967295"},
		"BIGINT": {"-9223372036854775808, 9223372036854775807"}, "BIGINT UNSIGNED": {"18446744073709551615"},
		"INT(6) ZEROFILL": {"0, 42, 1234567"}, "YEAR": {"0, 1901, 2155"},
		"DECIMAL(30,10)": {"0, -1.5"}, "DECIMAL(6,2) ZEROFILL": {"1.5"}, "BIT(12)": {"0, 4095"},
		"FLOAT":           append(floats(-38, 38), "0, -0e0, 1.0000001, 999999.5, 1234565, 16777216"),
		"DOUBLE":          append(floats(-40, 40), "0, -0e0, 5e-324, 1.7976931348623157e308, 1234567890123456.7, 1234567890123456"),
		"FLOAT(30,3)":     floats(-5, 26),
		"FLOAT(20,12)":    floats(-14, 7),
		"DOUBLE(40,0)":    floats(-2, 39),
		"DOUBLE(60,25)":   floats(-27, 34),
		"DOUBLE ZEROFILL": {"0, 1.5, 1e20"}, "FLOAT(8,2) ZEROFILL": {"1.5"},
		"DATE":              {"'0000-00-00', '0001-00-03', '9999-12-31'"},
		"DATETIME":          {"'0000-00-00', '2024-02-29', '2024-02-29 23:59:59'"},
		"DATETIME(6)":       {"'0000-00-00', '2024-02-29', '2024-02-29 00:00:00.000001'"},
		"TIMESTAMP(2) NULL": {"'2024-02-29 01:02:03.45'"},
		"TIME":              {"'00:00:00', '-838:59:59', '24:00:00'"},
		"TIME(3)":           {"'00:00:00', '-00:00:00.001', '100:00:00.5'"},
		"VARCHAR(9)":        {"'', 'é'"}, "BLOB": {"x'00FBFF'"}, "JSON": {"'[1]'"}, "ENUM('a')": {"'a'"}, "SET('a','b')": {"3"}, "POINT": {"POINT(1,2)"},
	} {
		must(conn.Exec("CREATE TEMPORARY TABLE v (v " + definition + ")"))
		must(conn.Exec("INSERT INTO v VALUES (" + strings.ReplaceAll(strings.Join(values, ", "), ", ", "), (") + ")"))
		text, binary := must(conn.Exec("SELECT v FROM v")), must(conn.QueryPrepared("SELECT v FROM v"))[0]
		column := &binary.Columns[0]
		for i, row := range binary.Rows {
			expect(t, definition+" as text", binary.Cell(i, 0), text.Cell(i, 0))
			if column.Type == codec.TypeFloat || column.Type == codec.TypeDouble && column.Decimals < codec.NotFixedDecimals {
				continue // the text has lost digits
			}
			if got := must(codec.AppendAsBinary(nil, text.Rows[i][0], column)); !bytes.Equal(got, row[0]) {
				t.Errorf("%s %s as binary: got %x, want %x", definition, text.Rows[i][0], got, row[0])
			}
		}
		must(conn.Exec("DROP TEMPORARY TABLE v"))
	}
}

func TestCollationsMatchTheServer(t *testing.T) {
	rows := must(dial(t, config(0)).Exec(`SELECT id, collation_name, character_set_name FROM information_schema.collations
		WHERE id < 256 AND collation_name NOT LIKE '%mysql561%' -- MariaDB's names for MySQL's Croatian ones`)).Strings()
	for _, row := range rows {
		byName, _ := codec.CollationByName(row[1])
		byID, _ := codec.CollationByID(byName.ID)
		expect(t, row[1], []any{byID.ID, byID.Name, byID.Charset}, fmt.Sprint(row))
	}
	expect(t, "enough collations", len(rows) > 200, "true")
}
