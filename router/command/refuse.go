package command

import (
	"strings"

	"github.com/caracal-proxy/caracal/codec"
)

// A refusal is why a kind of statement is not forwarded, and what to do instead.
type refusal string

const (
	aboutAccounts  refusal = "clients share one account on the servers; manage users in Caracal's configuration"
	aboutServer    refusal = "it concerns a whole server, not one database; run it on each server directly"
	aboutFiles     refusal = "it uses files on a server; run it on that server directly"
	aboutXA        refusal = "Caracal runs its own XA transactions; use BEGIN and COMMIT, which are atomic across shards"
	aboutGlobals   refusal = "it would change a server for all its clients; use SET SESSION, or run it on each server directly"
	aboutHandler   refusal = "a handler reads one server's table; use SELECT"
	aboutPrograms  refusal = "it runs only inside a stored program; put it in a procedure and CALL that"
	aboutSequences refusal = "a sequence lives on one server; use an AUTO_INCREMENT column"
)

// refuse answers 1235, naming the statement by its first tokens, up to the current one.
func (p *parser) refuse(why refusal) {
	const shown = 3
	var words []string
	for c := (parser{st: p.st}); c.i <= p.i && c.keyword() != "" && len(words) < shown; c.i++ {
		words = append(words, strings.ToUpper(c.keyword()))
	}
	p.refuseAs(strings.Join(words, " "), why)
}

func (p *parser) refuseAs(what string, why refusal) {
	p.stop(codec.Refuse("%s is not supported: %s", what, why))
}

// reject refuses a statement that has a reason, and calls any other malformed.
func (p *parser) reject(why refusal) {
	if why == "" {
		p.fail()
	} else {
		p.refuse(why)
	}
}

// verbRefusal is for the first word of a statement.
func verbRefusal(word string) refusal {
	switch word {
	case "xa":
		return aboutXA
	case "grant", "revoke":
		return aboutAccounts
	case "flush", "reset", "change", "stop", "purge", "binlog", "install", "uninstall",
		"shutdown", "restart", "clone", "cache", "backup", "help":
		return aboutServer
	case "import":
		return aboutFiles
	case "handler":
		return aboutHandler
	case "signal", "resignal", "if", "case", "loop", "while", "repeat", "for", "declare":
		return aboutPrograms
	case "get":
		return "the diagnostics area is not kept between statements; use SHOW WARNINGS"
	}
	return ""
}

// objectRefusal is for the word after CREATE, ALTER, DROP or RENAME.
func objectRefusal(word string) refusal {
	switch word {
	case "user", "role":
		return aboutAccounts
	case "server", "instance", "resource", "spatial", "library", "package":
		return aboutServer
	case "tablespace", "undo", "logfile", "aggregate":
		return aboutFiles
	case "sequence":
		return aboutSequences
	}
	return ""
}

// showRefusal is for the word after SHOW.
func showRefusal(word string) refusal {
	switch word {
	case "engine", "binary", "binlog", "master", "replica", "replicas", "slave", "relaylog", "all",
		"open", "profile", "profiles", "explain", "analyze", "authors", "contributors", "locales",
		"parse_tree", "query_response_time", "wsrep_status", "wsrep_membership",
		"client_statistics", "index_statistics", "table_statistics", "user_statistics", "user_variables":
		return aboutServer
	}
	return ""
}
