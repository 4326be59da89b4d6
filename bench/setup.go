package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// layout is where Caracal's shards lie.
type layout struct {
	prefix        string // of the shards' databases
	hosts, shards int
	replicated    bool // its one host is a primary and a replica of their own
}

// setup is a way to deploy Caracal. The other targets use the first server of its layout.
type setup struct {
	name, title          string
	layout               layout
	allLoops             bool
	clientTLS, serverTLS bool
}

var (
	fourShards = layout{prefix: database, hosts: 1, shards: shardCount}

	standard = &setup{name: "standard", layout: fourShards}
	setups   = []*setup{
		standard,
		{name: "client_tls", title: "TLS from clients", layout: fourShards, clientTLS: true},
		{name: "server_tls", title: "TLS to the server", layout: fourShards, serverTLS: true},
		{name: "all_loops", title: "Default loops", layout: fourShards, allLoops: true},
		{name: "two_hosts", title: "Two hosts", layout: layout{prefix: "two", hosts: 2, shards: shardCount}},
		{name: "256_shards", title: "256 shards", layout: layout{prefix: "many", hosts: 1, shards: 256}},
		{name: "replica", title: "Reads on a replica", layout: layout{prefix: database, hosts: 1, shards: shardCount, replicated: true}},
	}
)

// stage is a setup that runs.
type stage struct {
	*setup
	proxy   *sandbox.Proxy
	targets []*target
}

// enter returns the targets of a setup. Only one Caracal runs at a time; servers and their data stay.
func (r *rig) enter(ctx context.Context, s *setup) ([]*target, error) {
	if r.stage != nil && r.stage.setup == s {
		return r.stage.targets, nil
	}
	r.leave()
	fmt.Fprintln(os.Stderr, "Starting the setup", s.name)
	site, err := r.site(s.layout.replicated)
	if err != nil {
		return nil, err
	}
	shards, err := r.shards(s.layout, site)
	if err != nil {
		return nil, err
	}
	proxy, err := sandbox.StartProxy(r.binary, slices.Concat(shards.config, r.configOf(s), r.config)...)
	if err != nil {
		return nil, err
	}
	own := &target{name: caracal, addr: proxy.Addr, pid: proxy.Pid(), pools: true, store: shards.store, tls: r.tlsIf(s.clientTLS)}
	own.restart = func() error {
		err := proxy.Restart()
		own.pid = proxy.Pid()
		return err
	}
	shards.store.loader = own
	r.stage = &stage{setup: s, proxy: proxy}
	for _, name := range r.targets {
		t := own
		if name != caracal {
			// Without a proxy that speaks the protocol, TLS can only run from end to end.
			t = find(site.targets, name).over(r.tlsIf(s.clientTLS || s.serverTLS))
		}
		r.stage.targets = append(r.stage.targets, t)
	}
	if s == standard {
		r.stage.targets = append(r.stage.targets, r.peerTargets...)
	}
	for _, t := range r.stage.targets {
		if err := t.await(ctx); err != nil {
			r.leave()
			return nil, err
		}
	}
	return r.stage.targets, nil
}

func (r *rig) leave() {
	if r.stage != nil {
		r.stage.proxy.Stop()
		r.stage = nil
	}
}

func (r *rig) tlsIf(on bool) *sandbox.Certificates {
	if on {
		return r.certificates
	}
	return nil
}

// configOf returns the settings in which a setup differs from Caracal's defaults.
func (r *rig) configOf(s *setup) (documents []string) {
	if !s.allLoops {
		documents = append(documents, "server.loops = 1")
	}
	if s.clientTLS {
		documents = append(documents, fmt.Sprintf("server.tls_cert = %q\nserver.tls_key = %q", r.certificates.ServerCert, r.certificates.ServerKey))
	}
	if s.serverTLS {
		documents = append(documents, fmt.Sprintf("hosts.a.tls_ca = %q", r.certificates.CA))
	}
	return documents
}

// shardSet is a layout whose databases exist.
type shardSet struct {
	store  *store
	config []string // TOML for its hosts and its database
}

// shards creates a layout's databases, and its further servers, on first use.
func (r *rig) shards(l layout, first *site) (*shardSet, error) {
	if set := r.shardSets[l]; set != nil {
		return set, nil
	}
	servers := []*sandbox.Server{first.server}
	for len(servers) < l.hosts {
		server, err := r.startServer(nil)
		if err != nil {
			return nil, err
		}
		servers = append(servers, server)
	}
	set := &shardSet{}
	for i, server := range servers {
		set.config = append(set.config, sandbox.HostTOML(hostName(i), server.Addr))
	}
	var names []string
	for i := range l.shards {
		host, name := i*l.hosts/l.shards, fmt.Sprintf("%s_%d", l.prefix, i)
		if err := servers[host].Exec("CREATE DATABASE " + name); err != nil {
			return nil, err
		}
		names = append(names, hostName(host)+"/"+name)
	}
	var tables strings.Builder
	for _, table := range shardedTables {
		fmt.Fprintf(&tables, "%s = { key = \"id\", rule = \"mod\" }\n", table)
	}
	set.config = append(set.config, sandbox.DatabaseTOML(database, names, tables.String()))
	if first.replica != nil {
		set.config = append(set.config, fmt.Sprintf("hosts.a.servers = [%q, %q]\nhosts.a.reads = \"replicas\"", first.server.Addr, first.replica.Addr))
	}
	set.store = first.newStore(true, servers[1:]...)
	r.shardSets[l] = set
	return set, nil
}

func hostName(i int) string { return string(rune('a' + i)) }
