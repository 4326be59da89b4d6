package write

import (
	"slices"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/server/session"
)

// reply is a shard's answer to its part of a statement.
type reply struct {
	shard int
	*backend.Result
	warnings session.Diagnostics
	// err is an error that the rows caused, and that leaves the transaction open.
	err error
}

// fanOut runs a step on each of the shards, and returns the replies in their
// order. Hosts work in parallel, each on one step at a time. An error that rows
// caused goes into its reply; any other ends the work.
func fanOut(j *session.Job, all []int, step func(shard int) (session.Step, error)) ([]reply, error) {
	replies := make([]reply, len(all))
	type flight struct {
		reply *reply
		conn  *backend.Conn
	}
	var flights []flight
	hosts, sent := make([]string, 0, 4), make([]bool, len(all))
	for left := len(all); left > 0; left -= len(flights) {
		flights, hosts = flights[:0], hosts[:0]
		for i, shard := range all {
			host := j.Shards()[shard].Host
			if sent[i] || slices.Contains(hosts, host) {
				continue
			}
			s, err := step(shard)
			if err == nil {
				err = j.Send(&s)
			}
			if err != nil {
				return nil, err
			}
			s.Conn.Flush()
			replies[i].shard, sent[i] = shard, true
			flights, hosts = append(flights, flight{&replies[i], s.Conn}), append(hosts, host)
		}
		for _, f := range flights {
			if err := f.reply.read(j, f.conn); err != nil {
				return nil, err
			}
		}
	}
	return replies, nil
}

func (r *reply) read(j *session.Job, conn *backend.Conn) (err error) {
	own := j.Warnings
	j.Warnings = &r.warnings
	r.Result, err = j.Read(conn)
	if j.Warnings = own; err != nil && conn.Err() == nil && causedByRows(err) {
		r.err, err = err, nil
	}
	return err
}

// causedByRows reports whether an error is about a value or a constraint.
func causedByRows(err error) bool {
	e := session.AsError(err)
	switch e.State[:min(2, len(e.State))] {
	case "01", "22", "23", "45":
		return true
	}
	return e.Code == codec.ErTruncatedWrongValueForField || e.Code == codec.ErNoDefaultForField || e.Code == erCheckViolated
}

// firstError returns the error of the first reply that has one.
func firstError(replies []reply) error {
	for _, r := range replies {
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

// everywhere is fanOut for steps of which none may fail.
func everywhere(j *session.Job, all []int, step func(shard int) (session.Step, error)) ([]reply, error) {
	replies, err := fanOut(j, all, step)
	if err != nil {
		return nil, err
	}
	return replies, firstError(replies)
}

// onCopies runs a step on every copy of a global table, and returns the first
// one's reply. That copy is done before the others begin: its locks put
// concurrent writers in one order.
func onCopies(j *session.Job, step func(shard int) (session.Step, error)) (reply, error) {
	all := allShards(j)
	first, err := fanOut(j, all[:1], step)
	if err != nil {
		return reply{}, err
	}
	if first[0].err == nil {
		_, err = everywhere(j, all[1:], step)
	}
	return first[0], err
}

func allShards(j *session.Job) []int {
	all := make([]int, len(j.Shards()))
	for i := range all {
		all[i] = i
	}
	return all
}
