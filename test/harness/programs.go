package harness

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// Client runs a flavor's own client as the user app, with input as its statements, and returns what it prints.
func Client(t testing.TB, flavor sandbox.Flavor, address, input string, args ...string) string {
	t.Helper()
	programs, err := sandbox.Install(flavor)
	Must(t, err)
	return runAsApp(t, programs.Client, address, input, args)
}

// Dump is like Client, for the flavor's dump program.
func Dump(t testing.TB, flavor sandbox.Flavor, address string, args ...string) string {
	t.Helper()
	program, err := sandbox.Dumper(flavor)
	Must(t, err)
	return runAsApp(t, program, address, "", args)
}

func runAsApp(t testing.TB, program, address, input string, args []string) string {
	t.Helper()
	host, port, err := net.SplitHostPort(address)
	Must(t, err)
	login := []string{"--no-defaults", "--protocol=tcp", "-h" + host, "-P" + port, "-u" + sandbox.User, "-p" + sandbox.Password}
	cmd := exec.CommandContext(t.Context(), program, append(login, args...)...)
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v: %s", program, err, &complaints)
	}
	return string(out)
}
