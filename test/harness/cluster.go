package harness

import (
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// Database is a cluster's logical database.
const Database = "shop"

const shardCount = 4

// Options describes a cluster. The zero value puts four shards on one shared server.
type Options struct {
	TwoHosts bool              // shards 2 and 3 go on host "b"
	Servers  []*sandbox.Server // the test's own servers, as hosts "a", "b" and so on, instead of shared ones
	Links    bool              // the proxy reaches each host through a Link
	Tables   string            // the lines of [databases.shop.tables]; here and in Config, $0 to $3 stand for the shards
	Config   string            // TOML merged over the rest, such as "hosts.a.max_connections = 2"
}

// Cluster is a proxy with two loops, and its four empty shards.
type Cluster struct {
	*Proxy
	Shards  []Shard
	Servers []*sandbox.Server // by host
	Links   []*Link           // by host, if asked for

	documents []string
}

// Shard is a physical database.
type Shard struct {
	Server *sandbox.Server
	Name   string
	DB     *sql.DB // goes straight to the server, as root
}

// NewCluster creates the shards and starts a proxy over them.
func NewCluster(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c := &Cluster{Servers: opts.Servers, documents: []string{"server.loops = 2"}}
	if c.Servers == nil {
		c.Servers = []*sandbox.Server{HostA(t)}
		if opts.TwoHosts {
			c.Servers = append(c.Servers, HostB(t))
		}
	}
	for i, server := range c.Servers {
		address := server.Addr
		if opts.Links {
			c.Links = append(c.Links, NewLink(t, address))
			address = c.Links[i].Addr
		}
		c.documents = append(c.documents, sandbox.HostTOML(hostName(i), address))
	}
	var shards []string
	for i := range shardCount {
		host := i * len(c.Servers) / shardCount
		server := c.Servers[host]
		name := NewDatabase(t, server)
		c.Shards = append(c.Shards, Shard{Server: server, Name: name, DB: Open(t, server.RootDSN(name))})
		shards = append(shards, hostName(host)+"/"+name)
		named := strings.NewReplacer("$"+strconv.Itoa(i), shards[i])
		opts.Tables, opts.Config = named.Replace(opts.Tables), named.Replace(opts.Config)
	}
	c.documents = append(c.documents, sandbox.DatabaseTOML(Database, shards, opts.Tables), opts.Config)
	c.Proxy = StartProxy(t, c.documents...)
	return c
}

// AnotherProxy starts a further instance over the same shards, with config
// merged over the first one's.
func (c *Cluster) AnotherProxy(config string) *Proxy {
	c.t.Helper()
	return StartProxy(c.t, append(slices.Clone(c.documents), config)...)
}

func hostName(i int) string { return string(rune('a' + i)) }
