package scan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/wire"
)

// An oracle is a session on a real server, with the Mode that describes it.
type oracle struct {
	*testing.T
	conn *wire.Conn
	mode Mode
}

func (o oracle) exec(sql string) [][]string {
	o.Helper()
	result, err := o.conn.Exec(sql)
	if err != nil {
		o.Fatalf("%q: %v", sql, err)
	}
	return result.Strings()
}

// in returns the oracle after a change of session settings. Literals are not converted.
func (o oracle) in(charset, sqlMode string) (oracle, bool) {
	family, ok := CharsetByName(charset)
	if ok {
		o.exec(fmt.Sprintf("SET NAMES %s, character_set_results = NULL, sql_mode = '%s'", charset, sqlMode))
	}
	o.mode.Charset = family
	o.mode = o.mode.WithSQLMode(sqlMode)
	return o, ok
}

func TestServerAgrees(t *testing.T) {
	server, err := sandbox.Start(sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	conn, err := wire.Dial(wire.Config{
		Addr: server.Addr, User: sandbox.User, Password: sandbox.Password, Capabilities: codec.CapMultiStatements,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	o := oracle{T: t, conn: conn}
	var major, minor, patch int
	if _, err := fmt.Sscanf(o.exec("SELECT VERSION()")[0][0], "%d.%d.%d", &major, &minor, &patch); err != nil {
		t.Fatal(err)
	}
	o.mode = Mode{MariaDB: server.Flavor == sandbox.MariaDB, Version: major*10000 + minor*100 + patch}

	o.checkPrograms()
	o.checkColumnNames()
	random := rand.New(rand.NewPCG(1, 2))
	for _, row := range o.exec("SELECT character_set_name FROM information_schema.character_sets ORDER BY 1") {
		o, ok := o.in(row[0], "")
		if !ok {
			if !slices.Contains([]string{"ucs2", "utf16", "utf16le", "utf32", "swe7"}, row[0]) {
				t.Errorf("unknown character set %s", row[0])
			}
			continue
		}
		o.checkHighBytes(row[0])
		rounds := 40
		if o.mode.Charset.doubleByte() || row[0] == "utf8mb4" || row[0] == "latin1" {
			rounds = 200
		}
		for _, sqlMode := range []string{"", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "ANSI,NO_BACKSLASH_ESCAPES"} {
			o, _ := o.in(row[0], sqlMode)
			accepted := 0
			for range rounds {
				o.checkQuoting(noise(random))
				if o.checkText(randomText(random)) {
					accepted++
				}
			}
			if accepted < rounds/10 {
				t.Errorf("%s, %q: the server took only %d texts", row[0], sqlMode, accepted)
			}
		}
	}
}

func (o oracle) checkPrograms() {
	o.exec("CREATE DATABASE d; USE d; CREATE TABLE t (begin INT, end INT)")
	for _, p := range programs {
		o.exec("DROP PROCEDURE IF EXISTS p; DROP FUNCTION IF EXISTS f; DROP TRIGGER IF EXISTS g")
		if results, err := o.conn.Query(p + "; SELECT 1"); err != nil || len(results) != 2 {
			o.Errorf("%s: %d results, %v", p, len(results), err)
		}
	}
}

func (o oracle) checkColumnNames() {
	for _, sql := range []string{"SELECT 1 /*!+ 1*/ + 2", "SELECT 1/*!40000+1*/", "SELECT 1 /*!99999 a */ + 2", "SELECT abs(/*!1*/)", "SELECT 1/*!+1*/+2", "SELECT 1/*!99999 */+2"} {
		want, err1 := o.conn.Exec(sql)
		got, err2 := o.conn.Exec(string(mustScan(o, sql, o.mode).Text))
		if err1 != nil || err2 != nil || string(got.Columns[0].Name) != string(want.Columns[0].Name) {
			o.Errorf("%s: got %+v, %v; want %+v, %v", sql, got.Columns, err2, want.Columns, err1)
		}
	}
}

func (o oracle) checkHighBytes(charset string) {
	for b := 0x7f; b <= 0xff; b++ {
		for _, format := range []string{"DO%s1", "DO 1 --%s '"} {
			sql := fmt.Sprintf(format, []byte{byte(b)})
			var st Statement
			_, ours := st.Scan([]byte(sql), o.mode)
			if _, theirs := o.conn.Exec(sql); (theirs == nil) != (ours == nil && len(st.Tokens) == 2) {
				o.Errorf("%s, %q: ours %v, server %v", charset, sql, ours, theirs)
			}
		}
	}
}

func (o oracle) checkQuoting(value string) {
	sql := "SELECT _binary" + string(AppendQuotedString(nil, value, o.mode))
	if got := o.exec(sql)[0][0]; got != value {
		o.Errorf("%+v: %q gave %q, want %q", o.mode, sql, got, value)
	}
}

// checkText runs text as written and as the scanner understood it: statement by
// statement, without comments, with each string in hexadecimal. It reports
// whether the server took the text.
func (o oracle) checkText(text string) bool {
	results, theirs := o.conn.Query(text)
	var st Statement
	rest := []byte(text)
	for _, want := range results {
		var err error
		if rest, err = st.Scan(rest, o.mode); err != nil || len(st.Original) == 0 {
			o.Errorf("%+v: the server ran more of %q than we read: %v", o.mode, text, err)
			return false
		}
		for _, sql := range []string{string(st.Text), respell(&st)} {
			got, err := o.conn.Query("/**/" + sql)
			if err != nil || len(got) != 1 || fmt.Sprint(got[0].Strings()) != fmt.Sprint(want.Strings()) {
				o.Errorf("%+v: %q of %q gave %v, %v; want %q", o.mode, sql, text, got, err, want.Strings())
			}
		}
	}
	if theirs == nil && rest != nil {
		o.Errorf("%+v: the server did not run %q of %q", o.mode, rest, text)
	}
	return theirs == nil
}

func respell(st *Statement) string {
	var sql []byte
	for i := 0; i < len(st.Tokens); i++ {
		if st.Tokens[i].Kind != String || !st.Is(i-1, "_binary") {
			sql = append(append(sql, st.Bytes(i)...), ' ')
			continue
		}
		value := st.AppendString(nil, i)
		for ; st.Token(i+1).Kind == String; i++ {
			value = st.AppendString(value, i+1)
		}
		sql = fmt.Appendf(sql, "x'%x' ", value)
	}
	return string(sql)
}

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

// noise returns a few of the bytes that decide where things end.
func noise(r *rand.Rand) string {
	var s string
	for range r.IntN(4) {
		s += pick(r, "'", "''", `"`, "`", `\`, `\\`, `\'`, `\n`, `\%`, ";", "\n", " ", "a", "0", "/*", "*/", "-- ", "#", "\x00",
			"\x81", "\x81\\", "\x95\\", "\xa4\\", "\xa4`", "\xb1", "\xe0", "\xfd", "\xff", "\xa0", "é")
	}
	return s
}

func randomText(r *rand.Rand) string {
	gap := func() string {
		return strings.Replace(pick(r, "", "", "", "", " ", " ", "/*_*/", "#_\n", "-- _\n", "/*!99999 _*/", "/*M!999999 _*/"), "_", noise(r), 1)
	}
	value := func() string {
		return strings.Replace(pick(r, "_binary'~'", "_binary'~'", `_binary"~"`, "1 `a~`", `1 "a~"`, "1--1", "1e1", ".5",
			"1/*!+1*/", "1/*!80000 +1*/", "1/*M!+1*/", "1/*!100100 +1*/", "/*!_binary'~'*/", "1--/*! 1*/"), "~", noise(r), 1)
	}
	var text string
	for range 1 + r.IntN(2) {
		text += gap() + "SELECT " + gap() + value() + gap() + "," + value() + gap() + ";"
	}
	return text + gap()
}
