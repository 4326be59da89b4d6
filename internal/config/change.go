package config

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Inherit prepares a configuration that has just been loaded to replace old.
// Users, hosts and databases that have not changed become old's own, so that
// pointers tell what has. Keys that need a restart keep their old values, and
// those that differed are returned.
func (c *Config) Inherit(old *Config) (awaitingRestart []string) {
	share(c.Users, old.Users, func(a, b *User) bool { return reflect.DeepEqual(a, b) })
	share(c.Databases, old.Databases, func(a, b *Database) bool { return reflect.DeepEqual(a, b) })
	share(c.Hosts, old.Hosts, sameHost)
	keys := &awaitingRestart
	keep(keys, "server.listen", &c.Server.Listen, old.Server.Listen)
	keep(keys, "server.socket", &c.Server.Socket, old.Server.Socket)
	keep(keys, "server.loops", &c.Server.Loops, old.Server.Loops)
	keep(keys, "server.log_format", &c.Server.LogFormat, old.Server.LogFormat)
	keep(keys, "admin.listen", &c.Admin.Listen, old.Admin.Listen)
	keep(keys, "admin.http", &c.Admin.HTTP, old.Admin.HTTP)
	keep(keys, "admin.https", &c.Admin.HTTPS, old.Admin.HTTPS)
	for _, key := range awaitingRestart {
		c.Settings[key] = old.Settings[key]
	}
	return awaitingRestart
}

func share[T any](now, old map[string]*T, same func(a, b *T) bool) {
	for name, before := range old {
		if now[name] != nil && same(now[name], before) {
			now[name] = before
		}
	}
}

func keep[T comparable](changed *[]string, key string, value *T, old T) {
	if *value != old {
		*changed, *value = append(*changed, key), old
	}
}

func sameHost(a, b *Host) bool {
	x, y := *a, *b
	if x.Servers, y.Servers = nil, nil; len(a.Servers) == 1 {
		x.Databases, y.Databases = nil, nil // only replication looks at them
	}
	return reflect.DeepEqual(x, y) && slices.EqualFunc(a.Servers, b.Servers, func(a, b Address) bool {
		return a.Addr == b.Addr && a.Weight == b.Weight && sameTLS(a.TLS, b.TLS)
	})
}

func sameTLS(a, b *tls.Config) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.ServerName == b.ServerName && a.RootCAs.Equal(b.RootCAs) && slices.EqualFunc(a.Certificates, b.Certificates, func(a, b tls.Certificate) bool {
		return slices.EqualFunc(a.Certificate, b.Certificate, bytes.Equal)
	})
}

// Sharded reports whether the database is more than a pool to one physical database.
func (d *Database) Sharded() bool { return len(d.Shards) > 1 || len(d.Tables) > 0 }

// Placement describes all that decides where the table's rows are. Shards store
// it, so its words must never change, and it must differ whenever a row's place can.
func (t *Table) Placement() string {
	text := t.rulePlacement()
	if t.Shards != nil {
		text += fmt.Sprint(", shards ", t.Shards)
	}
	if t.Split != nil {
		text += fmt.Sprint(", split ", t.Split)
	}
	return text
}

func (t *Table) rulePlacement() string {
	switch {
	case t.Global:
		return "global"
	case t.Parent != "":
		return fmt.Sprintf("key %s, parent %s.%s", strings.ToLower(t.Key), t.Parent, strings.ToLower(t.ParentColumn))
	}
	words := []string{"key " + strings.ToLower(t.Key) + ",", t.Rule.Type}
	for _, bound := range t.Rule.Bounds {
		if at, ok := bound.(time.Time); ok {
			bound = at.Format("2006-01-02T15:04:05.999999")
		}
		words = append(words, fmt.Sprint(bound))
	}
	if len(t.Rule.Params) > 0 {
		words = append(words, fmt.Sprint(t.Rule.Params)) // maps print in the order of their keys
	}
	return strings.Join(words, " ")
}
