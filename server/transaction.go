package server

import (
	"errors"

	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/server/session"
	"github.com/caracal-proxy/caracal/server/txn"
)

// errRelease follows the OK of COMMIT RELEASE, which ends the connection.
var errRelease = errors.New("the client asked to be disconnected")

func begin(j *session.Job, c *command.Begin) error {
	if err := j.Txn.Commit(j.Task); err != nil {
		return err
	}
	j.Begin(txn.Options{ReadOnly: c.Access == command.ReadOnly, ReadWrite: c.Access == command.ReadWrite, Snapshot: c.ConsistentSnapshot})
	return done(j, nil)
}

// complete is COMMIT or ROLLBACK.
func complete(j *session.Job, c command.Completion, commit bool) error {
	options := j.Txn.Options()
	j.Upcoming, options.Snapshot = txn.Options{}, false
	if !commit {
		j.Txn.Rollback(j.Task)
	} else if err := j.Txn.Commit(j.Task); err != nil {
		return err
	}
	if c.Chain == command.Yes || c.Chain == command.Unset && j.CompletionType() == "CHAIN" {
		j.Begin(options)
	}
	if err := done(j, nil); c.Release == command.No || c.Release == command.Unset && j.CompletionType() != "RELEASE" {
		return err
	}
	return errRelease
}
