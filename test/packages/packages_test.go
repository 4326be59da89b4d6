//go:build packages

// Package packages_test installs Caracal in each way that it is shipped, and serves a query.
package packages_test

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

const (
	checkout = "../.."
	module   = "github.com/caracal-proxy/caracal"
	version  = "v0.0.1-rc1"
)

func TestMain(m *testing.M) { harness.Main(m) }

func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, out)
	}
	return string(out)
}

func serves(t *testing.T, binary string) {
	t.Helper()
	harness.Contains(t, run(t, "/", binary, "version"), "caracal "+version+" ")
	server := harness.HostA(t)
	shards := []string{"a/" + harness.NewDatabase(t, server), "a/" + harness.NewDatabase(t, server)}
	proxy, err := sandbox.StartProxy(binary, sandbox.HostTOML("a", server.Addr), sandbox.DatabaseTOML("shop", shards, `t = { key = "id", rule = "mod" }`))
	harness.Must(t, err)
	defer proxy.Stop()
	db := harness.Open(t, sandbox.DSN(proxy.Addr, "shop"))
	harness.Exec(t, db, "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
	harness.Contains(t, fmt.Sprint(harness.Query(t, db, "SELECT SUM(id) FROM t")), "[[3]]")
}

func TestDist(t *testing.T) {
	dist, root := t.TempDir(), t.TempDir()
	run(t, checkout, "make", "dist", "BIN="+t.TempDir(), "DIST="+dist, "VERSION="+version)
	run(t, dist, "sha256sum", "--check", "SHA256SUMS")
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		name := "caracal-" + version + "-linux-" + arch
		run(t, dist, "tar", "-xzf", name+".tar.gz")
		binary, err := elf.Open(filepath.Join(dist, name, "bin/caracal"))
		harness.Must(t, err)
		if binary.Machine != machine || binary.Section(".interp") != nil {
			t.Errorf("%s is for %v, or is not static", name, binary.Machine)
		}
		harness.Must(t, binary.Close())
	}

	run(t, dist, "dpkg-deb", "--extract", "caracal_0.0.1~rc1_"+runtime.GOARCH+".deb", root)
	serves(t, filepath.Join(root, "usr/bin/caracal"))
	_, err := config.Load(filepath.Join(root, "usr/share/doc/caracal/examples/config.toml"))
	harness.Must(t, err)
	harness.Contains(t, run(t, root, "cat", "usr/share/doc/caracal/copyright"), "Apache License")
	harness.Contains(t, run(t, root, "cat", "lib/systemd/system/caracal.service"), "ExecStart=/usr/bin/caracal serve")
	harness.Contains(t, run(t, root, "bash", "-c", ". usr/share/bash-completion/completions/caracal && complete -p caracal"), "caracal")
}

func TestInstall(t *testing.T) {
	root := t.TempDir()
	run(t, checkout, "make", "install", "BIN="+t.TempDir(), "DESTDIR="+root, "PREFIX=/opt", "VERSION="+version)
	serves(t, filepath.Join(root, "opt/bin/caracal"))
}

// The module comes from a repository made of the working tree. It goes into a
// module cache of the test's own, which is filled from the usual one.
func TestGoInstall(t *testing.T) {
	repository, bin := t.TempDir(), t.TempDir()
	run(t, repository, "git", "init", "--quiet", "--bare")
	git := []string{"git", "--git-dir", repository, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@localhost"}
	for _, step := range [][]string{{"add", "--all"}, {"commit", "--quiet", "--no-gpg-sign", "--message", "Release"}, {"tag", "--no-sign", version}} {
		run(t, checkout, append(git, step...)...)
	}
	usual := strings.Fields(run(t, checkout, "go", "env", "GOMODCACHE", "GOPROXY"))
	for name, value := range map[string]string{
		"GOBIN": bin, "GOMODCACHE": t.TempDir(), "GOPROXY": "file://" + usual[0] + "/cache/download," + usual[1],
		"GONOPROXY": module, "GOSUMDB": "off", "GOFLAGS": "-modcacherw -trimpath", "CGO_ENABLED": "0",
		"GIT_ALLOW_PROTOCOL": "file", "GIT_CONFIG_COUNT": "1",
		"GIT_CONFIG_KEY_0": "url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0": "https://" + module,
	} {
		t.Setenv(name, value)
	}
	run(t, os.TempDir(), "go", "install", module+"@"+version)
	serves(t, filepath.Join(bin, "caracal"))
}
