package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/scan"
)

// findStrays reports rows under one of the table's names where it has no part,
// such as those that a change of its shards or split left behind.
func (v *verifier) findStrays(ctx context.Context, cfg *config.Database) error {
	db := v.table.Database
	for _, listed := range cfg.Tables {
		if db.Table(listed.Name) != v.table {
			continue
		}
		parts := cfg.Parts(listed)
		for i, shard := range db.Configured() {
			for _, name := range append([]string{listed.Name}, listed.Split...) {
				if slices.Contains(parts, config.Part{Shard: i, Table: name}) {
					continue
				}
				subject := fmt.Sprintf("%s.%s on %s.%s", db.Name, v.table.Name, database(v.table, i), name)
				rows, err := v.all(ctx, shard, "SELECT COUNT(*) FROM "+scan.QuoteName(shard.Database)+"."+scan.QuoteName(name))
				if e, ok := errors.AsType[*mysql.MySQLError](err); ok && (e.Number == codec.ErNoSuchTable || e.Number == codec.ErBadDB) {
					continue
				} else if err != nil {
					return fmt.Errorf("%s: %w", subject, err)
				}
				if count := string(rows[0][0]); count != "0" {
					v.findings++
					if _, err := fmt.Fprintf(v.out, "%s: rows are stranded in a table that is none of its parts: %s\n", subject, count); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}
