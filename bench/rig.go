package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

const (
	database   = "sbtest"
	shardCount = 4
	maxClients = 4000
)

// rig is the servers and proxies of one benchmark. It starts each when a case first needs it.
type rig struct {
	*options
	sysbenchPath string
	dir          string
	certificates *sandbox.Certificates
	sites        map[bool]*site // by whether it has a replica
	shardSets    map[layout]*shardSet
	peerTargets  []*target
	stage        *stage
	cleanups     []func()
}

func newRig(o *options) *rig {
	return &rig{options: o, sites: map[bool]*site{}, shardSets: map[layout]*shardSet{}}
}

func (r *rig) stop() {
	r.leave()
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

// start starts the first server and the peers, and returns the server's version.
func (r *rig) start(ctx context.Context) (version string, err error) {
	if r.sysbenchPath, err = sandbox.Tool("sysbench", "sysbench"); err != nil {
		return "", err
	}
	if r.dir, err = r.tempDir(); err != nil {
		return "", err
	}
	if err := r.makeCertificates(); err != nil {
		return "", err
	}
	first, err := r.site(false)
	if err != nil {
		return "", err
	}
	shards, err := r.shards(fourShards, first)
	if err != nil {
		return "", err
	}
	for _, p := range r.peers {
		data := first.store
		if p.shards {
			data = shards.store
		}
		t, err := r.startPeer(p, first.server, data)
		if err != nil {
			return "", err
		}
		if err := t.await(ctx); err != nil {
			return "", err
		}
		r.peerTargets = append(r.peerTargets, t)
	}
	return version, first.server.DB().QueryRowContext(ctx, "SELECT VERSION()").Scan(&version)
}

func (r *rig) tempDir() (string, error) {
	dir, remove, err := sandbox.TempDir()
	if err == nil {
		r.cleanups = append(r.cleanups, remove)
	}
	return dir, err
}

// makeCertificates also gives them the names that sysbench looks for in its directory.
func (r *rig) makeCertificates() error {
	dir, err := r.tempDir()
	if err != nil {
		return err
	}
	if r.certificates, err = sandbox.NewCertificates(dir); err != nil {
		return err
	}
	link := func(path, name string) error { return os.Symlink(path, filepath.Join(r.dir, name)) }
	return cmp.Or(link(r.certificates.CA, "cacert.pem"),
		link(r.certificates.ClientCert, "client-cert.pem"), link(r.certificates.ClientKey, "client-key.pem"))
}

// site is a server that holds the unsharded tables, with the targets that lead to them.
type site struct {
	server, replica *sandbox.Server
	store           *store
	targets         []*target
}

func (r *rig) site(replicated bool) (s *site, err error) {
	if s = r.sites[replicated]; s != nil {
		return s, nil
	}
	s = &site{}
	if replicated {
		s.server, s.replica, err = r.startPair()
	} else {
		s.server, err = r.startServer(nil)
	}
	if err != nil {
		return nil, err
	}
	if err := s.server.Exec("CREATE DATABASE " + database); err != nil {
		return nil, err
	}
	s.store = s.newStore(false)
	s.store.loader = &target{name: direct, addr: s.server.Addr, store: s.store}
	s.targets = []*target{s.store.loader}
	if slices.Contains(r.targets, haproxy) {
		t, err := r.startHAProxy(s)
		if err != nil {
			return nil, err
		}
		s.targets = append(s.targets, t)
	}
	r.sites[replicated] = s
	return s, nil
}

// newStore returns an empty store on the site's servers and on any others.
func (s *site) newStore(sharded bool, others ...*sandbox.Server) *store {
	st := &store{sharded: sharded, servers: append([]*sandbox.Server{s.server}, others...), holds: map[string]*dataset{}}
	if s.replica != nil {
		st.servers = append(st.servers, s.replica)
		st.settle = func() error { return s.replica.CatchUp(s.server) }
	}
	return st
}

func (r *rig) startServer(flags []string) (*sandbox.Server, error) {
	flags = slices.Concat(flags, r.certificates.ServerFlags(), []string{
		"--innodb-buffer-pool-size=2G", "--innodb-flush-log-at-trx-commit=0", "--local-infile=ON",
		"--loose-innodb-redo-log-capacity=512M", "--max-prepared-stmt-count=1000000", fmt.Sprint("--max-connections=", 2*maxClients),
	})
	if sandbox.DefaultFlavor() == sandbox.MariaDB {
		flags = append(flags, "--innodb-log-file-size=512M")
	}
	server, err := sandbox.Start(sandbox.Options{Flags: flags})
	if err == nil {
		r.cleanups = append(r.cleanups, server.Stop)
	}
	return server, err
}

func (r *rig) startPair() (primary, replica *sandbox.Server, err error) {
	flags := sandbox.ReplicationFlags(sandbox.DefaultFlavor())
	if primary, err = r.startServer(flags); err != nil {
		return nil, nil, err
	}
	if replica, err = r.startServer(flags); err != nil {
		return nil, nil, err
	}
	return primary, replica, cmp.Or(primary.AllowReplication(), replica.AllowReplication(), replica.SetReadOnly(true), replica.Follow(primary))
}
