package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// NewGroup starts a primary, which comes first, and read-only replicas of it.
func NewGroup(t testing.TB, size int, flags ...string) []*sandbox.Server {
	t.Helper()
	servers := make([]*sandbox.Server, size)
	flags = slices.Concat(sandbox.ReplicationFlags(sandbox.DefaultFlavor()), flags)
	var starting errgroup.Group
	for i := range servers {
		starting.Go(func() (err error) {
			if servers[i], err = sandbox.Start(sandbox.Options{Flags: flags}); err != nil {
				return err
			}
			t.Cleanup(servers[i].Stop)
			return servers[i].AllowReplication()
		})
	}
	Must(t, starting.Wait())
	for _, replica := range servers[1:] {
		Must(t, replica.SetReadOnly(true))
		Must(t, replica.Follow(servers[0]))
	}
	return servers
}

// ServersTOML returns the line that gives a host its servers, for Options.Config.
func ServersTOML(host string, addresses ...string) string {
	return fmt.Sprintf("hosts.%s.servers = [\"%s\"]\n", host, strings.Join(addresses, `", "`))
}
