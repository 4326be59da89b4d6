package meta

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/bind"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/server/session"
)

// filterOf returns the LIKE or WHERE clause as a server may get it: checked like
// a query, and with the session's values and the parameters written in.
func filterOf(j *session.Job, c *command.Show) (string, error) {
	switch {
	case c.Like != 0:
		return " LIKE " + string(j.Statement.Bytes(c.Like)), nil
	case c.Where.Empty():
		return "", nil
	}
	const prefix = "SELECT 1 FROM DUAL"
	sub, err := inspectExpression(j, "SHOW "+string(c.Kind), fmt.Appendf(nil, "%s WHERE (%s)", prefix, c.Where.Text(&j.Statement)))
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(string(sub.Plan.AppendSQL(nil, &sub.Binding, 0)), prefix), nil
}

// inspectExpression plans a SELECT around an expression of a statement that is
// no query. It refuses one that could do more than compute a value.
func inspectExpression(j *session.Job, statement string, sql []byte) (*session.Job, error) {
	sub, err := j.Inspect(sql)
	if err != nil {
		return nil, err
	}
	switch p := sub.Plan; {
	case p.Analysis == nil:
		return nil, codec.Errorf(codec.ErParse, "You have an error in your SQL syntax; the expression of this %s cannot be read", statement)
	case p.StoredFunctions || p.NamedLocks || p.SetsLastInsertID || p.AssignsVariables != nil || len(p.Analysis.Sources) > 0:
		return nil, codec.Refuse("an expression in %s may not read a table, call a stored function, take a lock or set a variable; compute it in a SELECT first", statement)
	}
	return sub, nil
}

// ConnectionID returns the value of KILL's expression. A plain number needs no
// server, so that a KILL gets through when every backend connection is busy.
func ConnectionID(j *session.Job, c *command.Kill) (uint64, error) {
	st := &j.Statement
	text := string(c.ID.Text(st))
	if len(j.Binding.Params) == 1 && text == "?" {
		text = string(bind.AppendParam(nil, j.Binding.Params[0], j.Mode))
	}
	if id, err := strconv.ParseUint(text, 10, 64); err == nil {
		return id, nil
	}
	sub, err := inspectExpression(j, "KILL", fmt.Appendf(nil, "SELECT CAST(CAST(%s AS UNSIGNED) AS BINARY) LIMIT 1", c.ID.Text(st)))
	if err != nil {
		return 0, err
	}
	step := sub.Step(0)
	result, err := sub.Exec(&step)
	if err != nil {
		return 0, err
	}
	return codec.Uint(result.Rows[0][0]), nil // NULL is 0, which no connection has
}
