package router

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/router/splice"
)

func goldenStatements(t testing.TB) (statements []string) {
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "> ") && !strings.HasPrefix(line, "-- ") {
				statements = append(statements, line)
			}
		}
	}
	return statements
}

// planAnything checks that any text gets a MySQL error, or a plan whose SQL still scans.
func planAnything(t *testing.T, sql string) {
	st := &scan.Statement{}
	if _, err := st.Scan([]byte(sql), scan.Mode{}); err != nil {
		return
	}
	b := newBinding(t, sql, scan.Mode{}, intParam(1))
	p, err := Build(shopContext(), b.Statement)
	if err != nil {
		if codec.ErrorCode(err) == 0 {
			t.Errorf("%s: %v", sql, err)
		}
		return
	}
	for _, step := range p.Explain(b).Steps {
		if _, err := st.Scan([]byte(step.SQL), scan.Mode{}); err != nil {
			t.Errorf("%s became %s: %v", sql, step.SQL, err)
		}
	}
}

func TestMangledStatements(t *testing.T) {
	var corpus [][]string
	for _, sql := range goldenStatements(t) {
		st := newBinding(t, sql, scan.Mode{}).Statement
		var words []string
		for i := range st.Tokens {
			words = append(words, string(st.Bytes(i)))
		}
		corpus = append(corpus, words)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3 * *queries {
		a, b := corpus[random.IntN(len(corpus))], corpus[random.IntN(len(corpus))]
		i, j := random.IntN(len(a)), random.IntN(len(b))
		mixed := slices.Concat(a[:i], b[j:min(j+random.IntN(4), len(b))], a[min(i+random.IntN(4), len(a)):])
		planAnything(t, strings.Join(mixed, " "))
	}
}

func FuzzBuild(f *testing.F) {
	for _, sql := range goldenStatements(f) {
		f.Add(sql)
	}
	f.Fuzz(planAnything)
}

func TestLargeStatements(t *testing.T) {
	repeat := strings.Repeat
	for sql, want := range map[string]string{
		"SELECT * FROM customers WHERE id IN (" + repeat("1,", 100_000) + "5)":                              "relay",
		"SELECT * FROM customers WHERE " + repeat("id = 1 OR ", 10_000) + "id = 5":                          "relay",
		repeat("SELECT id FROM customers WHERE id = 1 UNION ALL ", 2000) + "SELECT id FROM orders":          "scatter",
		"SELECT " + repeat("(SELECT ", 200) + "1" + repeat(")", 200):                                        "nests more than",
		"SELECT * FROM customers WHERE " + repeat("~", 300_000) + "1":                                       "too many tokens",
		repeat("SELECT *, *, *, * FROM (", 60) + "SELECT * FROM customers" + repeat(") t", 60):              "too many names",
		"INSERT INTO orders (id, customer_id) VALUES " + repeat("(1, LAST_INSERT_ID()),", 20_000) + "(1,1)": "split",
	} {
		b := newBinding(t, sql, scan.Mode{})
		var got string
		if p, err := Build(shopContext(), b.Statement); err != nil {
			got = err.Error()
		} else {
			got = p.Explain(b).Way.String()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.60s: got %s, want %s", sql, got, want)
		}
	}
}

func TestTemplatesOfOtherPlanners(t *testing.T) {
	b := newBinding(t, "SELECT ? + 1, (SELECT 1 FROM products) FROM shop.orders USE INDEX (k) WHERE shop.orders.customer_id = ? LIMIT 5",
		scan.Mode{}, intParam(1), intParam(2))
	p := mustBuild(t, shopContext(), b)
	q, orders, e := p.Analysis.Root.Query, p.Analysis.Root.Sources[0], p.Edits(b.Statement)
	fetch := e.Template(splice.Text("SELECT "), splice.Tokens(q.Fields[1].Span), splice.Text(" FROM "), splice.Tokens(orders.Node.Span),
		splice.Text(" "), splice.Tokens(q.Clauses.Where), splice.Text(" LIMIT "), splice.Slot(0))
	e.Replace(orders.Node.Span, splice.Database(p.Database), splice.Text("g1 AS "), e.Names(orders.Alias))
	b.Slots = [][]byte{[]byte("9")}

	got := string(fetch.Append(nil, b, p.ShardsOf(orders, b).First()))
	want := "SELECT (SELECT 1 FROM `shop_2`.products) FROM `shop_2`.orders USE INDEX (k) " +
		"WHERE `shop_2`.orders.customer_id = ? LIMIT 9"
	if got != want || !slices.Equal(b.Used, []uint16{1}) {
		t.Errorf("got %s, which uses %v", got, b.Used)
	}
	b.Inline = true
	got = string(e.Statement().Append(nil, b, 0))
	want = "SELECT  1  + 1 AS '? + 1' , (SELECT 1 FROM `shop_0`.products) AS '(SELECT 1 FROM products)'  " +
		"FROM `shop_0`.g1 AS `orders` WHERE `shop_0`.orders.customer_id =  2  LIMIT 5"
	if got != want {
		t.Errorf("got %s", got)
	}
}
