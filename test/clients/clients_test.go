//go:build clients

// Package clients_test runs real drivers, frameworks and tools through the built
// binary. Each program migrates a shop of its own, works on it, and asserts what
// it gets. It reads the proxy's port from CARACAL_PORT, and logs in as app.
package clients_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Other tables, such as notes, are plain.
const layout = `
customers = { key = "id", rule = "mod" }
orders = { key = "customer_id", rule = "mod" }
products = { global = true }
`

// shop is an empty database on two hosts.
type shop struct {
	*harness.Cluster
	port string
}

func newShop(t *testing.T) shop {
	c := harness.NewCluster(t, harness.Options{TwoHosts: true, Tables: layout})
	_, port, err := net.SplitHostPort(c.Addr)
	harness.Must(t, err)
	return shop{c, port}
}

// serve runs a client's program, and checks that its rows went where the layout says.
func (s shop) serve(t *testing.T, dir string, argv ...string) {
	t.Helper()
	run(t, dir, append([]string{"env", "CARACAL_PORT=" + s.port}, argv...)...)
	s.checkPlacement(t)
}

func (s shop) checkPlacement(t *testing.T) {
	t.Helper()
	products := harness.Query(t, s.DB(), "SELECT COUNT(*) FROM products")[0][0]
	for i, shard := range s.Shards {
		got := harness.Query(t, shard.DB, `SELECT (SELECT COUNT(*) > 0 AND MIN(id % 4 = ?) FROM customers),
			(SELECT COUNT(*) > 0 AND MIN(customer_id % 4 = ?) FROM orders), (SELECT COUNT(*) FROM products)`, i, i)[0]
		if got[0] != "1" || got[1] != "1" || got[2] != products || products == "0" {
			t.Errorf("shard %d: own customers %s, own orders %s, %s of %s products", i, got[0], got[1], got[2], products)
		}
	}
}

func TestCommandLines(t *testing.T) {
	t.Parallel()
	want, err := os.ReadFile("cli/shop.out")
	harness.Must(t, err)
	for _, flavor := range []sandbox.Flavor{sandbox.MySQL, sandbox.MariaDB} {
		t.Run(string(flavor), func(t *testing.T) {
			programs, err := sandbox.Install(flavor)
			harness.Must(t, err)
			s := newShop(t)
			if got := s.tool(t, programs.Client, "--batch", "--execute", "source cli/shop.sql"); got != string(want) {
				t.Errorf("the client printed\n%s\nnot\n%s", got, want)
			}
			s.checkPlacement(t)
			if status := s.tool(t, programs.Client, "--execute", "status"); !strings.Contains(status, "Uptime:") {
				t.Errorf("the status is\n%s", status)
			}
			dumper, err := sandbox.Dumper(flavor)
			harness.Must(t, err)
			s.dumpAndRestore(t, dumper, programs.Client)
		})
	}
}

func (s shop) tool(t *testing.T, program string, options ...string) string {
	t.Helper()
	login := []string{program, "--no-defaults", "--host=127.0.0.1", "--port=" + s.port, "--user=app", "--password=app", "--default-character-set=utf8mb4"}
	return run(t, ".", append(append(login, options...), harness.Database)...)
}

func (s shop) dumpAndRestore(t *testing.T, dumper, client string) {
	dump := filepath.Join(t.TempDir(), "shop.sql")
	s.tool(t, dumper, "--single-transaction", "--routines", "--result-file="+dump)
	restored := newShop(t)
	restored.tool(t, client, "--execute", "source "+dump)
	restored.checkPlacement(t)
	const contents = `SELECT * FROM customers ORDER BY id; SELECT * FROM orders ORDER BY id; SELECT * FROM products ORDER BY id;
		SELECT * FROM notes ORDER BY id; SHOW CREATE TABLE orders`
	if got, want := restored.tool(t, client, "--execute", contents), s.tool(t, client, "--execute", contents); got != want {
		t.Errorf("the restored shop has\n%s\nnot\n%s", got, want)
	}
}

func TestConnectorJ(t *testing.T) {
	t.Parallel()
	mvn, javac := tool(t, "mvn", "maven"), tool(t, "javac", "default-jdk-headless")
	dir := installed(t, "java", []string{"pom.xml"},
		[]string{mvn, "--batch-mode", "--quiet", "-Dmaven.repo.local=repository", "dependency:copy-dependencies", "-DoutputDirectory=lib"})
	classes, libraries := t.TempDir(), filepath.Join(dir, "lib", "*")
	run(t, "java", javac, "-Xlint:all", "-Werror", "-cp", libraries, "-d", classes, "Shop.java")

	for name, options := range map[string]string{
		"text":        "rewriteBatchedStatements=true",
		"server-side": "useServerPrepStmts=true&cachePrepStmts=true&useCursorFetch=true",
	} {
		t.Run(name, func(t *testing.T) {
			newShop(t).serve(t, ".", "java", "-cp", classes+string(os.PathListSeparator)+libraries, "Shop", options)
		})
	}
}

func TestGORM(t *testing.T) {
	t.Parallel()
	run(t, "gorm", "go", "vet", ".")
	newShop(t).serve(t, "gorm", "go", "run", ".")
}

func TestPython(t *testing.T) {
	t.Parallel()
	dir := installed(t, "python", []string{"requirements.txt"},
		[]string{tool(t, "python3", "python3-venv"), "-m", "venv", "."},
		[]string{"bin/pip", "install", "--quiet", "--requirement", "requirements.txt"})
	bin := func(name string) string { return filepath.Join(dir, "bin", name) }
	run(t, "python", bin("ruff"), "check", "--no-cache")
	run(t, "python", bin("ruff"), "format", "--check", "--no-cache")
	run(t, "python", bin("python"), "-B", "-m", "mypy", "--cache-dir", filepath.Join(dir, "mypy"), ".")
	for _, program := range []string{"with_django.py", "with_sqlalchemy.py"} {
		t.Run(program, func(t *testing.T) { newShop(t).serve(t, "python", bin("python"), "-B", program) })
	}
}

func TestNode(t *testing.T) {
	t.Parallel()
	npm := tool(t, "npm", "npm")
	dir := installed(t, "node", []string{"package.json", "package-lock.json"}, []string{npm, "ci", "--no-audit", "--no-fund"})
	// Node finds packages only beside the source.
	work := t.TempDir()
	harness.Must(t, os.CopyFS(work, os.DirFS("node")))
	harness.Must(t, os.Symlink(filepath.Join(dir, "node_modules"), filepath.Join(work, "node_modules")))
	harness.Must(t, os.CopyFS(filepath.Join(work, "page"), os.DirFS("../../server/admin/page"))) // the status page's script is linted too
	run(t, work, npm, "run", "lint")
	newShop(t).serve(t, work, "node", "shop.js")
}
