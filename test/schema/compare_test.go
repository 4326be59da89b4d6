package schema_test

import (
	_ "embed"
	"testing"

	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/harness"
)

//go:embed testdata/ddl.sql
var cases string

func TestSameAsOneServer(t *testing.T) {
	_, pair := harness.NewCorpus(t, harness.Options{TwoHosts: true, Tables: `
		scratch_s = { key = "id", rule = "mod" }
		scratch_s2 = { key = "id", rule = "mod" }
		scratch_g = { global = true }`})
	all := conformance.MustParse(t, "ddl", cases)
	ddl := map[string]bool{
		"create_use_drop_table": true, "create_existing_table": true, "create_table_as_select": true, "add_column_before_key": true,
		"change_collation_changes_order": true, "create_and_drop_index": true, "failed_alter_changes_no_shard": true, "truncate_table": true,
	}
	for _, c := range conformance.Cases(t, "metadata") {
		if ddl[c.Name] {
			all = append(all, c)
		}
	}
	pair.Test(t, all)
}
