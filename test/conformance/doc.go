// Package conformance checks that a proxy gives the answers of one unsharded
// server. It sends the same statements to both and compares column names and
// types, row bytes (floating-point sums to 1e-9), affected rows and error codes.
// After a case that writes it compares the tables too, and then restores them.
//
//	pair, err := conformance.NewPair(proxy, reference)
//	err = pair.Load() // once
//	pair.Test(t, conformance.Cases(t, "routing", "merge"), "merge/a_case_to_refuse")
//	pair.Same(t, "SELECT city, COUNT(*) FROM customers GROUP BY city")
//
// The corpus is a database, shop, whose tables are in testdata/schema.sql and
// are placed as [Layout] says.
//
// # Cases
//
// In testdata/cases/GROUP.sql, "-- case: NAME" starts a case on fresh
// connections, and a semicolon at a line's end ends a statement. New tables
// named scratch_* and views named view_* are dropped afterwards. $insert_id
// stands for the id in the last INSERT's OK packet. Before a statement:
//
//	-- ordered                 compare rows in order; only where the order is total
//	-- error: 1062             the reference must fail with this code
//	-- params: [7, "a", null]  send it as a prepared statement with these values
//	-- connection: 2           switch to that connection from here on
//	-- reconnect               close and reopen the connection first
//
// # MariaDB
//
// The cases are written for MySQL 8.4. Against MariaDB the utf8mb4_0900
// collations are replaced by its nearest ones, and a case that the reference
// itself cannot run as written is skipped.
package conformance
