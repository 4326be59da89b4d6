package verify

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/carry"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/router/scan"
)

// Locate prints the shard of each of a table's keys, or "-" if there is none.
// It asks a server only if the rule needs the key's type, or a parent row.
func Locate(ctx context.Context, cfg *config.Config, name string, keys []string, out io.Writer) error {
	logical, table, _ := strings.Cut(name, ".")
	db := cfg.Databases[logical]
	switch {
	case table == "":
		return fmt.Errorf("%q names no table; write DATABASE.TABLE", name)
	case db == nil:
		return fmt.Errorf("the configuration has no database %q", logical)
	}
	h := newHosts(cfg)
	defer h.close()
	t, err := h.keyed(ctx, db, table)
	if err != nil {
		return err
	}
	for _, key := range keys {
		shard, err := h.locate(ctx, t, key)
		if err == nil {
			_, err = fmt.Fprintln(out, database(t, shard))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keyed returns a table with as much as it takes to place its keys.
func (h *hosts) keyed(ctx context.Context, cfg *config.Database, name string) (*catalog.Table, error) {
	db := catalog.Build(cfg, nil)
	t := db.Table(name)
	if t == nil {
		for _, listed := range db.Tables() {
			if strings.EqualFold(listed.Name, name) {
				return nil, fmt.Errorf("the configuration spells that table %s.%s; write it so", cfg.Name, listed.Name)
			}
		}
		return &catalog.Table{Name: name, Database: db}, nil
	}
	if t.KeyName == "" || t.AssumeKey() {
		return t, nil
	}
	db, err := h.catalog(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("a server must say where the keys of %s.%s go: %w", cfg.Name, name, err)
	}
	switch t = db.Table(name); {
	case t.Err != nil:
		return nil, t.Err
	case !t.Exists, t.Placer == nil && t.ParentColumn == nil:
		return nil, fmt.Errorf("where the keys of %s.%s go depends on a table that does not exist; create it first", cfg.Name, name)
	}
	return t, nil
}

func (h *hosts) locate(ctx context.Context, t *catalog.Table, key string) (int, error) {
	switch _, notNumber := decimal.NewFromString(key); {
	case t.Key == nil:
		return t.Shards()[0].Index, nil
	case notNumber != nil && carry.Of(t.Key) == carry.Number: // a server would take a word for 0
		return nowhere, nil
	case t.Placer == nil:
		return h.holder(ctx, t.Parent, fmt.Sprintf("%s = _utf8mb4 X'%x'", scan.QuoteName(t.ParentColumn.Name), key))
	}
	v := placement.String([]byte(key), placement.UTF8MB4)
	stored, valid := t.Placer.Stored(v)
	if !valid {
		return nowhere, nil
	}
	if rounded, sure := t.Placer.Write(v); sure {
		return rounded, nil
	}
	return stored, nil
}
