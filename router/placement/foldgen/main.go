// Command foldgen derives the fold tables of package placement from the weights
// that real servers give to every character:
//
//	go run ./router/placement/foldgen DIRECTORY
//
// Rows lie where the checked-in tables put them, so it never overwrites one.
// Use it to add a family, or to compare a new server's tables with ours.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"unicode"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

type collation struct {
	flavor        sandbox.Flavor
	charset, name string
	uca           bool // weights come in 16-bit units, and sequences may have their own
}

func both(charset, name string, uca bool) []collation {
	return []collation{{sandbox.MySQL, charset, name, uca}, {sandbox.MariaDB, charset, name, uca}}
}

// families lists the collations that each table must serve. The accent- and
// case-sensitive UCA collations only add levels to these. UCA 9 and 14 share a
// table because recent MariaDB gives MySQL's 0900 names to its own collations.
var families = []struct {
	name       string
	collations []collation
}{
	{"uca", []collation{
		{sandbox.MySQL, "utf8mb4", "utf8mb4_0900_ai_ci", true},
		{sandbox.MariaDB, "utf8mb4", "utf8mb4_uca1400_ai_ci", true},
	}},
	{"uca520", both("utf8mb4", "utf8mb4_unicode_520_ci", true)},
	{"uca400", both("utf8mb4", "utf8mb4_unicode_ci", true)},
	{"general", both("utf8mb4", "utf8mb4_general_ci", false)},
	{"latin1", both("latin1", "latin1_swedish_ci", false)},
	{"gbk", both("gbk", "gbk_chinese_ci", false)},
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: foldgen DIRECTORY")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string) error {
	servers := map[sandbox.Flavor]*sandbox.Server{}
	for _, flavor := range []sandbox.Flavor{sandbox.MySQL, sandbox.MariaDB} {
		s, err := sandbox.Start(sandbox.Options{Flavor: flavor})
		if err != nil {
			return err
		}
		defer s.Stop()
		if err := s.Exec(setUp); err != nil {
			return err
		}
		servers[flavor] = s
	}
	for _, family := range families {
		path := filepath.Join(dir, family.name+".gz")
		if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
			log.Printf("%s: kept", path)
			continue
		}
		s := newSolver()
		for i, c := range family.collations {
			if err := measure(ctx, servers[c.flavor], c, func(text []rune, weights []byte) {
				s.add(text, s.weights(i, weights, c.uca))
			}); err != nil {
				return fmt.Errorf("%s on %s: %w", c.name, c.flavor, err)
			}
		}
		if err := write(path, s.solve()); err != nil {
			return err
		}
	}
	return nil
}

// write stores the characters that do not fold to themselves.
func write(path string, folded []string) error {
	var text bytes.Buffer
	line := func(from, to string) {
		text.WriteString(from)
		for _, r := range to {
			fmt.Fprintf(&text, " %X", r)
		}
		text.WriteByte('\n')
	}
	const plane1 = 0x10000
	last := plane1
	for last < unicode.MaxRune && folded[last+1] == folded[plane1] {
		last++
	}
	if last == unicode.MaxRune {
		line("*", folded[plane1])
		folded = folded[:plane1]
	}
	for r, to := range folded {
		if to != string(rune(r)) {
			line(fmt.Sprintf("%X", r), to)
		}
	}
	var packed bytes.Buffer
	z, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return err
	}
	_, err = z.Write(text.Bytes())
	return errors.Join(err, z.Close(), os.WriteFile(path, packed.Bytes(), 0o600))
}
