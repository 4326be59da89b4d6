// Works on a shop with mysql2, in the text protocol (query) and the binary one (execute).

import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import process from "node:process";
import mysql from "mysql2/promise";

/** @typedef {import("mysql2/promise").Connection} Connection */
/** @typedef {import("mysql2/promise").ResultSetHeader} Outcome */
/** @typedef {(string | number | Buffer)[]} Values */

/**
 * Checks a query's rows in both protocols.
 * @param {Connection} db
 * @param {string} sql
 * @param {Values} values
 * @param {unknown[][]} want
 */
async function expectRows(db, sql, values, want) {
  assert.deepEqual((await db.query({ sql, rowsAsArray: true }, values))[0], want);
  assert.deepEqual((await db.execute({ sql, rowsAsArray: true }, values))[0], want);
}

/**
 * @param {Promise<[unknown, unknown]>} reply
 * @returns {Promise<Outcome>}
 */
async function outcome(reply) {
  return /** @type {Outcome} */ ((await reply)[0]);
}

/** @param {Connection} db */
async function migrate(db) {
  await db.query(`
    CREATE TABLE customers (id INT PRIMARY KEY AUTO_INCREMENT, name VARCHAR(40), balance INT DEFAULT 100) CHARSET utf8mb4;
    CREATE TABLE products (id INT PRIMARY KEY, title VARCHAR(40));
    CREATE TABLE orders (id INT PRIMARY KEY AUTO_INCREMENT, customer_id INT NOT NULL, product_id INT, total DECIMAL(10,2));
    CREATE TABLE notes (id INT PRIMARY KEY, customer_id INT, body BLOB);
    ALTER TABLE customers ADD profile JSON`);
  await expectRows(db, "SELECT table_name FROM information_schema.columns WHERE table_schema = ? AND column_name = ? ORDER BY 1",
    ["shop", "customer_id"], [["notes"], ["orders"]]);
}

/** @param {Connection} db */
async function write(db) {
  const ids = Array.from({ length: 20 }, (_, i) => i + 1);
  await db.query("INSERT INTO products VALUES ?", [[[1, "tea"], [2, "rice"]]]);
  const batch = await outcome(db.query("INSERT INTO customers (name) VALUES ?", [ids.map((id) => [`customer ${id}`])]));
  assert.deepEqual([batch.insertId, batch.affectedRows], [1, 20]);
  await Promise.all(ids.map((id) => db.execute("INSERT INTO orders (customer_id, product_id, total) VALUES (?, ?, ?)", [id, 1 + (id % 2), id])));
  assert.equal((await outcome(db.query("INSERT INTO customers SET ?", [{ name: "it's 🐈" }]))).insertId, 21);
  await db.execute("INSERT INTO notes VALUES (?, ?, ?)", [1, 21, Buffer.from([0, 255, 39])]);

  const renamed = await outcome(db.execute("UPDATE customers SET name = ?, profile = ? WHERE id IN (?, ?)", ["vip", '{"tier": 2}', 6, "7"]));
  assert.deepEqual([renamed.affectedRows, renamed.info], [2, "Rows matched: 2  Changed: 2  Warnings: 0"]);
  assert.equal((await outcome(db.execute("DELETE FROM orders WHERE total > ?", [18]))).affectedRows, 2);
  await assert.rejects(db.execute("INSERT INTO customers (id) VALUES (?)", [7]), { code: "ER_DUP_ENTRY" });
}

/** @param {Connection} db */
async function transact(db) {
  await db.beginTransaction();
  await db.execute("UPDATE customers SET balance = balance + ? WHERE id = ?", [-30, 1]);
  await db.execute("UPDATE customers SET balance = balance + ? WHERE id = ?", [30, 2]);
  await db.commit();
  await db.beginTransaction();
  await db.query("UPDATE customers SET balance = 0");
  await db.rollback();

  await db.query("SET @left = 1; BEGIN; DELETE FROM orders");
  await db.changeUser({ user: "app", password: "app", database: "shop" });
  await expectRows(db, "SELECT @left IS NULL, COUNT(*) FROM orders", [], [[1, 18]]);
}

/** @param {Connection} db */
async function read(db) {
  await expectRows(db, "SELECT balance FROM customers WHERE id <= ? ORDER BY id", [3], [[70], [130], [100]]);
  await expectRows(db, "SELECT id, JSON_VALUE(profile, '$.tier') FROM customers WHERE name = ? ORDER BY id DESC", ["vip"], [[7, "2"], [6, "2"]]);
  await expectRows(db, `SELECT title, COUNT(*), SUM(total) FROM orders JOIN products ON products.id = product_id
    GROUP BY title ORDER BY SUM(total)`, [], [["rice", 9, "81.00"], ["tea", 9, "90.00"]]);
  await expectRows(db, "SELECT name FROM notes JOIN customers ON customers.id = customer_id WHERE body = ?",
    [Buffer.from([0, 255, 39])], [["it's 🐈"]]);
}

const pool = mysql.createPool({
  host: "127.0.0.1", port: Number(process.env.CARACAL_PORT), user: "app", password: "app", database: "shop",
  multipleStatements: true, connectionLimit: 8,
});
await migrate(pool);
await write(pool);
const connection = await pool.getConnection();
await transact(connection);
connection.release();
await read(pool);
await pool.end();
