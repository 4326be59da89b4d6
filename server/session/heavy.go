package session

import (
	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/splice"
)

// From these sizes on, one pass over a statement would hold up the loop.
const (
	offloadText   = 128 << 10
	offloadTokens = 8 << 10
	// Planning takes far longer for each token.
	offloadPlanning = 500
)

// Planning runs a planner over the statement: off the loop, if that is long.
func (j *Job) Planning(build func() error) error {
	if len(j.Statement.Tokens) < offloadPlanning {
		return build()
	}
	return j.Task.Compute(build)
}

// Heavy reports whether work that grows with the statement is to be done OffLoop.
func (j *Job) Heavy() bool {
	return len(j.Statement.Text) >= offloadText || len(j.Statement.Tokens) >= offloadTokens
}

// OffLoop runs work off the loop. It may touch only what is the job's own, and must not wait.
func (j *Job) OffLoop(work func()) {
	if err := j.Task.Compute(func() error { work(); return nil }); err != nil {
		panic(err) // as the work has
	}
}

// Write adds a template, filled for a shard, to j.SQL and j.Binding.Used.
func (j *Job) Write(t *splice.Template, shard int) {
	if j.Heavy() {
		j.OffLoop(func() { j.SQL = t.Continue(j.SQL, &j.Binding, shard) })
	} else {
		j.SQL = t.Continue(j.SQL, &j.Binding, shard)
	}
}

// Divide gives each shard only its own keys of IN lists, until Binding.Undivide.
func (j *Job) Divide() {
	if j.Heavy() {
		j.OffLoop(func() { j.Plan.Divide(&j.Binding) })
	} else {
		j.Plan.Divide(&j.Binding)
	}
}

// sizeOf returns about how many bytes a step sends.
func (j *Job) sizeOf(step *Step) (size int) {
	if !step.Prepared {
		return len(step.SQL)
	}
	for _, i := range step.Used {
		size += len(j.Binding.Params[i].Value)
	}
	return size
}

// frame makes a large step's packet, off the loop.
func (j *Job) frame(st *backend.Statement, prepared bool, sql []byte, params []codec.Param) (packet *backend.Packet) {
	j.OffLoop(func() {
		if prepared {
			packet = st.Packet(params)
		} else {
			packet = backend.QueryPacket(sql)
		}
	})
	return packet
}
