// Package manual_test runs the examples of every Markdown page, and checks what the pages refer to.
//
// A fenced block is run according to its language:
//
//	toml     loaded, and in force for the rest of the page; a fragment goes over the checkout's config.toml
//	sql      given to the mysql client, on the sample shop of `make run`
//	sh       each command must succeed
//	console  each command, after "$ " or "mysql> ", must print what follows it
//
// Comments on the lines before a block change that, and any other block needs one of the first two:
//
//	<!-- covered by: test/packages TestDist -->
//	<!-- not run: the reason -->
//	<!-- given shop_1: SQL that runs first, on that shard or, for "shop", through Caracal -->
//	<!-- on: shop_0 -->
//
// The files in testdata lie in the commands' working directory.
package manual_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"github.com/caracal-proxy/caracal/test/harness"
)

const checkout = "../.."

func TestMain(m *testing.M) { harness.Main(m) }

type page struct {
	path    string // from the checkout
	blocks  []block
	spans   []string // of inline code
	links   []string
	anchors []string
}

type block struct {
	line           int
	language, text string
	marks          []mark
}

// mark is a comment of the form <!-- verb: argument -->.
type mark struct{ verb, argument string }

var (
	markForm    = regexp.MustCompile(`(?s)<!-- ([\w ]+): (.+?) -->`)
	notInAnchor = regexp.MustCompile(`[^\pL\d_ -]`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(checkout, path))
	harness.Must(t, err)
	return string(data)
}

func glob(t *testing.T, patterns ...string) (paths []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(filepath.Join(checkout, pattern))
		harness.Must(t, err)
		for _, path := range found {
			paths = append(paths, strings.TrimPrefix(path, checkout+"/"))
		}
	}
	return paths
}

func pages(t *testing.T) (all []*page) {
	for _, path := range glob(t, "*.md", "*/*.md", "*/*/*.md") {
		all = append(all, parse(path, []byte(read(t, path))))
	}
	return all
}

func parse(path string, source []byte) *page {
	p := &page{path: path}
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := node.(type) {
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, newBlock(n, string(n.Language(source)), source))
		case *ast.CodeBlock:
			p.blocks = append(p.blocks, newBlock(n, "", source))
		case *ast.CodeSpan:
			from, to := n.FirstChild().(*ast.Text).Segment.Start, n.LastChild().(*ast.Text).Segment.Stop
			p.spans = append(p.spans, strings.Join(strings.Fields(string(source[from:to])), " "))
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.Heading:
			title := notInAnchor.ReplaceAllString(strings.ToLower(string(n.Lines().Value(source))), "")
			p.anchors = append(p.anchors, strings.ReplaceAll(title, " ", "-"))
		}
		return ast.WalkContinue, nil
	})
	return p
}

func newBlock(n ast.Node, language string, source []byte) block {
	b := block{language: language, text: string(n.Lines().Value(source))}
	b.line = bytes.Count(source[:n.Lines().At(0).Start], []byte("\n"))
	var comments []byte
	for n = n.PreviousSibling(); n != nil && n.Kind() == ast.KindHTMLBlock; n = n.PreviousSibling() {
		comments = fmt.Appendf(nil, "%s%s", n.Lines().Value(source), comments)
	}
	for _, m := range markForm.FindAllSubmatch(comments, -1) {
		b.marks = append(b.marks, mark{string(m[1]), string(m[2])})
	}
	return b
}

// commands returns a shell block's commands, without comments.
func (b block) commands() (all []string) {
	for line := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", "")) {
		line, _, _ = strings.Cut(" "+line, " #")
		if line = strings.TrimSpace(line); line != "" {
			all = append(all, line)
		}
	}
	return all
}
