package meta

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/router/command"
	"github.com/caracal-proxy/caracal/server/session"
)

func showVariables(j *session.Job, c *command.Show) error {
	sql := "SHOW SESSION VARIABLES"
	if c.Global {
		sql = "SHOW GLOBAL VARIABLES"
	}
	return overlay(j, c, sql, j.OwnVariables(c.Global))
}

// showStatus gives global counters in either scope. Those of a backend
// connection would tell of the other clients that have used it.
func (s *Service) showStatus(j *session.Job, c *command.Show) error {
	return overlay(j, c, "SHOW GLOBAL STATUS", s.proxy.Status(j))
}

// overlay answers with a server's names and values, and the proxy's own in the
// place of some. The server applies the filter to both.
func overlay(j *session.Job, c *command.Show, sql string, own map[string]string) error {
	filter, err := filterOf(j, c)
	if err != nil {
		return err
	}
	step := session.Step{Shard: j.AnyShard(), SQL: []byte(sql + filter), Detached: true}
	result, err := j.Exec(&step)
	if err != nil {
		return err
	}
	result.Rows = slices.DeleteFunc(result.Rows, func(row [][]byte) bool {
		_, replaced := own[string(row[0])]
		return replaced
	})

	var rows []string
	for _, name := range slices.Sorted(maps.Keys(own)) {
		// CONVERT gives a constant the standing of a column among collations.
		rows = append(rows, fmt.Sprintf("SELECT CONVERT(%s USING utf8mb4) AS Variable_name,CONVERT(%s USING utf8mb4) AS `Value`", literal(name), literal(own[name])))
	}
	if c.Like != 0 {
		filter = " WHERE Variable_name" + filter
	}
	step = session.Step{Shard: step.Shard, Detached: true, SQL: []byte("SELECT * FROM (" + strings.Join(rows, " UNION ALL ") + ") AS own" + filter + noLimit)}
	ours, err := j.Exec(&step)
	if err != nil {
		return err
	}
	for _, row := range ours.Rows {
		at := slices.IndexFunc(result.Rows, func(other [][]byte) bool { return bytes.Compare(bytes.ToLower(other[0]), bytes.ToLower(row[0])) > 0 })
		if at < 0 {
			at = len(result.Rows)
		}
		result.Rows = slices.Insert(result.Rows, at, row)
	}
	if limit, limited := j.SelectLimit(); limited {
		result.Rows = result.Rows[:min(uint64(len(result.Rows)), limit)]
	}
	return give(j, step.Shard.Host, result)
}
