package session

// Planned is a row of EXPLAIN SHARDS: one thing that a statement would do.
type Planned struct {
	Way string // such as relay, merge or gather
	// Shard indexes Job.Shards. It is -1 for work in the proxy, and for a shard
	// that is only known once the statement runs.
	Shard int
	SQL   string
	Note  string
}

// Inspect plans a statement that is not to be run, with the user's rights and
// j's parameters. Its SQL has the parameters written in.
func (j *Job) Inspect(sql []byte) (*Job, error) {
	heir := j.tally.heir
	sub, err := j.Sub(sql, j.Binding.Params, nil)
	if j.tally.heir = heir; err != nil {
		return nil, err
	}
	sub.Binary, sub.Binding.Inline = false, true
	return sub, j.Dispatcher.Plan(sub)
}
