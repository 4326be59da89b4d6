package syntax

import (
	"fmt"
	"sync"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser's literal types

	"github.com/caracal-proxy/caracal/router/scan"
)

// Limits of one statement. MaxWords also bounds the parser's memory and the
// depth of its recursion, since a stack overflow cannot be recovered from.
const (
	MaxWords = 1 << 18 // tokens, where a list of plain values counts as one
	MaxDepth = 4000    // nested operators, brackets and queries
	MaxJoins = 256     // tables in a chain; MySQL allows 61

	maxAllJoins = 4096 // the parser's time grows with the square of a chain
)

// Error says that a statement has no tree. It may still be valid SQL.
type Error struct {
	// Limit names what the statement has too many of, if that is the cause.
	Limit string
}

func (e *Error) Error() string {
	if e.Limit != "" {
		return "the statement has too many " + e.Limit
	}
	return "the statement's syntax is not understood"
}

// Parse returns the tree of a SELECT, TABLE, VALUES, INSERT, REPLACE, UPDATE or
// DELETE statement. Its error is an *Error.
func Parse(st *scan.Statement) (tree *Tree, err error) {
	r := &reader{st: st, tree: &Tree{}}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Error:
			tree, err = nil, cause
		default: // the parser panics on some input
			tree, err = nil, fmt.Errorf("%w: %v", &Error{}, cause)
		}
	}()
	r.split()
	r.cure()
	p := parsers.Get().(*parser.Parser)
	r.findExpressions(p, r.canonical())
	r.statement()
	if len(r.words) < keptWords {
		parsers.Put(p) // no sooner: its next run writes to nodes that this one has left on its stack
	}
	if r.at != len(r.words)-1 || r.blocks != r.countBlocks() {
		r.fail()
	}
	r.tree.Words = len(r.words)
	return r.tree, nil
}

// parsers are reused, since a new one allocates more than a short statement's
// whole plan. One that has read keptWords or more has a stack too large to keep.
var parsers = sync.Pool{New: func() any { return parser.New() }}

const keptWords = 1000

// findExpressions runs the parser, and hangs each expression on its first word.
func (r *reader) findExpressions(p *parser.Parser, text string) {
	var mode mysql.SQLMode
	if r.st.Mode.PipesAsConcat {
		mode |= mysql.ModePipesAsConcat
	}
	if r.st.Mode.HighNotPrecedence {
		mode |= mysql.ModeHighNotPrecedence
	}
	if r.st.Mode.IgnoreSpace {
		mode |= mysql.ModeIgnoreSpace
	}
	p.SetSQLMode(mode)
	stmt, err := p.ParseOneStmt(text, "", "")
	if err != nil {
		r.fail()
	}
	starts := make(expressionStarts, len(r.words))
	for i := range r.words {
		starts[r.words[i].offset] = &r.words[i]
	}
	stmt.Accept(starts)
}

// expressionStarts finds words by their offset.
type expressionStarts map[int]*word

// Enter meets an expression before its operands, so the longest wins.
func (s expressionStarts) Enter(n ast.Node) (ast.Node, bool) {
	if e, ok := n.(ast.ExprNode); ok {
		if w := s[e.OriginTextPosition()]; w != nil && w.expr == nil {
			w.expr = e
		}
	}
	return n, false
}

// Leave completes ast.Visitor.
func (expressionStarts) Leave(n ast.Node) (ast.Node, bool) { return n, true }

// countBlocks counts the keywords that can bring in a table. The reader must
// have met them all, or a table could escape routing and the check of rights.
func (r *reader) countBlocks() int {
	n := 0
	for i := range r.words {
		if text := r.words[i].text; text == "SELECT" || text == "TABLE" {
			n++
		}
	}
	return n
}
