package meta

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/server/session"
)

// showGrants writes the user's part of the configuration as GRANT statements.
// They cannot take a right away, so an entry that is stricter than "*" is a REVOKE.
func showGrants(j *session.Job) error {
	user := j.Login.User
	account := j.Mode.QuoteName(user.Name) + "@`%`"
	rows := [][][]byte{{[]byte("GRANT USAGE ON *.* TO " + account)}}
	add := func(format string, rights config.Rights, object string) {
		if rights != 0 {
			rows = append(rows, [][]byte{fmt.Appendf(nil, format, privileges(rights), object, account)})
		}
	}
	const grant, revoke = "GRANT %s ON %s TO %s", "REVOKE %s ON %s FROM %s"
	for _, database := range slices.Sorted(slices.Values(user.Databases)) {
		add(grant, user.Rights(database, "*"), j.Mode.QuoteName(database)+".*")
	}
	for _, name := range slices.SortedFunc(maps.Keys(user.Tables), func(a, b config.TableName) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
	}) {
		own, others := user.Rights(name.Database, name.Table), user.Rights(name.Database, "*")
		object := j.Mode.QuoteName(name.Database) + "." + j.Mode.QuoteName(name.Table)
		add(grant, own&^others, object)
		add(revoke, others&^own, object)
	}
	return j.Table([]codec.Column{session.TextColumn("Grants for "+user.Name+"@%", 1024)}, rows)
}

func privileges(rights config.Rights) string {
	if rights == config.AllRights {
		return "ALL PRIVILEGES"
	}
	var names []string
	for bit, name := range []string{"SELECT", "INSERT", "UPDATE", "DELETE", "CREATE, DROP, INDEX, ALTER", "EXECUTE"} {
		if rights&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
