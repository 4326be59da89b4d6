package partition_test

import (
	"os"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/caracal-proxy/caracal/internal/partition"
)

// FuzzShard checks that a function with any settings puts any key on a shard
// that exists, and that a range of integers covers the keys in it.
func FuzzShard(f *testing.F) {
	var seeds map[string]map[string]any
	text, err := os.ReadFile("testdata/functions.toml")
	if err == nil {
		err = toml.Unmarshal(text, &seeds)
	}
	if err != nil {
		f.Fatal(err)
	}
	const shards = 40
	now := func() time.Time { return time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC) }
	for _, typ := range partition.Types() {
		if _, fault := partition.New(partition.Spec{Type: typ, Params: seeds[typ]}, shards, now); fault != nil {
			f.Fatal(typ, fault)
		}
		settings, _ := toml.Marshal(seeds[typ]) // they came from TOML
		f.Add(typ, settings, "17")
		f.Add(typ, settings, "2024-02-29")
	}
	f.Fuzz(func(t *testing.T, typ string, settings []byte, key string) {
		spec := partition.Spec{Type: typ}
		if toml.Unmarshal(settings, &spec.Params) != nil {
			return
		}
		function, fault := partition.New(spec, shards, now)
		if fault != nil {
			return
		}
		shard := function.Shard(partition.KeyOf([]byte(key)))
		if shard >= shards || shard < partition.Unreadable {
			t.Fatalf("%q is on shard %d", key, shard)
		}
		if n, ok := partition.ParseInt32(key); ok && shard >= 0 {
			covered := false
			if function.Integers(n-1, n+1, func(first, last int) { covered = covered || first <= shard && shard <= last }) && !covered {
				t.Errorf("the range around %d leaves out shard %d", n, shard)
			}
		}
	})
}
