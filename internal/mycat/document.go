package mycat

import (
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"
)

// document is TOML that keeps its order and has comments, which an encoder would not give.
type document struct{ strings.Builder }

// pair is a key and its value.
type pair struct {
	key   string
	value any
}

// pairs is a table. A value may be pairs again.
type pairs []pair

func (p *pairs) add(key string, value any) { *p = append(*p, pair{key, value}) }

// comment writes one line. Text from Mycat's files goes in with %q.
func (d *document) comment(format string, args ...any) { fmt.Fprintf(d, "# "+format+"\n", args...) }

func (d *document) section(path ...string) { fmt.Fprintf(d, "\n[%s]\n", toml.Key(path)) }

func (d *document) set(key string, value any) {
	fmt.Fprintf(d, "%s = %s\n", toml.Key{key}, literal(value))
}

func (d *document) setAll(table pairs) {
	for _, p := range table {
		d.set(p.key, p.value)
	}
}

func literal(value any) string {
	var items []string
	switch v := value.(type) {
	case pairs:
		for _, p := range v {
			items = append(items, toml.Key{p.key}.String()+" = "+literal(p.value))
		}
		return "{ " + strings.Join(items, ", ") + " }"
	case [][3]int64:
		for _, row := range v {
			items = append(items, "  "+literal(row)+",\n")
		}
		return "[\n" + strings.Join(items, "") + "]"
	}
	line, _ := toml.Marshal(map[string]any{"v": value}) // a string, number or boolean, or a list of them
	return strings.TrimSpace(strings.TrimPrefix(string(line), "v = "))
}
