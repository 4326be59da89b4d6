// Package harness runs end-to-end tests through the built binary and real servers.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestInsert(t *testing.T) {
//		c := harness.NewCluster(t, harness.Options{Tables: `t = { key = "id", rule = "mod" }`})
//		harness.Exec(t, c.DB(), "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (5)")
//		rows := harness.Query(t, c.Shards[1].DB, "SELECT id FROM t") // [["5"]]
//	}
//
// Whatever a function here starts for a test ends with that test, and any
// error fails it.
package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// shared is what the tests of one binary have in common, each part made on first use.
var shared = struct {
	binary          func() (string, error)
	a, b, reference func() (*sandbox.Server, error)
	databases       atomic.Int64
}{
	binary:    sync.OnceValues(build),
	a:         sync.OnceValues(startShared),
	b:         sync.OnceValues(startShared),
	reference: sync.OnceValues(startShared),
}

// atExit holds the functions that Main runs after the tests.
var atExit = make(chan func(), 4) // one for each shared part

// Main is the body of a test package's TestMain.
func Main(m *testing.M) {
	// A binary built with -race would otherwise sleep for a second as it exits.
	_ = os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0")
	m.Run()
	for len(atExit) > 0 {
		(<-atExit)()
	}
}

func startShared() (*sandbox.Server, error) {
	server, err := sandbox.Start(sandbox.Options{})
	if err == nil {
		atExit <- server.Stop
	}
	return server, err
}

func build() (string, error) {
	if path := os.Getenv("CARACAL_BINARY"); path != "" {
		return path, nil
	}
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	dir, remove, err := sandbox.TempDir()
	if err != nil {
		return "", err
	}
	atExit <- remove
	path := filepath.Join(dir, "caracal")
	cmd := exec.Command("go", "build", "-buildvcs=false", fmt.Sprintf("-race=%t", Race()), "-o", path, ".")
	cmd.Dir = filepath.Dir(strings.TrimSpace(string(goMod)))
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the proxy: %w\n%s", err, out)
	}
	return path, visitSources(cmd.Dir)
}

// visitSources lists the module's directories. `go test` notes what a test
// opens, and so will not replay a cached result after the proxy has changed.
func visitSources(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return filepath.SkipDir
		}
		return err
	})
}

// Race reports whether the tests, and so the proxy, run with the race
// detector, which multiplies memory use.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Binary returns the path of the proxy: CARACAL_BINARY, or else a fresh build.
func Binary(t testing.TB) string {
	t.Helper()
	return get(t, shared.binary)
}

// HostA returns the first shared server. A test that stops a server or
// changes its global settings needs NewServer instead.
func HostA(t testing.TB) *sandbox.Server {
	t.Helper()
	return get(t, shared.a)
}

// HostB returns the second shared server.
func HostB(t testing.TB) *sandbox.Server {
	t.Helper()
	return get(t, shared.b)
}

// Reference returns a shared server that holds no shards, to compare answers with.
func Reference(t testing.TB) *sandbox.Server {
	t.Helper()
	return get(t, shared.reference)
}

// NewServer starts a server for this test alone.
func NewServer(t testing.TB, flags ...string) *sandbox.Server {
	t.Helper()
	server, err := sandbox.Start(sandbox.Options{Flags: flags})
	Must(t, err)
	t.Cleanup(server.Stop)
	return server
}

// NewDatabase creates an empty database and returns its name, which no other has.
func NewDatabase(t testing.TB, server *sandbox.Server) string {
	t.Helper()
	name := fmt.Sprintf("physical_%04d", shared.databases.Add(1))
	Must(t, server.Exec("CREATE DATABASE "+name))
	return name
}

// NewCertificates makes a throwaway authority and its certificates.
func NewCertificates(t testing.TB) *sandbox.Certificates {
	t.Helper()
	certs, err := sandbox.NewCertificates(t.TempDir())
	Must(t, err)
	return certs
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience is how long the harness waits for something that should happen.
const patience = 30 * time.Second

// Eventually polls until check returns nil. After 30 s it ends the test with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func get[T any](t testing.TB, once func() (T, error)) T {
	t.Helper()
	value, err := once()
	Must(t, err)
	return value
}
