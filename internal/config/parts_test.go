package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestParts(t *testing.T) {
	shop := parse(t, "#table", `
		t = { key = "id", rule = "mod", shards = ["a/s2", "a/s0"], split = ["x", "y"] }
		child = { key = "t", parent = "t.id" }
		ranged = { key = "id", rule = "r", shards = ["a/s1"], split = 3 }
		far = { shards = ["a/s1"] }
		near = { shards = ["a/s0"] }`).Databases["shop"]
	for name, want := range map[string]string{
		"orders": "[{0 orders} {1 orders} {2 orders}]",
		"t":      "[{2 x} {2 y} {0 x} {0 y}]",
		"child":  "[{2 child_0} {2 child_1} {0 child_0} {0 child_1}]",
		"ranged": "[{1 ranged_0} {1 ranged_1} {1 ranged_2}]",
		"far":    "[{1 far}]",
	} {
		equal(t, fmt.Sprint(shop.Parts(shop.Tables[name])), want)
	}
	equal(t, shop.Tables["far"].Global && shop.Tables["near"] == nil, true)
}

func TestWrongParts(t *testing.T) {
	for table, want := range map[string]string{
		`{ key = "id", shards = ["a/s3"] }`:                      "not one of the database's shards",
		`{ key = "id", shards = ["a/s1", "a/s1"] }`:              "twice",
		`{ key = "id", shards = [] }`:                            "at least one",
		`{ shards = ["a/s1", "a/s2"] }`:                          "name the shard key",
		`{ key = "id", split = 0 }`:                              "out of range",
		`{ key = "id", split = 400 }`:                            "the limit is 1024",
		`{ key = "id", split = "x" }`:                            "or a number",
		`{ key = "id", split = ["x", "X"] }`:                     "is taken",
		`{ key = "id", split = ["orders"] }`:                     "is taken",
		`{ key = "id", split = ["_caracal_x"] }`:                 "reserved",
		`{ key = "id", rule = "r", split = 2 }`:                  "need 5",
		`{ global = true, split = 2 }`:                           "remove global or split",
		`{ key = "o", parent = "orders.id", split = 2 }`:         "give as many",
		`{ key = "o", parent = "orders.id", shards = ["a/s1"] }`: "lives with its parent",
	} {
		if _, err := Parse("c.toml", edited("#table", "t = "+table)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", table, err, want)
		}
	}
}
