package mycat

import (
	"cmp"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// site is a Mycat installation on two servers: its files, and shards that hold
// rows where the vectors from Mycat's own classes say.
type site struct {
	t             *testing.T
	dir           string
	nodes         []harness.Shard // dn1 to dn4
	rules, tables strings.Builder
	keys          map[string][]string // by table, in the order of their ids
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir(), keys: map[string][]string{}}
	for _, server := range []*sandbox.Server{harness.HostA(t), harness.HostA(t), harness.HostB(t), harness.HostB(t)} {
		name := harness.NewDatabase(t, server)
		s.nodes = append(s.nodes, harness.Shard{Server: server, Name: name, DB: harness.Open(t, server.RootDSN(name))})
	}
	for class, setups := range vectors(t) {
		fitting := slices.DeleteFunc(setups, func(u setup) bool {
			return u.Version != "1.6.7.6" || u.TimeZone != "" && u.TimeZone != "Asia/Shanghai"
		})
		if u := slices.MinFunc(fitting, func(a, b setup) int { return a.Shards - b.Shards }); u.Shards <= 24 {
			s.load(class, u)
		}
	}
	s.loadShop()
	s.write("rule.xml", `<mycat:rule xmlns:mycat="http://io.mycat/">`+s.rules.String()+`</mycat:rule>`)
	s.write("schema.xml", fmt.Sprintf(`<mycat:schema xmlns:mycat="http://io.mycat/">
		<schema name="shop" dataNode="dn1">%s</schema> <schema name="blog" dataNode="blog"/>
		<dataNode name="dn$1-2" dataHost="a" database="%s,%s"/> <dataNode name="dn$3-4" dataHost="b" database="%s,%s"/>
		<dataNode name="blog" dataHost="a" database="%s"/>
		<dataHost name="a"><writeHost host="a1" url="%s" user="app" password="app"/></dataHost>
		<dataHost name="b"><writeHost host="b1" url="jdbc:mysql://%s" user="app" password="app"/></dataHost></mycat:schema>`,
		&s.tables, s.nodes[0].Name, s.nodes[1].Name, s.nodes[2].Name, s.nodes[3].Name,
		harness.NewDatabase(t, harness.HostA(t)), harness.HostA(t).Addr, harness.HostB(t).Addr))
	s.write("server.xml", `<mycat:server xmlns:mycat="http://io.mycat/"><system>
		<property name="bindIp">127.0.0.1</property><property name="managerPort">0</property><property name="sequenceHandlerType">1</property></system>
		<user name="app"><property name="password">app</property><property name="schemas">shop,blog</property></user>
		<user name="clerk"><property name="password">app</property><property name="schemas">shop</property>
			<privileges check="true"><schema name="shop" dml="0010"><table name="member" dml="0000"/></schema></privileges></user></mycat:server>`)
	s.write("sequence_db_conf.properties", "GLOBAL=dn3\nMEMBER=dn3\nABSENT=dn3\n")
	return s
}

func (s *site) write(name, text string) { write(s.t, s.dir, name, text) }

// load makes a table for a function: on nodes in reverse order, or in sub-tables if it needs more.
func (s *site) load(class string, u setup) {
	table := strings.ToLower(class)
	s.rules.WriteString(u.install(s.t, s.dir, class))
	column, plain := "VARCHAR(99) COLLATE utf8mb4_bin", func(key string) bool { return key == strings.TrimSpace(key) }
	if u.TimeZone != "" {
		layout := strings.NewReplacer("yyyy", "2006", "MM", "01", "dd", "02", "HH:mm:ss", "15:04:05").Replace(cmp.Or(u.Properties["dateFormat"], "yyyy-MM-dd"))
		column, plain = "DATETIME", func(key string) bool { at, _ := time.Parse(layout, key); return at.Format(layout) == key }
	} else if strings.Contains(class, "Long") || strings.Contains(class, "RangeMod") || class == "PartitionByHashMod" {
		column, plain = "BIGINT", func(key string) bool { n, _ := strconv.ParseInt(key, 10, 64); return fmt.Sprint(n) == key }
	}
	if u.Shards <= len(s.nodes) {
		fmt.Fprintf(&s.tables, `<table name=%q rule=%q dataNode=%q/>`, table, class, "dn4,dn3,dn2,dn1"[:4*u.Shards-1])
	} else {
		fmt.Fprintf(&s.tables, `<table name=%q rule=%q dataNode="dn3" subTables="%[1]s_$1-%[3]d"/>`, table, class, u.Shards)
	}
	rows := make([][]any, u.Shards)
	for _, c := range u.Keys {
		if shard, ok := c[1].(float64); ok && plain(c[0].(string)) {
			rows[int(shard)] = append(rows[int(shard)], len(s.keys[table]), c[0])
			s.keys[table] = append(s.keys[table], c[0].(string))
		}
	}
	for shard, values := range rows {
		node, name := s.nodes[2], fmt.Sprint(table, "_", shard+1)
		if u.Shards <= len(s.nodes) {
			node, name = s.nodes[3-shard], table
		}
		harness.Exec(s.t, node.DB, "CREATE TABLE "+name+" (id INT PRIMARY KEY, k "+column+" NOT NULL)")
		if values != nil {
			_, err := node.DB.Exec("INSERT INTO "+name+" VALUES (?,?)"+strings.Repeat(",(?,?)", len(values)/2-1), values...)
			harness.Must(s.t, err)
		}
	}
}

// loadShop makes members 4 to 7 with an order each, a global table, and sequences.
func (s *site) loadShop() {
	s.rules.WriteString(`<tableRule name="id"><rule><columns>ID</columns><algorithm>mod</algorithm></rule></tableRule>
		<function name="mod" class="io.mycat.route.function.PartitionByMod"><property name="count">4</property></function>`)
	s.tables.WriteString(`<table name="region" type="global" dataNode="dn$1-4"/>
		<table name="member" primaryKey="id" autoIncrement="true" dataNode="dn$1-4" rule="id"><childTable name="orders" joinKey="member_id" parentKey="id"/></table>`)
	for i, node := range s.nodes {
		harness.Exec(s.t, node.DB, "CREATE TABLE region (id INT PRIMARY KEY)", "INSERT INTO region VALUES (1)",
			"CREATE TABLE member (id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT)", fmt.Sprintf("INSERT INTO member VALUES (%d, 0)", 4+i),
			"CREATE TABLE orders (id INT PRIMARY KEY, member_id BIGINT)", fmt.Sprintf("INSERT INTO orders VALUES (%d, %d)", 40+i, 4+i),
			"CREATE PROCEDURE first_member() SELECT MIN(id) FROM member")
	}
	// This is the form of the function that answers with the new value.
	harness.Exec(s.t, s.nodes[2].DB,
		"CREATE TABLE MYCAT_SEQUENCE (name VARCHAR(64) PRIMARY KEY, current_value BIGINT NOT NULL, increment INT NOT NULL)",
		"INSERT INTO MYCAT_SEQUENCE VALUES ('GLOBAL', 1000, 5), ('MEMBER', 100, 3)",
		`CREATE FUNCTION mycat_seq_nextval(seq VARCHAR(64)) RETURNS VARCHAR(64) DETERMINISTIC BEGIN
			UPDATE MYCAT_SEQUENCE SET current_value = current_value + increment WHERE name = seq;
			RETURN IFNULL((SELECT CONCAT(current_value, ',', increment) FROM MYCAT_SEQUENCE WHERE name = seq), '-999999999,null');
		END`)
}

// run runs a command that must succeed, and returns its standard output.
func run(t *testing.T, args ...string) string {
	t.Helper()
	var report strings.Builder
	command := exec.Command(harness.Binary(t), args...)
	command.Stderr = &report
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", args, err, out, &report)
	}
	return string(out)
}
