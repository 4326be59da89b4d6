package harness

import (
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/wire"
)

// Login is how the user app logs in to the proxy, with further capabilities.
func (p *Proxy) Login(capabilities codec.Capability) wire.Config {
	return wire.Config{Addr: p.Addr, User: sandbox.User, Password: sandbox.Password, Database: Database, Capabilities: capabilities}
}

// Dial connects until the test ends.
func Dial(t testing.TB, config wire.Config) *wire.Conn {
	t.Helper()
	c, err := wire.Dial(config)
	Must(t, err)
	t.Cleanup(c.Close)
	return c
}

// OnEveryShard runs statements on the servers, behind the proxy's back.
func (c *Cluster) OnEveryShard(t testing.TB, statements ...string) {
	t.Helper()
	for _, shard := range c.Shards {
		Exec(t, shard.DB, statements...)
	}
}

// NewPair pairs a cluster with an empty database on the reference server. There
// is one such database, so tests that use it must not run in parallel.
func NewPair(t testing.TB, c *Cluster) *conformance.Pair {
	t.Helper()
	server := Reference(t)
	Must(t, server.Exec("DROP DATABASE IF EXISTS "+Database, "CREATE DATABASE "+Database))
	reference := c.Login(0)
	reference.Addr = server.Addr
	pair, err := conformance.NewPair(c.Login(0), reference)
	Must(t, err)
	return pair
}

// NewCorpus is NewCluster with the conformance corpus's tables, beside those of
// opts, loaded through the proxy and on the reference.
func NewCorpus(t testing.TB, opts Options) (*Cluster, *conformance.Pair) {
	t.Helper()
	tables, rules, _ := strings.Cut(conformance.Layout(), "[rules.")
	opts.Tables, opts.Config = tables+opts.Tables, opts.Config+"\n[rules."+rules
	c := NewCluster(t, opts)
	pair := NewPair(t, c)
	Must(t, pair.Load())
	return c, pair
}
