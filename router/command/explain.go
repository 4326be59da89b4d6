package command

import "github.com/caracal-proxy/caracal/router/scan"

// ExplainKind tells the three statements that start with EXPLAIN or DESCRIBE apart.
type ExplainKind uint8

// The kinds of Explain.
const (
	ExplainShards ExplainKind = iota + 1 // the proxy's plan
	ExplainServer                        // the server's plan
	ExplainTable                         // a table's columns
)

// Explain is EXPLAIN, DESCRIBE, or MariaDB's ANALYZE of a statement.
type Explain struct {
	Kind ExplainKind
	// Statement is the first token of what is explained. It runs to the end, and
	// the tokens before it are the verb and its options.
	Statement int
	Analyze   bool // the statement is really run
	Into      int  // the UserVar that takes the plan

	Table  Name // of ExplainTable
	Column int  // its column name or pattern
}

func (p *parser) explain() Command {
	if p.atShards() {
		c := &Explain{Kind: ExplainShards, Statement: p.i + 1}
		p.i = len(p.st.Tokens)
		return c
	}
	c := &Explain{Kind: ExplainServer}
	modifier := p.atAny("extended", "partitions") && startsRowStatement(p.st, p.i+1)
	switch {
	case modifier:
		p.i++
	case p.atIdentifier() && !p.at("format", "="):
		c.Kind, c.Table = ExplainTable, p.name()
		if !p.done() {
			c.Column = p.token(scan.Word, scan.QuotedName, scan.String, scan.Hex, scan.Bit)
		}
		return c
	default:
		c.Analyze = p.accept("analyze")
	}
	return p.explained(c)
}

// atShards tells EXPLAIN SHARDS from the description of a table called shards,
// which a column name may follow.
func (p *parser) atShards() bool {
	next := parser{st: p.st, i: p.i + 1}
	return p.at("shards") && !next.done() && !next.at(".") &&
		(next.i+1 < len(p.st.Tokens) || next.atAny("begin", "commit", "rollback"))
}

// explained reads the remaining options and the statement.
func (p *parser) explained(c *Explain) Command {
	if p.accept("format", "=") {
		p.nameOrText()
	}
	if p.accept("into") {
		c.Into = p.token(scan.UserVar)
	}
	switch {
	case p.at("for", "connection"):
		p.refuseAs("EXPLAIN FOR CONNECTION", "a client has no fixed connection to a server; EXPLAIN the statement itself")
	case p.at("for", "schema"), p.at("for", "database"):
		p.refuseAs("EXPLAIN FOR DATABASE", "it names a database on the server; USE the database first")
	case !startsRowStatement(p.st, p.i):
		p.fail()
	}
	c.Statement = p.rest().From
	return c
}
