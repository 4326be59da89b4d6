package partition

import (
	"fmt"
	"slices"
	"time"
)

const maxShards = 1024

// Fault is what is wrong with one key of a Spec.
type Fault struct{ Key, Text string }

func (f *Fault) Error() string { return f.Key + ": " + f.Text }

// params reads the keys of a Spec. After a fault its readers return values that
// are safe to go on with.
type params struct {
	values map[string]any
	shards int
	now    func() time.Time
	fault  *Fault
}

func (p *params) fail(key, format string, args ...any) {
	if p.fault == nil {
		p.fault = &Fault{key, fmt.Sprintf(format, args...)}
	}
}

func (p *params) has(key string) bool { return p.values[key] != nil }

// required returns a key's value, which must be there and be a T.
func required[T any](p *params, key, want string) T {
	value, ok := p.values[key].(T)
	if !p.has(key) {
		p.fail(key, "is missing; give %s", want)
	} else if !ok {
		p.fail(key, "must be %s", want)
	}
	return value
}

func (p *params) int(key string, least, most int64) int64 {
	return p.within(key, required[int64](p, key, "a whole number"), least, most)
}

func (p *params) intOr(key string, fallback, least, most int64) int64 {
	if !p.has(key) {
		return fallback
	}
	return p.int(key, least, most)
}

func (p *params) within(key string, value any, least, most int64) int64 {
	n, ok := value.(int64)
	if !ok || n < least || n > most {
		p.fail(key, "%#v is out of range; use a whole number from %d to %d", value, least, most)
		return least
	}
	return n
}

func (p *params) ints(key string, least, most int64) []int64 {
	var all []int64
	for _, item := range required[[]any](p, key, "a list of whole numbers") {
		all = append(all, p.within(key, item, least, most))
	}
	return all
}

// choice reads one of some words. The first is the default.
func (p *params) choice(key string, choices ...string) string {
	if !p.has(key) {
		return choices[0]
	}
	word, _ := p.values[key].(string)
	if !slices.Contains(choices, word) {
		p.fail(key, "must be one of %q", choices)
	}
	return word
}

// count reads how many of the shards a function uses.
func (p *params) count() int64 {
	n := p.int("count", 1, maxShards)
	p.needs("count", int(n))
	return n
}

func (p *params) needs(key string, shards int) {
	if shards > p.shards {
		p.fail(key, "it takes %d shards, but the table has %d; correct the rule or the shards", shards, p.shards)
	}
}

// fallback reads the shard of the keys that a table does not list.
func (p *params) fallback() int { return int(p.intOr("default", None, 0, maxShards-1)) }
