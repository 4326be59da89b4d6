package mycat

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMoveFromMycat(t *testing.T) {
	s := newSite(t)
	imported := run(t, "import-mycat", "--mycat-version", "1.6.7.6", "--time-zone", "Asia/Shanghai", s.dir)
	s.write("config.toml", imported)
	flush := func(mode int) {
		for _, node := range s.nodes {
			harness.Exec(t, node.DB, fmt.Sprint("SET GLOBAL innodb_flush_log_at_trx_commit = ", mode))
		}
	}
	flush(1) // which check demands
	for _, command := range []string{"check", "verify"} {
		run(t, command, "--config", filepath.Join(s.dir, "config.toml"))
	}
	flush(2)
	proxy := harness.StartProxy(t, strings.Replace(imported, `listen = "127.0.0.1:8066"`, "", 1))

	t.Run("every row is found", func(t *testing.T) { testRows(t, s, proxy) })
	t.Run("hints", func(t *testing.T) { testHints(t, proxy) })
	t.Run("explain", func(t *testing.T) { testExplain(t, proxy) })
	t.Run("sequences", func(t *testing.T) { testSequences(t, s, proxy) })
	run(t, "verify", "--config", filepath.Join(s.dir, "config.toml"))
}

func answers(t *testing.T, q harness.Querier, want, query string, args ...any) {
	t.Helper()
	rows, err := harness.TryQuery(q, query, args...)
	got := fmt.Sprint(rows)
	if err != nil {
		got = strconv.Itoa(harness.Code(err))
	}
	if got != want {
		t.Errorf("%s %v: got %s (%v), want %s", query, args, got, err, want)
	}
}

func testRows(t *testing.T, s *site, proxy *harness.Proxy) {
	db := proxy.DB("interpolateParams=true")
	if len(s.keys) != 17 { // the other two functions need too many shards
		t.Errorf("rows were loaded for %d functions", len(s.keys))
	}
	for table, keys := range s.keys {
		answers(t, db, fmt.Sprintf("[[%d]]", len(keys)), "SELECT COUNT(*) FROM "+table)
		for id, key := range keys {
			answers(t, db, fmt.Sprintf("[[%d]]", id), "SELECT id FROM "+table+" WHERE k = ? AND id = ?", key, id)
			if id%8 == 0 {
				answers(t, db, fmt.Sprintf("[[%d]]", id), "SELECT id FROM "+table+" WHERE k BETWEEN ? AND ? AND id = ?", key, key, id)
			}
		}
		if plan := harness.Query(t, db, "EXPLAIN SELECT id FROM "+table+" WHERE k = ?", keys[0]); len(plan) != 1 {
			t.Errorf("a key of %s is sought on %v", table, plan)
		}
		answers(t, db, "[]", "INSERT INTO "+table+" VALUES (-1, ?), (-2, ?)", keys[0], keys[len(keys)-1])
	}
	answers(t, db, "[[4]]", "SELECT COUNT(*) FROM member m JOIN orders o ON o.member_id = m.id JOIN region")
	answers(t, db, "1235", "INSERT INTO autopartitionbylong VALUES (-3, 1), (-4, 99999999)")
	answers(t, db, "1235", "UPDATE autopartitionbylong SET k = -1 WHERE id = -1")
	answers(t, db, "[[0]]", "SELECT COUNT(*) FROM autopartitionbylong WHERE k IN (99999999, -1) OR k = 1 AND id = -3")
}

func testHints(t *testing.T, proxy *harness.Proxy) {
	c := proxy.Conn()
	for _, hint := range []string{
		"/*!mycat:datanode=dn3*/", "/*#mycat:dataNode = dn3 */ ", "/**mycat:DATANODE='dn3'*/", "/*mycat#datanode=dn3*/", "/* !mycat-datanode=dn3*/",
		"/*!mycat: sql=select 1 from member where id = 10 */", "/* mycat:sql='select 1 from orders where member_id = 2'*/",
	} {
		answers(t, c, "[[6 1]]", hint+"SELECT MAX(id), COUNT(*) FROM member")
		answers(t, c, "[[6]]", hint+"SELECT id FROM member WHERE id > ? ORDER BY id", 0)
		answers(t, c, "[]", hint+"SELECT id FROM member WHERE id = 4")
		answers(t, c, "[[6]]", hint+"CALL first_member()")
	}
	const third = "/*!mycat:datanode=dn3*/ "
	for _, step := range [][2]string{
		{"/*!mycat:sql=select 1 from member*/ SELECT COUNT(*) FROM member", "[[4]]"},
		{"/*!mycat:sql=select 1 from member where id in (1, 2)*/ SELECT SUM(id) FROM member", "1235"},
		{third + "SELECT id FROM region", "[[1]]"},
		{third + "SELECT COUNT(*) > 0 FROM partitionbymonth", "[[1]]"},
		{third + "UPDATE member SET n = 1", "[]"},
		{"SELECT id FROM member WHERE n = 1", "[[6]]"},
		{third + "INSERT INTO orders SELECT 50, id FROM member WHERE id = 6", "[]"},
		{third + "INSERT INTO member VALUES (1, 0)", "1235"},
		{third + "DELETE FROM region", "1235"},
		{third + "TRUNCATE orders", "1235"},
		{"SELECT COUNT(*) FROM orders", "[[5]]"},
		{"/*!mycat:datanode=dn9*/ SELECT 1", "1235"},
		{"/*!mycat:schema=blog*/ CREATE TABLE post (id INT)", "[]"},
		{"/*!mycat:schema=blog*/ INSERT INTO post VALUES (7)", "[]"},
		{"SELECT id, DATABASE() FROM blog.post", "[[7 shop]]"},
		{"/*!mycat:schema=blog*/ SHOW TABLES", "[[post]]"},
		{"/*!mycat:schema=blog*/ DROP TABLE region", "1051"},
		{"/*!mycat:db_type=slave*/ SELECT id FROM member WHERE id = 5", "[[5]]"},
		{"/*!mycat:db_type=master*/ SELECT id FROM member WHERE id = 5", "[[5]]"},
		{"/*!mycat:catlet=io.mycat.catlets.ShareJoin*/ SELECT COUNT(*) FROM member a, member b", "[[16]]"},
		{"/*!mycat:catlet=com.example.Own*/ SELECT 1", "1235"},
		{"SET autocommit = 0", "[]"}, {"SET xa = on", "[]"}, {"UPDATE member SET n = 2", "[]"}, {"ROLLBACK", "[]"},
		{"SET xa = off, autocommit = 1", "[]"}, {"SET xa = maybe", "1231"},
		{"SELECT SUM(n) FROM member", "[[1]]"},
	} {
		answers(t, c, step[1], step[0])
	}
	clerk := harness.Open(t, "clerk"+strings.TrimPrefix(proxy.DSN(), "app"))
	answers(t, clerk, "[[2]]", third+"SELECT COUNT(*) FROM orders")
	answers(t, clerk, "1142", third+"SELECT * FROM member")
	answers(t, clerk, "1142", third+"DELETE FROM orders")
	answers(t, clerk, "1142", "/*!mycat:sql=select 1 from member where id = 1*/ SELECT 1")
	answers(t, clerk, "1044", "/*!mycat:schema=blog*/ SELECT * FROM post")
}

func testExplain(t *testing.T, proxy *harness.Proxy) {
	c := harness.Dial(t, proxy.Login(0))
	for query, want := range map[string]string{
		"EXPLAIN SELECT n\nFROM member WHERE id IN (1, 7)":     "dn2dn4",
		"EXPLAIN INSERT INTO orders VALUES (1, 6)":             "dn3",
		"EXPLAIN DELETE FROM region":                           "dn1dn2dn3dn4",
		"EXPLAIN /*!mycat:datanode=dn2*/ SELECT * FROM member": "dn2",
	} {
		results, err := c.Query(query)
		harness.Must(t, err)
		result, got := results[0], ""
		for _, row := range result.Strings() {
			if got += row[0]; len(row) != 2 || strings.Contains(row[1], "\n") {
				t.Errorf("%s: %q", query, row)
			}
		}
		if got != want || string(result.Columns[0].Name) != "DATA_NODE" || string(result.Columns[1].Name) != "SQL" {
			t.Errorf("%s: %v", query, result.Strings())
		}
	}
	if rows := harness.Query(t, proxy.DB(), "DESCRIBE SELECT * FROM member WHERE id = 5"); len(rows[0]) < 10 {
		t.Errorf("the server's plan is %v", rows)
	}
}

func testSequences(t *testing.T, s *site, proxy *harness.Proxy) {
	db := proxy.DB()
	answers(t, db, "[[1005]]", "select next value for MYCATSEQ_GLOBAL")
	answers(t, db, "[[1006]]", "/*!mycat:schema=blog*/ SELECT NEXT VALUE FOR mycatseq_global")
	answers(t, db, "1467", "SELECT NEXT VALUE FOR MYCATSEQ_ABSENT")
	answers(t, db, "1146", "SELECT NEXT VALUE FOR MYCATSEQ_UNKNOWN")

	// Mycat takes blocks and uses them up, while clients of the proxy insert in both ways.
	const rounds = 10
	var clients sync.WaitGroup
	for _, row := range []string{"(NULL, 9)", "(NULL, 9)", "(next value for MYCATSEQ_MEMBER, 9)"} {
		clients.Go(func() {
			for range rounds {
				answers(t, db, "[]", "INSERT INTO member VALUES "+row+strings.Repeat(","+row, 4))
			}
		})
	}
	for range rounds {
		first, _ := strconv.Atoi(strings.TrimSuffix(harness.Query(t, s.nodes[2].DB, "SELECT mycat_seq_nextval('MEMBER')")[0][0], ",3"))
		for id := first; id < first+3; id++ {
			answers(t, s.nodes[id%4].DB, "[]", "INSERT INTO member VALUES (?, 9)", id)
		}
	}
	clients.Wait()
	answers(t, db, fmt.Sprintf("[[%d]]", rounds*(3*5+3)), "SELECT COUNT(DISTINCT id) FROM member WHERE n = 9 AND id > 100")

	harness.Exec(t, db, "INSERT INTO member VALUES (5000, 8)", "INSERT INTO member (n) VALUES (8)")
	answers(t, db, "[[5000] [5003]]", "SELECT id FROM member WHERE n = 8 ORDER BY id")
}
