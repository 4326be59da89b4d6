package config

import (
	"cmp"
	"crypto/tls"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func readHost(name string, s *section) *Host {
	h := &Host{
		Name:           name,
		User:           s.text("user"),
		Password:       readSecret(s),
		MaxConnections: s.int("max_connections", 200, 1, maxCount),
		MaxWaiting:     s.int("max_waiting", 10_000, 0, maxCount),
		PoolTimeout:    s.duration("pool_timeout", 10*time.Second),
		ConnectTimeout: s.duration("connect_timeout", 5*time.Second),
		IdleTimeout:    s.duration("idle_timeout", 5*time.Minute),
		Lifetime:       s.duration("lifetime", time.Hour),
		Keepalive:      s.duration("keepalive", 10*time.Second),
		StatementCache: s.int("statement_cache", 64, 1, maxCount),
	}
	h.MinConnections = s.int("min_connections", min(2, h.MaxConnections), 0, maxCount)
	if h.MinConnections > h.MaxConnections {
		s.fail("min_connections", "is above max_connections (%d); lower it or raise that", h.MaxConnections)
	}
	if name == "" || strings.Contains(name, "/") {
		s.failName(`a host needs a name without "/", as in [hosts.a]`)
	}
	if h.User == "" {
		s.fail("user", `is missing; name the account to log in with, as in user = "app"`)
	}
	secure := readHostTLS(s)
	for _, server := range s.requiredList("servers", `["127.0.0.1:3306"]`) {
		h.Servers = append(h.Servers, readAddress(s, server, secure))
	}
	readReplication(h, s)
	return h
}

func readReplication(h *Host, s *section) {
	h.Heartbeat = s.duration("heartbeat", 500*time.Millisecond)
	h.HeartbeatTimeout = s.duration("heartbeat_timeout", max(8*time.Second, 4*h.Heartbeat))
	if h.HeartbeatTimeout < 4*h.Heartbeat {
		s.fail("heartbeat_timeout", "must span four heartbeats (%v); raise it, or lower heartbeat", 4*h.Heartbeat)
	}
	h.Reads, h.StaleReads, h.MaxLag = readReads(s), s.bool("stale_reads", false), s.duration("max_lag", 10*time.Second)
	h.AutoFailover = s.choice("failover", "follow", "auto") == "auto"
	h.FailoverTimeout = s.duration("failover_timeout", 30*time.Second)
	if h.SwitchUser, h.SwitchPassword = h.User, h.Password; s.has("switch") {
		account := s.child("switch")
		if h.SwitchUser, h.SwitchPassword = account.text("user"), readSecret(account); h.SwitchUser == "" {
			account.fail("user", "is missing; name an account that may set read_only")
		}
	}

	var addresses []string
	weights := s.child("weights")
	for i, server := range h.Servers {
		if slices.Contains(addresses, server.Addr) {
			s.fail("servers", "a server is listed twice; remove one")
			h.Servers = h.Servers[:i]
			return
		}
		addresses = append(addresses, server.Addr)
		h.Servers[i].Weight = weights.int(server.Addr, 1, 0, 1000)
	}
}

func readReads(s *section) Reads {
	return Reads(s.choice("reads", string(ReadsPrimary), string(ReadsReplicas), string(ReadsAll)))
}

// noteShards tells each host the physical databases that it holds.
func noteShards(c *Config) {
	for _, db := range c.Databases {
		for _, shard := range db.Shards {
			if h := c.Hosts[shard.Host]; h != nil {
				h.Databases = append(h.Databases, shard.Database)
			}
		}
	}
	for _, h := range c.Hosts {
		slices.Sort(h.Databases)
	}
}

func readAddress(s *section, text string, secure *tls.Config) Address {
	address := Address{Network: "tcp", Addr: text, TLS: secure.Clone()}
	host, port, ok := splitAddress(text)
	switch {
	case strings.Contains(text, "@") && !filepath.IsAbs(text): // a DSN, not to be shown
		s.fail("servers", "give only host:port here; the account goes in user and password")
	case filepath.IsAbs(text):
		address.Network = "unix"
		if secure != nil && secure.ServerName == "" {
			s.fail("tls_server_name", "is missing; over a unix socket, TLS needs the name in the server's certificate")
		}
	case !ok || host == "" || port == 0:
		s.fail("servers", `%q is neither host:port nor the absolute path of a socket; write it like "db1:3306"`, text)
	case secure != nil:
		address.TLS.ServerName = cmp.Or(secure.ServerName, host)
	}
	return address
}
