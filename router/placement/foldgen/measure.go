package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

// allCharacters counts the code points that are not surrogates.
const allCharacters = 0x110000 - 0x800

// setUp makes a table of all characters.
const setUp = `
CREATE DATABASE folds;
USE folds;
CREATE TABLE bytes (n INT PRIMARY KEY)
  WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 255) SELECT n FROM s;
CREATE TABLE chars (n INT, c VARCHAR(1) COLLATE utf8mb4_bin NOT NULL)
  SELECT n, CONVERT(CONVERT(UNHEX(LPAD(HEX(n), 8, '0')) USING utf32) USING utf8mb4) AS c
  FROM (SELECT a.n * 65536 + b.n * 256 + c.n AS n FROM bytes a, bytes b, bytes c WHERE a.n <= 16) AS codes
  WHERE n NOT BETWEEN 55296 AND 57343`

// measure reports the weights of every character of the collation's charset,
// and of every contraction: a sequence that does not weigh what its parts do.
func measure(ctx context.Context, server *sandbox.Server, c collation, report func(text []rune, weights []byte)) error {
	weigh := func(text string) string {
		return fmt.Sprintf("WEIGHT_STRING(CONVERT(%s USING %s) COLLATE %s)", text, c.charset, c.name)
	}
	count, err := fetch(ctx, server.DB(), report, fmt.Sprintf(
		"SELECT c, %s FROM folds.chars WHERE CONVERT(CONVERT(c USING %s) USING utf8mb4) = c", weigh("c"), c.charset))
	if err == nil && c.charset == "utf8mb4" && count != allCharacters {
		err = fmt.Errorf("weighed %d characters of %d", count, allCharacters)
	}
	if err != nil || !c.uca {
		return err
	}
	// Characters with computed weights (ideographs, unassigned codes) start no
	// contraction. Unicode's default table contracts only characters of one
	// script, or a letter and a mark, and no more than three.
	err = server.Exec("USE folds", "DROP TABLE IF EXISTS listed, pairs",
		"CREATE TABLE listed (page INT, n INT, c VARCHAR(1) COLLATE utf8mb4_bin, w VARBINARY(64), PRIMARY KEY (page, n)) "+
			"SELECT n >> 8 AS page, n, c, "+weigh("c")+" AS w FROM chars WHERE HEX(LEFT("+weigh("c")+", 1)) NOT IN ('FB', 'FF')",
		"CREATE TABLE pairs (page INT, c VARCHAR(2) COLLATE utf8mb4_bin) "+
			"SELECT a.page, CONCAT(a.c, b.c) AS c FROM listed a STRAIGHT_JOIN listed b ON b.page = a.page "+
			"WHERE "+weigh("CONCAT(a.c, b.c)")+" <> CONCAT(a.w, b.w)",
		"INSERT INTO pairs SELECT a.page, CONCAT(a.c, b.c) FROM listed b STRAIGHT_JOIN listed a ON a.page <> b.page "+
			"WHERE (b.n BETWEEN 768 AND 879 OR b.n IN (183, 903, 12441, 12442)) AND "+weigh("CONCAT(a.c, b.c)")+" <> CONCAT(a.w, b.w)")
	if err != nil {
		return err
	}
	pairs, err := fetch(ctx, server.DB(), report, "SELECT c, "+weigh("c")+" FROM folds.pairs")
	if err != nil {
		return err
	}
	log.Printf("%s on %s: %d contractions of two characters", c.name, c.flavor, pairs)
	for _, triple := range []string{"CONCAT(p.c, a.c)", "CONCAT(a.c, p.c)"} {
		query := "SELECT " + triple + ", " + weigh(triple) + " FROM folds.pairs p JOIN folds.listed a USING (page)"
		if _, err := fetch(ctx, server.DB(), report, query); err != nil {
			return err
		}
	}
	return nil
}

func fetch(ctx context.Context, db *sql.DB, report func([]rune, []byte), query string) (int, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer func() { _ = rows.Close() }()
	count := 0
	for ; rows.Next(); count++ {
		var text, weights sql.RawBytes
		if err := rows.Scan(&text, &weights); err != nil {
			return 0, err
		}
		if weights == nil {
			return 0, fmt.Errorf("no weights for %+q", text)
		}
		report([]rune(string(text)), weights)
	}
	return count, rows.Err()
}
