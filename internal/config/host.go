package config

import (
	"cmp"
	"crypto/tls"
	"path/filepath"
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
	refuseReplicas(s, h)
	return h
}

func refuseReplicas(s *section, h *Host) {
	if len(h.Servers) > 1 {
		s.fail("servers", "more than one server in a host is not supported by this version; list only the primary")
	}
	if s.choice("reads", "primary", "replicas") == "replicas" {
		s.fail("reads", `reading from replicas is not supported by this version; use "primary"`)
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
