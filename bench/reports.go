package main

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"
	"time"
)

// The tables of the report workloads. An order is not on its customer's shard.
const (
	createCustomers = `CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL, city INT NOT NULL, KEY (city))`
	createOrders    = `CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT NOT NULL, status VARCHAR(10) NOT NULL,
		total DECIMAL(10,2) NOT NULL, placed_at DATETIME NOT NULL, KEY (customer_id))`

	ordersPerCustomer = 10
	customersPerCity  = 100
)

// The queries of the report workloads. $half stands for half of the orders.
const (
	topN          = "SELECT id, customer_id, total FROM orders ORDER BY total DESC, id LIMIT 10"
	groupedReport = "SELECT status, MONTH(placed_at) AS m, COUNT(*), SUM(total), ROUND(AVG(total), 2) FROM orders " +
		"GROUP BY status, m HAVING COUNT(*) > 1 ORDER BY SUM(total) DESC, status, m"
	countDistinct = "SELECT COUNT(DISTINCT customer_id) FROM orders"
	deepOffset    = "SELECT id, customer_id, total FROM orders ORDER BY id LIMIT 10 OFFSET $half"
	selectiveJoin = "SELECT c.name, o.id, o.total FROM customers c JOIN orders o ON o.customer_id = c.id " +
		"WHERE c.city = 0 AND o.status = 'paid' ORDER BY o.id"
	correlated = "SELECT o.id, o.total FROM orders o WHERE o.id <= 50 AND " +
		"o.total > (SELECT AVG(p.total) FROM orders p WHERE p.customer_id = o.customer_id) ORDER BY o.id"
)

// reportOf returns a driver with one client that repeats a query. Every target must give the same rows.
func reportOf(query string) driver {
	answers := map[uint64]bool{}
	return withDB(func(ctx context.Context, t *trial, db *sql.DB) (sample, float64, error) {
		query := strings.ReplaceAll(query, "$half", fmt.Sprint(t.rows/2))
		runs := 0.0
		for ; runs == 0 || t.running(); runs++ {
			answer, err := digest(ctx, db, query)
			if err != nil {
				return nil, 0, err
			}
			if answers[answer] = true; len(answers) > 1 {
				delete(answers, answer)
				return nil, 0, fmt.Errorf("the rows of %q differ from those that an earlier run got", query)
			}
		}
		return sample{mean: t.elapsed().Seconds() * 1000 / runs}, runs, nil
	})
}

func digest(ctx context.Context, db *sql.DB, query string) (uint64, error) {
	hash := fnv.New64()
	var cells []any
	err := eachRow(ctx, db, query, func(row *sql.Rows) error {
		if cells == nil {
			names, _ := row.Columns() // it fails only once the rows are closed
			for range names {
				cells = append(cells, new(string))
			}
		}
		err := row.Scan(cells...)
		for _, cell := range cells {
			_, _ = fmt.Fprintln(hash, *cell.(*string))
		}
		return err
	})
	return hash.Sum64(), err
}

var reportData = &dataset{tables: []string{"customers", "orders"}, load: loadReports}

// loadReports fills the tables of the report workloads, with the same rows every time.
func loadReports(ctx context.Context, r *rig, _ *target, db *sql.DB) error {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // it must repeat
	customers, statuses := r.rows/ordersPerCustomer, []string{"new", "paid", "shipped", "returned", "cancelled"}
	if err := fill(ctx, db, createCustomers, "customers", customers, func(id int) string {
		return fmt.Sprintf("(%d,'customer %[1]d',%d)", id, random.IntN(customers/customersPerCity))
	}); err != nil {
		return err
	}
	return fill(ctx, db, createOrders, "orders", r.rows, func(id int) string {
		placed := time.Date(2024, 1, 1, 0, 0, random.IntN(365*24*3600), 0, time.UTC)
		return fmt.Sprintf("(%d,%d,'%s',%d.%02d,'%s')", id, 1+random.IntN(customers), statuses[random.IntN(len(statuses))],
			random.IntN(1000), random.IntN(100), placed.Format(time.DateTime))
	})
}
