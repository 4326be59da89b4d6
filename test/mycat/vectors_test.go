package mycat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/mycat"
	"github.com/caracal-proxy/caracal/internal/partition"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/test/harness"
)

// setup is a function with the answers that Mycat's own class gave.
type setup struct {
	Version    string            `json:"mycat_version"`
	Properties map[string]string `json:"properties"`
	MapFile    string            `json:"map_file"`
	Shards     int               `json:"shards"`
	TimeZone   string            `json:"time_zone"`
	Now        time.Time         `json:"now"`
	Keys       [][2]any          `json:"keys"`
	Ranges     [][]any           `json:"ranges"`
	Lossy      [][]any           `json:"lossy_ranges"`
}

// vectors returns the setups of each of Mycat's classes.
func vectors(t *testing.T) map[string][]setup {
	all := map[string][]setup{}
	files, _ := filepath.Glob("testdata/vectors/*.json")
	for _, file := range files {
		var class struct {
			Function string
			Setups   []setup
		}
		text, err := os.ReadFile(file)
		harness.Must(t, err)
		harness.Must(t, json.Unmarshal(text, &class))
		all[class.Function] = class.Setups
	}
	if len(all) != 19 {
		t.Fatalf("there are vectors for %d classes", len(all))
	}
	return all
}

func TestVectors(t *testing.T) {
	for class, setups := range vectors(t) {
		for i, s := range setups {
			t.Run(fmt.Sprint(class, i), func(t *testing.T) {
				rule := s.rule(t, class)
				s.checkKeys(t, rule)
				s.checkRanges(t, rule)
			})
		}
	}
}

// install writes the setup's map file, and returns a tableRule and a function that are named as the class.
func (s *setup) install(t *testing.T, dir, class string) string {
	rules := fmt.Sprintf(`<tableRule name=%q><rule><columns>k</columns><algorithm>%[1]s</algorithm></rule></tableRule>
		<function name=%[1]q class="io.mycat.route.function.%[1]s">`, class)
	for name, value := range s.Properties {
		rules += fmt.Sprintf(`<property name=%q>%s</property>`, name, value)
	}
	if s.MapFile != "" {
		write(t, dir, cmp.Or(s.Properties["mapFile"], s.Properties["weightMapFile"], "ruledata/"+class+"_shop_T.properties"), s.MapFile)
	}
	return rules + `</function>`
}

func write(t *testing.T, dir, name, text string) {
	path := filepath.Join(dir, name)
	harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
}

// rule imports an installation with one table under the setup's function.
func (s *setup) rule(t *testing.T, class string) config.Rule {
	dir := t.TempDir()
	write(t, dir, "rule.xml", `<mycat:rule>`+s.install(t, dir, class)+`</mycat:rule>`)
	write(t, dir, "server.xml", `<mycat:server><user name="app"><property name="schemas">shop</property></user></mycat:server>`)
	write(t, dir, "schema.xml", fmt.Sprintf(`<mycat:schema>
		<schema name="shop"><table name="t" rule=%q dataNode="dn" subTables="t$1-%d"/></schema><dataNode name="dn" dataHost="a" database="d"/>
		<dataHost name="a"><writeHost url="127.0.0.1:3306" user="app"/></dataHost></mycat:schema>`, class, s.Shards))
	result, err := mycat.Import(dir, mycat.Options{Version: s.Version, TimeZone: s.TimeZone})
	harness.Must(t, err)
	cfg, err := config.Parse("imported.toml", []byte(result.TOML))
	harness.Must(t, err)
	return cfg.Databases["shop"].Tables["t"].Rule
}

func (s *setup) checkKeys(t *testing.T, rule config.Rule) {
	f, fault := partition.New(partition.Spec{Type: rule.Type, Params: rule.Params}, s.Shards, func() time.Time { return s.Now })
	if fault != nil {
		t.Fatal(fault)
	}
	for _, c := range s.Keys {
		key, want := []byte(c[0].(string)), partition.None
		switch answer := c[1].(type) {
		case float64:
			want = int(answer)
		case string:
			want = partition.Unreadable
		}
		got := 0
		if n := testing.AllocsPerRun(1, func() { got = f.Shard(partition.KeyOf(key)) }); got != want || n > 0 && len(key) < 120 {
			t.Errorf("%q: got %d with %v allocations, want %d", key, got, n, want)
		}
	}
}

// checkRanges sweeps each range. Its shards must cover every key in it, and be no more than Mycat's where those are right.
func (s *setup) checkRanges(t *testing.T, rule config.Rule) {
	for _, c := range slices.Concat(s.Ranges, s.Lossy) {
		column, keys := sweep(c[0].(string), c[1].(string), s.TimeZone != "")
		p, err := placement.New(placement.Rule{Type: rule.Type, Params: rule.Params}, column, s.Shards)
		if err != nil {
			t.Fatal(err)
		}
		value := func(text any) placement.Value { return placement.String([]byte(text.(string)), placement.UTF8MB4) }
		got := p.Range(placement.Closed(value(c[0])), placement.Closed(value(c[1])))
		for _, key := range keys {
			if shard, ok := p.Stored(value(key)); ok && !got.Has(shard) {
				t.Fatalf("%v to %v reads %v, but %s is on %d", c[0], c[1], got, key, shard)
			}
		}
		mycats := len(c[2].([]any))
		switch {
		case len(c) > 3 && !got.Has(int(c[3].([]any)[1].(float64))):
			t.Errorf("%v to %v reads %v, and loses %v", c[0], c[1], got, c[3])
		// An integer key can have hours that no day has, and a row of hot_days can be anywhere.
		case len(c) == 3 && mycats > 0 && got.Count() > mycats && rule.Type != "day_hour" && rule.Type != "hot_days" && !strings.HasPrefix(c[0].(string), "-"):
			t.Errorf("%v to %v reads %v, where %v will do", c[0], c[1], got, c[2])
		}
	}
}

// sweep returns a column for a range, and keys from all over it.
func sweep(lo, hi string, dates bool) (placement.Column, []string) {
	const steps = 2000
	var keys []string
	for _, layout := range []string{time.DateTime, time.DateOnly, "20060102"} {
		from, err := time.Parse(layout, lo)
		if to, _ := time.Parse(layout, hi); dates && err == nil {
			for i := time.Duration(0); i <= steps && !to.Before(from); i++ {
				keys = append(keys, from.Add(to.Sub(from)/steps*i).Format(layout))
			}
			return placement.Column{DataType: "datetime"}, keys
		}
	}
	var from, to int64
	if _, err := fmt.Sscanf(lo+" "+hi, "%d %d", &from, &to); err != nil {
		return placement.Column{DataType: "varbinary", Length: 99}, []string{lo, hi}
	}
	for i := range int64(steps + 1) {
		keys = append(keys, fmt.Sprint(from+(to-from)*i/steps))
	}
	return placement.Column{DataType: "bigint"}, keys
}
