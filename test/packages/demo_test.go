//go:build packages

package packages_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

// TestRun does what the README's first command says, in a copy of the working tree that has other ports.
func TestRun(t *testing.T) {
	dir := t.TempDir()
	run(t, checkout, "bash", "-o", "pipefail", "-c", `tar -c --exclude=./.git --exclude=./bin --exclude=./dist . | tar -xC "$0"`, dir)
	var ports []int
	for _, usual := range []string{"8066", "3307", "3308"} {
		port, err := sandbox.FreePort()
		harness.Must(t, err)
		run(t, dir, "sed", "-i", "s/:"+usual+"/:"+strconv.Itoa(port)+"/", "config.toml")
		ports = append(ports, port)
	}
	terminal, err := os.Create(filepath.Join(dir, "terminal"))
	harness.Must(t, err)
	defer terminal.Close()
	cmd := exec.Command("make", "run")
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, terminal, terminal
	demo, err := sandbox.Spawn(cmd)
	harness.Must(t, err)
	ctrlC := func() { _ = syscall.Kill(-demo.Pid(), syscall.SIGINT) }
	defer ctrlC()

	var printed []byte
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	if err := demo.Await(ctx, func() error {
		if printed, _ = os.ReadFile(terminal.Name()); !strings.Contains(string(printed), "Ctrl-C") {
			return errors.New("it is not ready")
		}
		return nil
	}); err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	_, welcome, _ := strings.Cut(string(printed), "paste:")
	pasted := regexp.MustCompile(`(?m)^  \S.*$`).FindAllString(welcome, -1)
	answers := run(t, dir, append(strings.Fields(pasted[0]), "-e", strings.Join(pasted[1:], "\n"))...)
	for _, want := range []string{"Fynbos Flowers", "b/shop_2", "ZA\t4\t500.50"} {
		harness.Contains(t, answers, want)
	}
	harness.Contains(t, run(t, dir, "bin/caracal", "check"), "faults: 0, warnings: 0")

	ctrlC()
	for _, port := range ports {
		harness.Eventually(t, func() error { return sandbox.CheckPort(port) })
	}
}
