package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/BurntSushi/toml"
)

// Proxy is a running `caracal serve`.
type Proxy struct {
	*Process
	Addr       string
	ConfigPath string

	binary    string
	documents []string
	logPath   string
	removeDir func()
}

var listening = regexp.MustCompile(`msg=listening|"msg":"listening"`)

// StartProxy runs a Caracal binary on a free port and waits until it logs that
// it listens. Its configuration is the TOML documents merged, a later key
// replacing an earlier one. The caller must Stop it.
func StartProxy(binary string, documents ...string) (*Proxy, error) {
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	dir, removeDir, err := TempDir()
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		Addr: Loopback(port), ConfigPath: filepath.Join(dir, "config.toml"),
		binary: binary, logPath: filepath.Join(dir, "log"), removeDir: removeDir,
		documents: append([]string{fmt.Sprintf("server.listen = %q\nserver.drain_delay = 0", Loopback(port))}, documents...),
	}
	if err = p.Configure(); err == nil {
		err = p.launch()
	}
	if err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

// Configure writes the configuration file anew, with further documents merged
// over those that the proxy was started with.
func (p *Proxy) Configure(documents ...string) error {
	config, err := mergeTOML(slices.Concat(p.documents, documents))
	if err != nil {
		return err
	}
	return os.WriteFile(p.ConfigPath, config, 0o600)
}

func (p *Proxy) launch(flags ...string) error {
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	earlier := len(p.Log())
	cmd := exec.Command(p.binary, append([]string{"serve", "--config", p.ConfigPath}, flags...)...)
	cmd.Stdout, cmd.Stderr = log, log
	process, err := Spawn(cmd)
	if err != nil {
		return err
	}
	p.Process = process
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err = p.Await(ctx, func() error {
		if !listening.MatchString(p.Log()[earlier:]) {
			return errors.New(`it has not logged "listening"; log_level must be "info" or "debug"`)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, p.Log()[earlier:])
	}
	return nil
}

// Restart kills the proxy if it runs, and starts it again on the same port,
// with further flags for serve.
func (p *Proxy) Restart(flags ...string) error {
	p.Kill()
	return p.launch(flags...)
}

// Stop kills the proxy and removes its files.
func (p *Proxy) Stop() {
	if p.Process != nil {
		p.Kill()
	}
	p.removeDir()
}

// Log returns all that the proxy has printed, over all restarts.
func (p *Proxy) Log() string {
	text, _ := os.ReadFile(p.logPath) // gone after Stop
	return string(text)
}

// HostTOML returns the [hosts.NAME] table for a sandbox server at an address.
func HostTOML(name, address string) string {
	return fmt.Sprintf("[hosts.%s]\nservers = [%q]\nuser = %q\npassword = %q\n", name, address, User, Password)
}

// DatabaseTOML returns a logical database with the given "host/database"
// shards and lines of its tables, and a user with the ordinary account's name
// and password who may use it.
func DatabaseTOML(name string, shards []string, tables string) string {
	list, _ := toml.Marshal(map[string]any{"shards": shards}) // strings always encode
	return fmt.Sprintf("[users.%s]\npassword = %q\ndatabases = [%q]\n[databases.%[3]q]\n%[4]s[databases.%[3]q.tables]\n%[5]s\n",
		User, Password, name, list, tables)
}

func mergeTOML(documents []string) ([]byte, error) {
	all := map[string]any{}
	for _, document := range documents {
		var table map[string]any
		if _, err := toml.Decode(document, &table); err != nil {
			return nil, fmt.Errorf("%w, in:\n%s", err, document)
		}
		merge(all, table)
	}
	return toml.Marshal(all)
}

func merge(into, from map[string]any) {
	for key, value := range from {
		old, oldIsTable := into[key].(map[string]any)
		if table, isTable := value.(map[string]any); isTable && oldIsTable {
			merge(old, table)
		} else {
			into[key] = value
		}
	}
}
