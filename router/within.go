package router

import (
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/placement"
	"github.com/caracal-proxy/caracal/router/resolve"
)

// Within narrows a route to the shards that a hint names, as if the others had
// no rows. A write that would then leave a row on the wrong shard, or the copies
// of a global table unequal, fails.
func (p *Plan) Within(route Route, b *Binding, shards placement.Set) Route {
	fail := func(cause string) Route {
		return Route{Way: Fail, Err: codec.Refuse("the hint cannot be followed, since %s; remove it", cause)}
	}
	switch {
	case route.Way == Fail || route.Way == Expand:
		return route
	case p.Analysis == nil:
		return fail("the statement is not understood")
	case route.Way == Relay && shards.Covers(route.Shards), route.Way != Relay && p.inside(b, shards):
		route.Anywhere = false
		return route
	case route.Way == Scatter && !route.Shards.Intersect(shards).Empty():
		route.Shards = route.Shards.Intersect(shards)
		return route
	case p.Writes:
		return fail("the statement needs or changes rows of other data nodes")
	}
	for shard := range shards.Shards() {
		if p.Database.Shards[shard].Base != p.Database.Shards[shards.First()].Base {
			return fail("the statement combines rows from several, but not all, of the data nodes")
		}
	}
	if shard := shards.First(); p.readsAlone(shard) {
		return Route{Way: Relay, Shards: placement.Of(shard)}
	}
	return fail("that data node lacks something that the statement uses")
}

// inside reports whether the shards hold all rows that the statement changes, or
// reads from a sharded table. New rows go where their rule puts them.
func (p *Plan) inside(b *Binding, shards placement.Set) bool {
	for _, s := range p.Analysis.Sources {
		var needed placement.Set
		switch {
		case s.Kind == resolve.Sharded && p.Analysis.Tree.Rows != nil && s.Block == p.Analysis.Root:
		case s.Kind == resolve.Global && s.Written:
			needed = s.Table.Parts()
		case s.Kind == resolve.Sharded, s.Kind == resolve.Metadata, s.Written:
			needed = p.ShardsOf(s, b)
		}
		if !shards.Covers(needed) || !needed.Empty() && s.Database != nil && s.Database != p.Database {
			return false
		}
	}
	return true
}

// readsAlone reports whether a read, as it is, means something on one shard.
func (p *Plan) readsAlone(shard int) bool {
	for _, s := range p.Analysis.Sources {
		if s.Database != nil && s.Database != p.Database || s.Kind == resolve.Sharded && !s.Table.Parts().Has(shard) {
			return false
		}
	}
	return p.Metadata == nil && !p.Temporary && !p.NamedLocks && (p.RunsOn(shard) || !p.usesTables)
}
