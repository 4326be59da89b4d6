// Package catalogtest builds catalogs for tests: that of the sample shop
// without a server, and any other from a running one.
package catalogtest

import (
	"context"
	"database/sql"
	_ "embed" // for the shop's files
	"encoding/json"
	"fmt"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/catalog"
)

var (
	// Schema is the shop's CREATE TABLE statements.
	//go:embed shop.sql
	Schema string

	// Layout is the shop's entries under [databases.shop.tables], and its rules.
	//go:embed layout.toml
	Layout string

	// dump holds MySQL's answers to catalog.Queries for Schema. After a change
	// to either, run this package's tests with -update.
	//go:embed shop.json
	dump []byte
)

const header = `
[server]
listen = "127.0.0.1:8066"
[users.app]
password = "app"
databases = ["shop"]
[hosts.a]
servers = ["127.0.0.1:3307"]
user = "app"
password = "app"
[hosts.b]
servers = ["127.0.0.1:3308"]
user = "app"
password = "app"
[databases.shop]
shards = ["a/shop_0", "a/shop_1", "b/shop_2", "b/shop_3"]
[databases.shop.tables]
`

// Config returns the configuration of a database "shop" with the shards
// a/shop_0, a/shop_1, b/shop_2 and b/shop_3, and a layout in the form of Layout.
// It panics if that is not valid.
func Config(layout string) *config.Database {
	cfg, err := config.Parse("layout.toml", []byte(header+layout))
	if err != nil {
		panic(err)
	}
	return cfg.Databases["shop"]
}

// Shop returns a catalog that holds the shop under its usual Layout.
func Shop() *catalog.Catalog { return ShopWith(Layout) }

// ShopWith returns a catalog that holds the shop's tables under another layout.
func ShopWith(layout string) *catalog.Catalog {
	var cells [][][]*string
	if err := json.Unmarshal(dump, &cells); err != nil {
		panic(err)
	}
	results := make([]catalog.Result, len(cells))
	for i, rows := range cells {
		for _, row := range rows {
			results[i] = append(results[i], rowBytes(row))
		}
	}
	return catalog.New(catalog.Build(Config(layout), results))
}

// Read runs catalog.Queries for a physical database.
func Read(ctx context.Context, db *sql.DB, physical string) ([]catalog.Result, error) {
	var results []catalog.Result
	for _, query := range catalog.Queries(physical) {
		result, err := read(ctx, db, query)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", query, err)
		}
		results = append(results, result)
	}
	return results, nil
}

func read(ctx context.Context, db *sql.DB, query string) (catalog.Result, error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]*string, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var result catalog.Result
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		result = append(result, rowBytes(cells))
	}
	return result, rows.Err()
}

func rowBytes(cells []*string) [][]byte {
	row := make([][]byte, len(cells))
	for i, cell := range cells {
		if cell != nil {
			row[i] = []byte(*cell)
		}
	}
	return row
}
