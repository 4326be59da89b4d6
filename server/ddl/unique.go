package ddl

import (
	"bytes"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/server/session"
)

// checkUnique fails as one server would if a new unique key, over columns that
// exist and without the shard key, has duplicates that lie on different shards.
func (a *alteration) checkUnique() error {
	for _, action := range a.ddl.Actions {
		key := action.Key
		if action.Kind == command.ChangeColumn && (action.Column.Unique || action.Column.Primary) {
			key = command.Key{Kind: command.UniqueKey, Columns: []string{action.Name}}
		} else if action.Kind != command.AddKey {
			continue
		}
		if key.Kind != command.UniqueKey && key.Kind != command.PrimaryKey || a.table.Kind == catalog.Global || a.table.Err != nil ||
			slices.ContainsFunc(key.Columns, func(c string) bool { return a.table.IsKey(c) || a.table.Column(c) == nil }) {
			continue
		}
		columns := make([]string, len(key.Columns))
		for i, c := range key.Columns {
			columns[i] = a.Mode.QuoteName(c)
		}
		list, found := strings.Join(columns, ","), &capture{}
		err := a.nested("SELECT "+list+" FROM "+scan.QuoteName(a.db().Name)+"."+scan.QuoteName(a.table.Name)+" WHERE "+strings.Join(columns, " IS NOT NULL AND ")+
			" IS NOT NULL GROUP BY "+list+" HAVING COUNT(*) > 1 LIMIT 1", found)
		switch code := codec.ErrorCode(err); {
		case code == codec.ErNotSupportedYet, code == codec.ErTableAccessDenied:
			continue // such a key is only ever enforced within each shard
		case err != nil:
			return err
		case found.row != nil:
			cells, _ := codec.SplitTextRow(nil, found.row, len(columns)) // only for the message
			name := key.Name
			if name == "" {
				name = key.Columns[0]
			}
			if !a.Mode.MariaDB {
				name = a.table.Name + "." + name
			}
			return codec.Errorf(codec.ErDupEntry, "Duplicate entry '%s' for key '%s'", bytes.Join(cells, []byte("-")), name)
		}
	}
	return nil
}

// capture keeps the outcome of a nested statement.
type capture struct {
	session.Outcome
	row []byte // the last
}

func (c *capture) Row(_ *reactor.Task, payload []byte) error {
	c.row = bytes.Clone(payload)
	return nil
}

// nested runs a query or a write as a whole statement, which commits unless the
// DDL is about a temporary table.
func (s *statement) nested(sql string, out *capture) error {
	sub, err := s.Sub([]byte(sql), s.Binding.Params, out)
	if err == nil {
		err = sub.Execute()
	}
	if err = s.Txn.Finish(s.Task, err); s.ddl.Object == command.TemporaryTable {
		return err
	}
	if err != nil {
		s.Txn.Rollback(s.Task)
		return s.Txn.Finish(s.Task, err)
	}
	return commit(s.Job)
}
