package meta

import (
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/server/session"
)

// Columns returns those that a server announces when it prepares j's command.
// It finds them by running the command without its condition, which changes
// nothing. An error is left for the execution to report.
func Columns(j *session.Job) []codec.Column {
	end := len(j.Statement.Tokens)
	switch c := j.Plan.Command.(type) {
	case *command.Show:
		if c.Kind == command.ShowWarnings || c.Kind == command.ShowErrors || c.Kind == command.ShowProcesslist {
			return nil
		}
		if !c.Where.Empty() {
			end = c.Filter.From
		}
	case *command.Explain:
		if c.Kind != command.ExplainTable {
			return nil
		}
	default:
		return nil
	}
	var out heading
	sub, err := j.Sub(j.Statement.Range(0, end), nil, &out)
	if err != nil || sub.Execute() != nil {
		return nil
	}
	return out.columns
}

// heading is an Output that keeps only the columns.
type heading struct {
	session.Outcome
	columns []codec.Column
}

func (h *heading) Column(definition []byte, _ bool, _ codec.Status) {
	column, _ := codec.ParseColumn(definition) // a server's own, or ours
	h.columns = append(h.columns, column.Clone())
}
