package meta

import (
	"strconv"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router/bind"
	"github.com/caracal-proxy/caracal/server/session"
)

// briefInfo is how many characters of a statement SHOW PROCESSLIST gives without FULL.
const briefInfo = 100

// Process is a client's connection.
type Process struct {
	ID       uint32
	Host     string // with the port
	Database string // empty for none
	Command  string // such as Sleep or Query
	Time     time.Duration
	State    string
	Info     string // the running statement, or empty
}

// cell returns a column of PROCESSLIST, or nil for NULL.
func (p *Process) cell(j *session.Job, column string) []byte {
	orNull := func(s string) []byte {
		if s == "" {
			return nil
		}
		return []byte(s)
	}
	switch column {
	case "ID":
		return strconv.AppendUint(nil, uint64(p.ID), 10)
	case "USER":
		return []byte(j.Login.User.Name)
	case "HOST":
		return []byte(p.Host)
	case "DB":
		return orNull(p.Database)
	case "COMMAND":
		return []byte(p.Command)
	case "TIME":
		return strconv.AppendInt(nil, int64(p.Time/time.Second), 10)
	case "TIME_MS":
		return strconv.AppendInt(nil, p.Time.Milliseconds(), 10)
	case "STATE":
		return append([]byte{}, p.State...)
	case "INFO", "INFO_BINARY":
		return orNull(p.Info)
	}
	return nil
}

// ShowProcesses answers SHOW PROCESSLIST and COM_PROCESS_INFO.
func (s *Service) ShowProcesses(j *session.Job, full bool) error {
	seconds := session.NumberColumn("Time", codec.TypeLong)
	seconds.Flags &^= codec.FlagUnsigned
	columns := []codec.Column{
		session.NumberColumn("Id", codec.TypeLongLong), session.TextColumn("User", 32), session.TextColumn("Host", 261), session.TextColumn("db", 64),
		session.TextColumn("Command", 16), seconds, session.TextColumn("State", 64), session.TextColumn("Info", briefInfo),
	}
	if full {
		columns[len(columns)-1] = session.TextColumn("Info", 1<<16)
	}
	var rows [][][]byte
	for _, p := range s.proxy.Processes(j) {
		if letters := []rune(p.Info); !full && len(letters) > briefInfo {
			p.Info = string(letters[:briefInfo])
		}
		row := make([][]byte, len(columns))
		for i, column := range columns {
			row[i] = p.cell(j, strings.ToUpper(string(column.Name)))
		}
		rows = append(rows, row)
	}
	return j.Table(columns, rows)
}

// processRows returns the user's connections as further parts of a union.
func (q *query) processRows(columns []string) string {
	if !q.live {
		return ""
	}
	var sql strings.Builder
	for _, p := range q.service.proxy.Processes(q.Job) {
		values := make([]string, len(columns))
		for i, column := range columns {
			switch cell := p.cell(q.Job, column); {
			case column == "ID" && !q.Mode.MariaDB:
				values[i] = string(bind.AppendUnsigned(nil, uint64(p.ID)))
			case column == "ID", column == "TIME", column == "TIME_MS":
				values[i] = string(cell)
			default:
				values[i] = literalOrNull(cell)
			}
		}
		sql.WriteString(" UNION ALL SELECT " + strings.Join(values, ","))
	}
	return sql.String()
}
