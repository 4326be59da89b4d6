// Package schema keeps the catalog in step with the shards.
package schema

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/router/catalog"
)

// loadTimeout bounds the reading of one database's definitions.
const loadTimeout = 30 * time.Second

// Keeper holds the catalog for all loops. Its methods are safe from any of them.
type Keeper struct {
	hosts     backend.Hosts
	databases map[string]*database

	publishing sync.Mutex
	catalog    atomic.Pointer[catalog.Catalog]
}

type database struct {
	config   *config.Database
	loading  reactor.Mutex
	digest   uint64       // of the definitions; guarded by loading
	loaded   atomic.Int64 // when the load that is published began; 0 before the first
	defaults atomic.Pointer[Defaults]
}

// NewKeeper returns a keeper that has loaded nothing.
func NewKeeper(databases map[string]*config.Database, hosts backend.Hosts) *Keeper {
	k := &Keeper{hosts: hosts, databases: map[string]*database{}}
	for name, db := range databases {
		k.databases[name] = &database{config: db}
	}
	k.catalog.Store(catalog.New())
	return k
}

// Catalog returns the latest catalog. It holds the databases that are loaded.
func (k *Keeper) Catalog() *catalog.Catalog { return k.catalog.Load() }

// Defaults returns the settings of a loaded database's first server.
func (k *Keeper) Defaults(name string) *Defaults { return k.databases[name].defaults.Load() }

// Ensure makes the catalog fit to plan statements on a database.
func (k *Keeper) Ensure(t *reactor.Task, name string) error {
	return k.load(t, k.databases[name], 1)
}

// Refresh makes the catalog show every change to a database that came before the call.
func (k *Keeper) Refresh(t *reactor.Task, name string) error {
	return k.load(t, k.databases[name], reactor.Now())
}

// load reads a database unless it was read since the given time, so that
// callers who wait together share one reading.
func (k *Keeper) load(t *reactor.Task, db *database, since reactor.Instant) error {
	if db.loaded.Load() >= int64(since) {
		return nil
	}
	if err := db.loading.Lock(t, reactor.After(2*loadTimeout)); err != nil {
		return err
	}
	defer db.loading.Unlock(t)
	if db.loaded.Load() >= int64(since) {
		return nil
	}
	began := reactor.Now()
	built, defaults, err := k.read(t, db)
	if err != nil {
		return err
	}
	k.publishing.Lock()
	defer k.publishing.Unlock()
	if built != nil {
		k.catalog.Store(k.catalog.Load().With(built))
	}
	db.defaults.Store(defaults)
	db.loaded.Store(int64(began))
	return nil
}

// read returns no catalog if nothing has changed, so that cached plans stay.
func (k *Keeper) read(t *reactor.Task, db *database) (built *catalog.Database, defaults *Defaults, err error) {
	first := db.config.Shards[0]
	conn, err := k.hosts[first.Host].Primary(t).Reserve().Borrow(t, backend.Need{State: backend.Plain})
	if err != nil {
		return nil, nil, err
	}
	defer conn.Release()
	conn.Deadline = reactor.After(loadTimeout)
	queries := append(catalog.Queries(first.Database), defaultsQuery)
	for _, sql := range queries {
		conn.Query([]byte(sql))
	}
	results := make([]catalog.Result, len(queries))
	for i := range results {
		result, err := conn.Read(t)
		if err != nil {
			return nil, nil, err
		}
		results[i] = result.Rows
	}
	last := len(results) - 1
	err = t.Offload(func() error {
		defaults = newDefaults(results[last])
		if digest := digestOf(results[:last]); digest != db.digest {
			built, db.digest = catalog.Build(db.config, results[:last]), digest
		}
		return nil
	})
	return built, defaults, err
}

func digestOf(results []catalog.Result) uint64 {
	digest := xxhash.New()
	var row []byte
	for _, result := range results {
		for _, cells := range result {
			row = codec.AppendTextRow(row[:0], cells)
			_, _ = digest.Write(row) // never fails
		}
	}
	return digest.Sum64()
}
