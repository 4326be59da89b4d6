package session

import "github.com/caracal-proxy/caracal/router/catalog"

// AnyShard returns a shard for work that needs a server but none of its tables.
// That is the first, unless its host is silent: drivers set variables and select
// constants as they connect, and one dead host must not keep them from the others.
func (j *Job) AnyShard() catalog.Shard { return j.AnyOf(j.Shards()) }

// AnyOf is AnyShard among the shards of a given database.
func (j *Job) AnyOf(shards []catalog.Shard) catalog.Shard {
	return shards[j.standIn(shards, 0, func(int) bool { return true })]
}

// StandIn returns a shard, or while its host is silent another that has all that
// the planned statement names. It is for work that needs none of that shard's own rows.
func (j *Job) StandIn(shard int) int { return j.standIn(j.Shards(), shard, j.Plan.Portable) }

func (j *Job) standIn(shards []catalog.Shard, usual int, able func(shard int) bool) int {
	// A connection that the session holds may have state that no other has.
	if host := shards[usual].Host; j.Cluster.Hosts[host].Answers() || j.Txn.Held(host) != nil {
		return usual
	}
	best := usual
	for i := range shards {
		switch host := j.Cluster.Hosts[shards[i].Host]; {
		case !able(i):
		case host.Answers():
			return i
		case host.Heard() > j.Cluster.Hosts[shards[best].Host].Heard():
			best = i
		}
	}
	return best
}
