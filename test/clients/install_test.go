//go:build clients

package clients_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

// patience bounds one command, an installation included.
const patience = 5 * time.Minute

// run returns what a command prints. It must succeed, and report no error of a statement.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, &stdout, &stderr, time.Second
	if err := cmd.Run(); err != nil || strings.Contains(stderr.String(), "ERROR ") {
		t.Fatalf("%s: %v\n%s%s", strings.Join(argv, " "), err, &stdout, &stderr)
	}
	return stdout.String()
}

func tool(t *testing.T, name, debianPackage string) string {
	t.Helper()
	path, err := sandbox.Tool(name, debianPackage)
	harness.Must(t, err)
	return path
}

// installed returns a directory of the user's cache in which the commands have
// run on copies of a language's manifests. Other manifests get another directory.
func installed(t *testing.T, language string, manifests []string, commands ...[]string) string {
	t.Helper()
	digest, contents := sha256.New(), map[string][]byte{}
	for _, name := range manifests {
		content, err := os.ReadFile(filepath.Join(language, name))
		harness.Must(t, err)
		contents[name] = content
		digest.Write(content)
	}
	cache, err := os.UserCacheDir()
	harness.Must(t, err)
	dir := filepath.Join(cache, "caracal", "clients", fmt.Sprintf("%s-%x", language, digest.Sum(nil)[:6]))
	complete := filepath.Join(dir, "complete")
	if _, err := os.Stat(complete); err == nil {
		return dir
	}
	harness.Must(t, os.RemoveAll(dir))
	harness.Must(t, os.MkdirAll(dir, 0o755))
	for name, content := range contents {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	for _, argv := range commands {
		run(t, dir, argv...)
	}
	harness.Must(t, os.WriteFile(complete, nil, 0o644))
	return dir
}
