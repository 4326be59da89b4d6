// Demo is `make run`: it starts the servers that config.toml names, serves that
// file, and loads a sample shop through the proxy.
package main

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/sandbox"
)

const (
	binary     = "bin/caracal"
	configPath = "config.toml"
	database   = "shop"
)

//go:embed shop.sql
var shop string

const welcome = `
The shop is ready. In another terminal, paste:

  %s --no-defaults -h127.0.0.1 -P%d -u%s -p%s %s

and try:

  SELECT * FROM customers WHERE id = 6;
  EXPLAIN SHARDS SELECT * FROM customers WHERE id = 6;
  SELECT c.country, COUNT(*) AS orders, SUM(o.total) AS total FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.country ORDER BY total DESC;

Ctrl-C stops everything and discards the data.
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	cfg, err := config.Load(configPath)
	if err != nil {
		return err
	}
	proxyPort, err := unusedPort(cfg.Server.Listen, "server.listen")
	if err != nil {
		return err
	}
	ports := map[string]int{}
	for name, host := range cfg.Hosts {
		if ports[name], err = unusedPort(host.Servers[0].Addr, "hosts."+name+".servers"); err != nil {
			return err
		}
	}
	programs, err := sandbox.Install(sandbox.DefaultFlavor())
	if err != nil {
		return err
	}
	fmt.Printf("Starting %d throwaway servers (%s)\n", len(ports), programs.Server)
	for name, port := range ports {
		server, err := sandbox.Start(sandbox.Options{Port: port, Flags: []string{"--innodb-flush-log-at-trx-commit=1"}})
		if err != nil {
			return err
		}
		defer server.Stop()
		if err := prepare(ctx, cfg, name, server); err != nil {
			return err
		}
	}

	cmd := exec.Command(binary, "serve", "--config", configPath)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	proxy, err := sandbox.Spawn(cmd)
	if err != nil {
		return err
	}
	defer proxy.Kill()
	if err := load(ctx, proxy, sandbox.Loopback(proxyPort)); err != nil {
		return err
	}
	fmt.Printf(welcome, programs.Client, proxyPort, sandbox.User, sandbox.Password, database)
	select {
	case <-ctx.Done():
		return nil
	case <-proxy.Done():
		return fmt.Errorf("the proxy has ended (%v)", cmd.ProcessState)
	}
}

// unusedPort returns the port of an address from the configuration, if it is free.
func unusedPort(address, key string) (int, error) {
	parsed, err := netip.ParseAddrPort(address)
	port := int(parsed.Port())
	if err != nil || port == 0 || address != sandbox.Loopback(port) {
		return 0, fmt.Errorf("%s: %s: the demo needs a port on 127.0.0.1, not %q; to serve your own file, run %s serve",
			configPath, key, address, binary)
	}
	if err := sandbox.CheckPort(port); err != nil {
		return 0, fmt.Errorf("%w\nStop the program that uses it, or change %s in %s", err, key, configPath)
	}
	return port, nil
}

func prepare(ctx context.Context, cfg *config.Config, host string, server *sandbox.Server) error {
	if err := server.Exec("GRANT PROCESS ON *.* TO " + sandbox.User); err != nil { // as `caracal check` asks
		return err
	}
	for _, logical := range cfg.Databases {
		for _, shard := range logical.Shards {
			if shard.Host != host {
				continue
			}
			if _, err := server.DB().ExecContext(ctx, "CREATE DATABASE `"+strings.ReplaceAll(shard.Database, "`", "``")+"`"); err != nil {
				return err
			}
		}
	}
	return nil
}

func load(ctx context.Context, proxy *sandbox.Process, address string) error {
	db, err := sql.Open("mysql", sandbox.DSN(address, database))
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := proxy.Await(ctx, func() error { return db.PingContext(ctx) }); err != nil {
		return err
	}
	for statement := range strings.SplitSeq(strings.TrimSuffix(shop, ";\n"), ";\n") {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("loading the sample shop: %w, in: %s", err, statement)
		}
	}
	return nil
}
