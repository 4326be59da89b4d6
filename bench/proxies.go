package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// peer is a proxy named on the command line.
type peer struct {
	name, command string
	shards        bool
}

// startPeer runs a peer's command, which the environment tells what to serve.
func (r *rig) startPeer(p peer, server *sandbox.Server, data *store) (*target, error) {
	t := &target{name: p.name, pools: true, store: data}
	return t, r.launch(t, func(port int, dir string) (*exec.Cmd, error) {
		cmd := exec.Command("sh", "-c", "exec "+p.command)
		cmd.Env = append(os.Environ(), fmt.Sprint("BENCH_PORT=", port), fmt.Sprint("BENCH_SERVER_PORT=", server.Port), "BENCH_DIR="+dir)
		return cmd, nil
	})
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

func (r *rig) startHAProxy(s *site) (*target, error) {
	program, err := sandbox.Tool("haproxy", "haproxy")
	if err != nil {
		return nil, err
	}
	t := &target{name: haproxy, store: s.store}
	return t, r.launch(t, func(port int, dir string) (*exec.Cmd, error) {
		path, config := filepath.Join(dir, "haproxy.cfg"), fmt.Appendf(nil, haproxyConfig, maxClients+100, sandbox.Loopback(port), s.server.Addr)
		return exec.Command(program, "-db", "-f", path), os.WriteFile(path, config, 0o600)
	})
}

// launch starts a target's process, and does so again at each restart, with a new port and an empty directory.
func (r *rig) launch(t *target, command func(port int, dir string) (*exec.Cmd, error)) error {
	kill := func() {}
	r.cleanups = append(r.cleanups, func() { kill() })
	t.restart = func() error {
		kill()
		port, err := sandbox.FreePort()
		if err != nil {
			return err
		}
		dir, err := os.MkdirTemp(r.dir, "proxy")
		if err != nil {
			return err
		}
		cmd, err := command(port, dir)
		if err != nil {
			return err
		}
		cmd.Stderr = os.Stderr
		process, err := sandbox.Spawn(cmd)
		if err != nil {
			return err
		}
		kill, t.addr, t.pid = process.Kill, sandbox.Loopback(port), process.Pid()
		return nil
	}
	return t.restart()
}
