package session

import (
	"log/slog"
	"strings"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/server/ids"
	"github.com/caracal-proxy/caracal/server/schema"
	"github.com/caracal-proxy/caracal/server/txn"
)

// Cluster is what all sessions share. It is safe from any loop.
type Cluster struct {
	Config *config.Config
	Hosts  backend.Hosts
	Keeper *schema.Keeper
	IDs    *ids.Source
	Log    *slog.Logger
	// Coordinator commits and takes snapshots across hosts.
	Coordinator *txn.Coordinator

	holders lockHolders
	logical map[config.Shard]string // the database that each shard belongs to
}

// NewCluster ties the parts together.
func NewCluster(cfg *config.Config, hosts backend.Hosts, keeper *schema.Keeper, log *slog.Logger) *Cluster {
	c := &Cluster{Config: cfg, Hosts: hosts, Keeper: keeper, IDs: ids.New(cfg, hosts), Log: log, logical: map[config.Shard]string{}}
	c.Coordinator = txn.NewCoordinator(cfg, hosts, log)
	for name, db := range cfg.Databases {
		for _, shard := range db.Shards {
			c.logical[shard] = name
		}
	}
	return c
}

// Logical returns the database that a host's physical database is a shard of.
func (c *Cluster) Logical(host string, physical []byte) (name string, ok bool) {
	name, ok = c.logical[config.Shard{Host: host, Database: string(physical)}]
	return name, ok
}

// Unmask returns a host's message with logical names in the place of physical
// ones. It touches only names that stand where a server puts a database's, since
// the message may quote the client's own values.
func (c *Cluster) Unmask(host string, code uint16, message string) string {
	for shard, name := range c.logical {
		physical := shard.Database
		if shard.Host != host || !strings.Contains(message, physical) {
			continue
		}
		quoted := "`" + name + "`."
		if code == codec.ErParse { // which quotes the statement as we sent it
			quoted = ""
		}
		pairs := []string{
			"`" + physical + "`.", quoted,
			"atabase '" + physical + "'", "atabase '" + name + "'",
			"'" + physical + "'.'", "'" + name + "'.'",
		}
		if code != codec.ErDupEntry {
			for _, before := range []string{"'", `"`, " ", ",", "("} {
				pairs = append(pairs, before+physical+".", before+name+".")
			}
		}
		message = strings.NewReplacer(pairs...).Replace(message)
	}
	return message
}
