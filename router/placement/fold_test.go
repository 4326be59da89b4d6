package placement

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// words returns strings of which many are equal under some collation: letters
// with their decompositions, and random spellings of a few hundred words.
func words() []string {
	r := rand.New(rand.NewPCG(2, 0))
	var all []string
	for c := range rune(0x20000) {
		s := string(c)
		common := c < 0x500 || c >= 0x1E00 && c < 0x1F00
		if utf8.ValidRune(c) && (common || r.IntN(8) == 0 && !norm.NFKD.IsNormalString(s) || r.IntN(200) == 0) {
			all = append(all, s, norm.NFD.String(s), norm.NFKD.String(s), strings.ToUpper(s))
		}
	}
	for range 4000 {
		all = append(all, confusable(r, r.Uint64N(200)))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// TestEqualTextHasOneShard tries every collation of the server that New accepts.
func TestEqualTextHasOneShard(t *testing.T) {
	s, all := connect(t), words()
	values := make([]string, len(all))
	for i, word := range all {
		values[i] = fmt.Sprintf("(X'%x')", word)
	}
	s.exec("CREATE TEMPORARY TABLE words (w VARCHAR(40) COLLATE utf8mb4_bin); INSERT INTO words VALUES " + strings.Join(values, ","))
	tried := 0
	for _, row := range s.mustPairs("SELECT CHARACTER_SET_NAME, COLLATION_NAME FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY") {
		charset, collation := string(row[0]), string(row[1])
		if !strings.HasPrefix(collation, charset+"_") {
			collation = charset + "_" + collation
		}
		p, err := New(hash, varchar(collation), MaxShards)
		if err != nil {
			continue
		}
		tried++
		first := map[string][]byte{}
		for _, row := range s.mustPairs(fmt.Sprintf("SELECT w, DENSE_RANK() OVER (ORDER BY CONVERT(w USING %s) COLLATE %s) FROM words "+
			"WHERE CONVERT(CONVERT(w USING %[1]s) USING utf8mb4) = w", charset, collation)) {
			word, rank := row[0], string(row[1])
			if first[rank] == nil {
				first[rank] = word
			}
			a, sure := p.Write(String(word, UTF8MB4))
			if b, _ := p.Write(String(first[rank], UTF8MB4)); !sure || a != b {
				t.Errorf("%s: %+q and %+q are equal, but on shards %d and %d (sure: %t)", collation, word, first[rank], a, b, sure)
			}
		}
	}
	if tried < 18 {
		t.Errorf("only %d collations were accepted", tried)
	}
}

const byteTable = "WITH RECURSIVE b (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM b WHERE n < 255) "

func TestDecodingFollowsServer(t *testing.T) {
	s := connect(t)
	for _, row := range s.mustPairs("SELECT CHARACTER_SET_NAME, 0 FROM information_schema.CHARACTER_SETS") {
		name := string(row[0])
		charset, codes := CharsetOf(name), "SELECT CHAR(n) AS c FROM b"
		switch charset {
		case Unknown, Binary:
			continue
		case GBK:
			codes += " UNION ALL SELECT CHAR(x.n, y.n) FROM b x, b y WHERE x.n > 127"
		}
		column := keyType{class: classText, charset: UTF8MB4}
		for _, row := range s.mustPairs(byteTable + "SELECT c, CONVERT(CONVERT(c USING " + name + ") USING utf8mb4) FROM (" + codes + ") codes") {
			if text, ok := column.text(String(row[0], charset)); ok && !bytes.Equal(text, row[1]) {
				t.Errorf("%s: %X is %+q, not %+q", name, row[0], row[1], text)
			}
		}
	}
}

func TestRepertoireFollowsServer(t *testing.T) {
	s := connect(t)
	for _, name := range []string{"latin1", "ascii", "gbk"} {
		for _, row := range s.mustPairs(byteTable + "SELECT c, CONVERT(CONVERT(c USING " + name + ") USING utf8mb4) FROM " +
			"(SELECT CONVERT(CONVERT(CHAR(0, 0, x.n, y.n) USING utf32) USING utf8mb4) AS c FROM b x, b y WHERE x.n NOT BETWEEN 216 AND 223) chars") {
			if want := bytes.Equal(row[0], row[1]); utf8.RuneCount(row[0]) != 1 || CharsetOf(name).holds(row[0]) != want {
				t.Errorf("%s holds %+q: want %t", name, row[0], want)
			}
		}
	}
}
