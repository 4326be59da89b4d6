package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

func TestLinks(t *testing.T) {
	all, anchors := pages(t), map[string][]string{}
	for _, p := range all {
		anchors[p.path] = p.anchors
	}
	for _, p := range all {
		for _, link := range p.links {
			if strings.HasPrefix(link, "https://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(p.path), file)
			if file == "" {
				target = p.path
			}
			if !exists(target) || anchor != "" && !slices.Contains(anchors[target], anchor) {
				t.Errorf("%s: the link %s leads nowhere", p.path, link)
			}
		}
	}
	for _, path := range glob(t, "docs/*.md") {
		if !strings.Contains(read(t, "README.md"), "\n| ["+title(t, path)+"]("+path+") |") {
			t.Errorf("README.md's table has no row for [%s](%s)", title(t, path), path)
		}
	}
}

func title(t *testing.T, path string) string {
	line, _, _ := strings.Cut(read(t, path), "\n")
	return strings.TrimPrefix(line, "# ")
}

func exists(path string) bool {
	_, err := os.Stat(filepath.Join(checkout, path))
	return err == nil
}

var (
	sourcePath = regexp.MustCompile(`(?:^| \./)((?:backend|bench|codec|deploy|docs|internal|router|server|test|\.ci)/[\w./]+)(?:$| )`)
	dottedKey  = regexp.MustCompile(`^(server|admin|(?:users|hosts|databases|rules)\.\w+)\.(\w+)(?:$| ?=)`)
	makeTarget = regexp.MustCompile(`^make ([a-z-]+)`)
)

// TestMentions checks the files, keys, make targets, subcommands and flags that
// the text names. Package config tests that docs/configuration.md has exactly its keys.
func TestMentions(t *testing.T) {
	makefile, reference := read(t, "Makefile"), read(t, "docs/configuration.md")
	helped := map[string]bool{}
	for _, p := range pages(t) {
		mentions := p.spans
		for _, b := range p.blocks {
			if b.language == "sh" {
				mentions = append(mentions, b.commands()...)
			}
		}
		for _, mention := range mentions {
			if m := sourcePath.FindStringSubmatch(mention); m != nil && !exists(m[1]) {
				t.Errorf("%s: there is no %s", p.path, m[1])
			}
			if m := makeTarget.FindStringSubmatch(mention); m != nil && !strings.Contains(makefile, "\n"+m[1]+":") {
				t.Errorf("%s: there is no target for %s", p.path, mention)
			}
			if m := dottedKey.FindStringSubmatch(mention); m != nil && m[2] != "xml" {
				section, _, _ := strings.Cut(m[1], ".")
				_, chapter, _ := strings.Cut(reference, "\n## `["+section)
				if chapter, _, _ = strings.Cut(chapter, "\n## "); !strings.Contains(chapter, "\n| `"+m[2]+"` |") {
					t.Errorf("%s: there is no key %s", p.path, mention)
				}
			}
			words := strings.Fields(strings.TrimPrefix(strings.TrimPrefix(mention, "sudo "), "bin/"))
			if len(words) > 1 && words[0] == "caracal" && !helped[mention] {
				helped[mention] = true
				if out, err := exec.Command(harness.Binary(t), slices.Insert(words[1:], 1, "--help")...).CombinedOutput(); err != nil {
					t.Errorf("%s: %s: %s", p.path, mention, out)
				}
			}
		}
	}
}
