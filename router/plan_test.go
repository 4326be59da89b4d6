package router

import (
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/catalog/catalogtest"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/router/scan"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

var shop = catalogtest.Shop()

func shopContext() *Context {
	return &Context{Catalog: shop, Database: "shop", User: &config.User{Name: "app", Databases: []string{"shop"}}}
}

// variables knows @seven and answers @@autocommit.
type variables struct{}

func (variables) UserVariable(name []byte) placement.Value {
	if string(name) == "seven" {
		return placement.Int(7)
	}
	return placement.Value{}
}

func (variables) AppendLockHolders(dst []byte) []byte { return dst }

func (variables) AppendSystemVariable(dst []byte, _, name string) ([]byte, bool) {
	return append(dst, '1'), name == "autocommit"
}

func newBinding(t testing.TB, sql string, mode scan.Mode, params ...codec.Param) *Binding {
	t.Helper()
	st := &scan.Statement{}
	if _, err := st.Scan([]byte(sql), mode); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return &Binding{Statement: st, Params: params, Session: &Session{
		Database: "shop", User: "app@h", CurrentUser: "app@%", Version: "8.4", ConnectionID: 9, LastInsertID: 6, RowCount: -1,
		Charset: placement.UTF8MB4, Variables: variables{},
	}}
}

func intParam(i int64) codec.Param {
	return codec.Param{Type: codec.TypeLongLong, Value: binary.LittleEndian.AppendUint64(nil, uint64(i))}
}

// goldenCase applies a case's settings, which are lines such as "-- params: 1 a", and plans the rest.
func goldenCase(t *testing.T, input string) string {
	ctx, mode, brief := shopContext(), scan.Mode{Version: 80402}, true
	var params []codec.Param
	for strings.HasPrefix(input, "-- ") {
		var line string
		line, input, _ = strings.Cut(input[len("-- "):], "\n")
		switch setting, value, _ := strings.Cut(line, ": "); setting {
		case "sql":
			brief = false
		case "database":
			ctx.Database = strings.Trim(value, `"`)
		case "sql_mode":
			mode = mode.WithSQLMode(value)
		case "temporary":
			ctx.Temporary = map[config.TableName]bool{{Database: "shop", Table: value}: true}
		case "user":
			ctx.User.ReadOnly, ctx.User.RequireShardKey = value == "read_only", value == "require_shard_key"
			if value == "limited" {
				ctx.User.Tables = map[config.TableName]config.Rights{
					{Database: "shop", Table: "orders"}: config.Select | config.Update, {Database: "shop", Table: "customers"}: config.Select,
					{Database: "shop", Table: "settings"}: config.Insert | config.Update,
				}
			}
		case "params":
			for v := range strings.FieldsSeq(value) {
				if i, err := strconv.ParseInt(v, 10, 64); err == nil {
					params = append(params, intParam(i))
				} else {
					params = append(params, codec.Param{Type: codec.TypeVarString, Value: []byte(v), Null: v == "NULL"})
				}
			}
		}
	}
	b := newBinding(t, input, mode, params...)
	p, err := Build(ctx, b.Statement)
	if err != nil {
		return err.Error()
	}
	x := p.Explain(b)
	if brief && x.Way != Split {
		x.Steps = nil
	}
	return strings.Replace(x.String()+"\n", "\n", flags(p, x.Route)+"\n", 1)
}

func flags(p *Plan, r Route) string {
	var set []string
	for _, f := range []struct {
		name string
		on   bool
	}{
		{"batchable", p.Batchable}, {"local", p.Local && r.Way == Other}, {"needs database", p.NeedsDatabase}, {"missing", p.Missing},
		{"temporary", p.Temporary}, {"locking", p.Locking}, {"named locks", p.NamedLocks}, {"volatile", p.Volatile},
		{"current time", p.CurrentTime}, {"sets insert id", p.SetsLastInsertID}, {"calc found rows", p.CalcFoundRows},
		{fmt.Sprint("reads ", p.ReadsVariables), p.ReadsVariables != nil}, {fmt.Sprint("assigns ", p.AssignsVariables), p.AssignsVariables != nil},
		{fmt.Sprint("id ", r.ExplicitID), r.ExplicitID != 0},
	} {
		if f.on {
			set = append(set, f.name)
		}
	}
	if set == nil {
		return ""
	}
	return " (" + strings.Join(set, ", ") + ")"
}

// A golden file has cases with blank lines between them. A case's plan is its lines that start with "> ".
func TestGoldenPlans(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no golden files")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			cases := strings.Split(strings.TrimSpace(string(text)), "\n\n")
			for i, want := range cases {
				input, _, _ := strings.Cut(want, "\n> ")
				cases[i] = input
				for line := range strings.Lines(goldenCase(t, input)) {
					cases[i] += "\n> " + strings.TrimSpace(line)
				}
				if cases[i] != want && !*update {
					t.Errorf("got:\n%s\nwant:\n%s", cases[i], want)
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(strings.Join(cases, "\n\n")+"\n"), 0o600); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}
