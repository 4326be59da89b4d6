package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

const (
	database   = "sbtest"
	shardCount = 4
	maxClients = 4000
)

// rig is the servers and proxies of one benchmark.
type rig struct {
	*options
	sysbenchPath string
	version      string
	servers      []*sandbox.Server
	all          []*target
	cleanups     []func()
}

func (r *rig) stop() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

func (r *rig) start(ctx context.Context) (err error) {
	if r.sysbenchPath, err = sandbox.Tool("sysbench", "sysbench"); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Starting the servers and loading the table")
	if err := r.startServers(); err != nil {
		return err
	}
	unproxied := newTarget(direct, r.servers[0].Addr, 0)
	if err := r.load(ctx, unproxied); err != nil {
		return err
	}
	for _, name := range r.targets {
		t := unproxied
		switch name {
		case haproxy:
			t, err = r.startHAProxy()
		case caracal:
			t, err = r.startCaracal(ctx)
		}
		if err != nil {
			return err
		}
		r.all = append(r.all, t)
	}
	r.all = append(r.all, r.others...)
	for _, t := range r.all {
		if err := t.await(ctx, r.rows); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) startServers() error {
	for i := range r.hosts {
		opts := sandbox.Options{Flags: []string{
			"--innodb-buffer-pool-size=512M", "--innodb-flush-log-at-trx-commit=0", "--local-infile=ON",
			"--loose-innodb-redo-log-capacity=512M", "--max-prepared-stmt-count=1000000", fmt.Sprint("--max-connections=", 2*maxClients),
		}}
		if sandbox.DefaultFlavor() == sandbox.MariaDB {
			opts.Flags = append(opts.Flags, "--innodb-log-file-size=512M")
		}
		if r.port != 0 {
			opts.Port = r.port + i
		}
		server, err := sandbox.Start(opts)
		if err != nil {
			return err
		}
		r.cleanups = append(r.cleanups, server.Stop)
		r.servers = append(r.servers, server)
	}
	if err := r.servers[0].DB().QueryRow("SELECT CONCAT('Server ', VERSION())").Scan(&r.version); err != nil {
		return err
	}
	return r.servers[0].Exec("CREATE DATABASE " + database)
}

func (r *rig) load(ctx context.Context, t *target) error {
	_, err := r.sysbench(ctx, t, "oltp_point_select", "prepare")
	if err == nil && slices.ContainsFunc(expand(r.options), func(c benchCase) bool { return c.reports }) {
		err = r.loadReports(ctx, t)
	}
	return err
}

const haproxyConfig = `global
  nbthread 1
  maxconn %d
listen mysql
  mode tcp
  bind %s
  timeout connect 10s
  timeout client 1h
  timeout server 1h
  server mysql %s
`

func (r *rig) startHAProxy() (*target, error) {
	program, err := sandbox.Tool("haproxy", "haproxy")
	if err != nil {
		return nil, err
	}
	port, err := sandbox.FreePort()
	if err != nil {
		return nil, err
	}
	dir, remove, err := sandbox.TempDir()
	if err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, remove)
	path, addr := filepath.Join(dir, "haproxy.cfg"), sandbox.Loopback(port)
	if err := os.WriteFile(path, fmt.Appendf(nil, haproxyConfig, maxClients+100, addr, r.servers[0].Addr), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "-db", "-f", path)
	cmd.Stderr = os.Stderr
	process, err := sandbox.Spawn(cmd)
	if err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, process.Kill)
	return newTarget(haproxy, addr, process.Pid()), nil
}

func (r *rig) startCaracal(ctx context.Context) (*target, error) {
	documents := []string{"server.loops = 1"}
	for i, server := range r.servers {
		documents = append(documents, sandbox.HostTOML(hostName(i), server.Addr))
	}
	var shards []string
	for i := range shardCount {
		host, name := i*len(r.servers)/shardCount, fmt.Sprintf("%s_%d", database, i)
		if err := r.servers[host].Exec("CREATE DATABASE " + name); err != nil {
			return nil, err
		}
		shards = append(shards, hostName(host)+"/"+name)
	}
	documents = append(documents, sandbox.DatabaseTOML(database, shards, `sbtest1 = { key = "id", rule = "mod" }`+reportLayout+loadLayout))
	proxy, err := sandbox.StartProxy(r.binary, append(documents, r.config...)...)
	if err != nil {
		return nil, err
	}
	r.cleanups = append(r.cleanups, proxy.Stop)
	t := newTarget(caracal, proxy.Addr, proxy.Pid())
	t.pools = true
	t.restart = func() error {
		err := proxy.Restart()
		t.pid = proxy.Pid()
		return err
	}
	return t, r.load(ctx, t)
}

func hostName(i int) string { return string(rune('a' + i)) }
