//go:build soak

package soak

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

// patience is how long anything may take before it counts as a hang.
const patience = 90 * time.Second

// site is all that runs. Only the test's own goroutine uses it.
type site struct {
	t         *testing.T
	random    *rand.Rand
	record    *record
	excuse    *excuse // of the current fault
	hosts     []*host
	shards    []string     // the physical databases: two on each host
	instances [2]*instance // the first is never restarted, so that a leak adds up
	crowd     *crowd
}

// host is a primary and its semi-synchronous replica.
type host struct {
	name             string
	primary, replica *server
}

// server is one that the instances reach through a link.
type server struct {
	*sandbox.Server
	link *harness.Link
}

// instance is a proxy with its admin listeners.
type instance struct {
	*harness.Proxy
	name, admin, web string
	batches, batched int // as last read
}

const layout = `
cells = { key = "id", rule = "mod" }
loads = { key = "id" }
settings = { global = true }
accounts = { key = "id", rule = "mod" }
orders = { key = "id", rule = "mod" }
items = { key = "token", parent = "orders.token" }
pages = { key = "id", rule = "mod" }
passing = { key = "id" }`

// Time-outs are short, so that they run out within a fault.
const hostSettings = `
HOST.reads = "replicas"
HOST.idle_timeout = "3s"
HOST.lifetime = "90s"
HOST.keepalive = "2s"
HOST.heartbeat_timeout = "4s"
HOST.switch = { user = "switcher", password = "app" }
`

func newSite(t *testing.T, seed uint64) *site {
	s := &site{t: t, random: rand.New(rand.NewPCG(seed, 0)), record: newRecord(t)}
	certificates := harness.NewCertificates(t)
	var config string
	for _, name := range []string{"a", "b"} {
		h := s.newHost(name)
		s.hosts = append(s.hosts, h)
		config += harness.ServersTOML(name, h.primary.link.Addr, h.replica.link.Addr)
	}
	config += fmt.Sprintf("server = { tls_cert = %q, tls_key = %q, write_timeout = '3s' }\n", certificates.ServerCert, certificates.ServerKey)
	config += "admin.pprof = true\nusers.root = { admin = true, password = 'app' }\n"

	for i := range s.instances {
		s.instances[i] = &instance{name: fmt.Sprint("instance ", i+1), admin: s.freeAddress(), web: s.freeAddress()}
	}
	s.crowd = newCrowd(s, seed, certificates)
	for user := range s.crowd.users() {
		config += fmt.Sprintf("users.%s = { password = 'app', databases = [%q] }\n", user, harness.Database)
	}
	cluster := harness.NewCluster(t, harness.Options{
		Servers: []*sandbox.Server{s.hosts[0].primary.Server, s.hosts[1].primary.Server}, Tables: layout,
		Config: config + s.instances[0].listeners() + forEachHost(hostSettings),
	})
	s.instances[0].Proxy, s.instances[1].Proxy = cluster.Proxy, cluster.AnotherProxy(s.instances[1].listeners())
	for _, shard := range cluster.Shards {
		s.shards = append(s.shards, shard.Name)
	}
	t.Cleanup(s.keepLogs)

	conn := s.dial(s.instances[0].Addr, sandbox.User)
	defer conn.Close()
	for _, statement := range s.crowd.schema() {
		_, err := conn.Query(statement)
		harness.Must(t, err)
	}
	for _, h := range s.hosts { // reading one's own writes does not cover other users'
		s.must(h.replica.CatchUp(h.primary.Server))
	}
	return s
}

// forEachHost repeats settings with each host in the place of HOST.
func forEachHost(settings string) string {
	return strings.ReplaceAll(settings, "HOST", "hosts.a") + strings.ReplaceAll(settings, "HOST", "hosts.b")
}

// newHost starts servers that come back read-only from a restart, as an operator's should.
func (s *site) newHost(name string) *host {
	group := harness.NewGroup(s.t, 2, "--read-only", "--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1", "--loose-replica-parallel-workers=1")
	h := &host{name, &server{group[0], harness.NewLink(s.t, group[0].Addr)}, &server{group[1], harness.NewLink(s.t, group[1].Addr)}}
	privilege := map[sandbox.Flavor]string{sandbox.MySQL: "SYSTEM_VARIABLES_ADMIN", sandbox.MariaDB: "READ_ONLY ADMIN"}[h.primary.Flavor]
	s.must(h.primary.Exec("CREATE USER switcher IDENTIFIED BY 'app'", "GRANT "+privilege+" ON *.* TO switcher", "GRANT PROCESS ON *.* TO "+sandbox.User))
	s.lead(h.primary)
	return h
}

// lead lets a server take writes, each of which waits for its replica.
func (s *site) lead(primary *server) {
	s.must(primary.Exec(fmt.Sprint("SET GLOBAL local_infile = ", s.random.IntN(4) > 0))) // which decides how rows of LOAD DATA travel
	s.must(primary.SetSemiSync(true))
	s.must(primary.SetReadOnly(false))
}

func (s *site) must(err error) {
	s.t.Helper()
	harness.Must(s.t, err)
}

func (s *site) freeAddress() string {
	port, err := sandbox.FreePort()
	s.must(err)
	return sandbox.Loopback(port)
}

func (s *site) dial(address, user string) *wire.Conn {
	s.t.Helper()
	config := wire.Config{Addr: address, User: user, Password: sandbox.Password, Timeout: patience}
	if user != "root" {
		config.Database = harness.Database
	}
	conn, err := wire.Dial(config)
	s.must(err)
	return conn
}

// await polls until check returns nil, and returns its last error if it never does.
func await(check func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// keep writes a file where go test's -artifacts keeps it.
func (s *site) keep(name, text string) {
	s.must(os.WriteFile(filepath.Join(s.t.ArtifactDir(), strings.ReplaceAll(name, " ", "-")), []byte(text), 0o600))
}

func (s *site) keepLogs() {
	for _, in := range s.instances {
		s.keep(in.name+".log", in.Log())
	}
	for _, h := range s.hosts {
		s.keep(h.name+" primary.log", h.primary.Log())
		s.keep(h.name+" replica.log", h.replica.Log())
	}
}

// keepState records what everything is doing, to explain a hang or a leak. Whatever does not answer is left out.
func (s *site) keepState() {
	var text strings.Builder
	show := func(name string, db harness.Querier, queries ...string) {
		for _, query := range queries {
			rows, err := harness.TryQuery(db, query)
			fmt.Fprintf(&text, "%s: %s (%v)\n", name, query, err)
			for _, row := range rows {
				fmt.Fprintf(&text, "\t%.200q\n", row)
			}
		}
	}
	for _, in := range s.instances {
		stacks, _ := in.get("/debug/pprof/goroutine?debug=1")
		fmt.Fprintf(&text, "%s: %s\n", in.name, stacks)
		admin := harness.Open(s.t, "root:app@tcp("+in.admin+")/?readTimeout=10s")
		show(in.name, admin, "SHOW STATEMENTS", "SHOW POOLS", "SHOW BACKENDS", "SHOW SERVERS")
		s.must(admin.Close())
	}
	for _, h := range s.hosts {
		show("host "+h.name, h.primary.DB(), "SHOW FULL PROCESSLIST", "XA RECOVER")
	}
	s.keep("state at "+time.Now().Format("150405")+".log", text.String())
}

func (in *instance) listeners() string {
	return fmt.Sprintf("admin.listen = %q\nadmin.http = %q\n", in.admin, in.web)
}

func (in *instance) get(path string) (string, error) {
	web := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := web.Get("http://root:app@" + in.web + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

// metrics returns a function that gives a metric's sum over all labels.
func (s *site) metrics(in *instance) func(name string) int {
	text, err := in.get("/metrics")
	s.must(err)
	sums := map[string]float64{}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); fields[0] != "#" {
			name, _, _ := strings.Cut(fields[0], "{")
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			s.must(err)
			sums[name] += value
		}
	}
	return func(name string) int {
		if _, found := sums[name]; !found {
			s.t.Fatalf("%s has no metric %s", in.name, name)
		}
		return int(sums[name])
	}
}
