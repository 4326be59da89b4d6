//go:build soak

package soak

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/codec"
)

// workload is what some clients do over and over.
type workload struct {
	name    string
	round   func(*client) error
	clients int
	pace    time.Duration // between the starts of rounds

	table           string
	registers, rows int // each client has that many registers, of that many rows

	contends bool // its clients may deadlock
	holds    bool // a failed round may leave something in the session
	lengthy  bool // a round takes seconds
}

func workloads() []workload {
	const ms = time.Millisecond
	return []workload{
		{name: "point selects, text", round: pointText, clients: 32, pace: 200 * ms, table: "cells", registers: 4, rows: 1},
		{name: "point selects, prepared", round: pointPrepared, clients: 24, pace: 200 * ms, table: "cells", registers: 4, rows: 1},
		{name: "merges", round: merge, clients: 4, pace: 310 * ms, table: "cells", registers: 1, rows: 8, contends: true},
		{name: "gathers", round: gather, clients: 2, pace: 430 * ms, table: "cells", registers: 1, rows: 8, contends: true},
		{name: "transfers", round: transfer, clients: 4, pace: 230 * ms, table: "cells", registers: 1, rows: 4, contends: true},
		{name: "snapshots", round: snapshot, clients: 2, pace: 710 * ms},
		{name: "generated ids and child rows", round: placeOrder, clients: 2, pace: 370 * ms, contends: true},
		{name: "global table", round: global, clients: 2, pace: 470 * ms, table: "settings", registers: 1, rows: 1},
		{name: "LOAD DATA", round: load, clients: 2, pace: 730 * ms, table: "loads", registers: 1, rows: 50, contends: true},
		{name: "session variables", round: variables, clients: 4, pace: 410 * ms, table: "cells", registers: 4, rows: 1},
		{name: "temporary tables", round: temporary, clients: 2, pace: 530 * ms, holds: true},
		{name: "named locks", round: namedLock, clients: 2, pace: 330 * ms, holds: true},
		{name: "slow clients", round: dawdle, clients: 2, pace: 970 * ms, holds: true, lengthy: true},
		{name: "vanishing clients", round: vanish, clients: 4, pace: 670 * ms, table: "cells", registers: 1, rows: 4, holds: true, lengthy: true, contends: true},
	}
}

const (
	accounts = 40
	pages    = 64
)

// schema returns the statements that make and fill the tables.
func (all *crowd) schema() []string {
	statements := []string{
		"CREATE TABLE cells (id INT PRIMARY KEY, owner INT NOT NULL, version INT NOT NULL, token VARCHAR(40) NOT NULL)",
		"CREATE TABLE loads LIKE cells",
		"CREATE TABLE settings (id INT PRIMARY KEY, owner INT NOT NULL, version INT NOT NULL, token VARCHAR(40) NOT NULL)",
		"CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL DEFAULT 0)",
		"CREATE TABLE orders (id BIGINT AUTO_INCREMENT PRIMARY KEY, token VARCHAR(40) NOT NULL, KEY (token))",
		"CREATE TABLE items (token VARCHAR(40), line INT, PRIMARY KEY (token, line))",
		"CREATE TABLE pages (id INT PRIMARY KEY)",
		"INSERT INTO accounts (id) VALUES " + series(accounts),
		"INSERT INTO pages VALUES " + series(pages),
	}
	for _, c := range all.clients {
		for _, r := range c.registers {
			statements = append(statements, r.insert())
		}
	}
	return statements
}

func series(n int) string {
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprintf("(%d)", i)
	}
	return strings.Join(values, ", ")
}

func (c *client) anyRegister() *register { return c.registers[c.random.IntN(len(c.registers))] }

const pointSelect = "SELECT id, version, token FROM cells WHERE id = "

func pointText(c *client) error {
	return point(c, func(r *register) error { return r.read(c, fmt.Sprint(pointSelect, r.first)) })
}

func pointPrepared(c *client) error {
	return point(c, func(r *register) error { return r.read(c, pointSelect+"?", r.first) })
}

// point reads first on the shard that the clock gives all clients, so that their
// statements can be batched and merged. At times it reads again right after a write.
func point(c *client, read func(*register) error) error {
	r := c.registers[int(c.began.UnixNano()/int64(c.pace))%len(c.registers)]
	if err := read(r); err != nil {
		return err
	}
	switch c.random.IntN(16) {
	case 0:
		if err := r.set(c, fmt.Sprint("id = ", r.first)); err != nil {
			return err
		}
		return read(r)
	case 1:
		return c.expect("[]", fmt.Sprint(pointSelect, r.first+500)) // which nobody has
	case 2:
		result, err := c.query(fmt.Sprint("SELECT @@read_only FROM cells WHERE id = ", r.first))
		if fmt.Sprint(result.Strings()) == "[[1]]" {
			c.record.count(totals, onReplica)
		}
		return err
	}
	return read(c.anyRegister())
}

const onReplica = "sampled reads that a replica served"

// rewrite sometimes writes all of a register's rows, with one statement for all shards.
func rewrite(c *client, r *register) error {
	if !c.oneIn(4) {
		return nil
	}
	return r.set(c, fmt.Sprintf("id BETWEEN %d AND %d", r.first, r.last()))
}

func merge(c *client) error {
	r, token := c.registers[0], c.token()
	if err := rewrite(c, r); err != nil {
		return err
	}
	if err := r.read(c, "SELECT id, version, token FROM cells WHERE owner = ? ORDER BY id LIMIT 100", c.number); err != nil {
		return err
	}
	return c.expect(fmt.Sprintf("[[%d %d %d %s]]", c.number, r.rows, r.last(), token),
		fmt.Sprintf("SELECT owner, COUNT(*), MAX(id), '%s' FROM cells WHERE owner = %d GROUP BY owner", token, c.number))
}

func gather(c *client) error {
	r := c.registers[0]
	if err := rewrite(c, r); err != nil {
		return err
	}
	// Each row meets its neighbour, which is on another shard.
	const join = "SELECT a.id, b.version, a.token FROM cells a JOIN cells b ON b.id = a.id ^ 1 WHERE a.owner = ? AND b.owner = ? ORDER BY a.id"
	if c.oneIn(2) {
		return r.read(c, join, c.number, c.number)
	}
	return r.read(c, strings.ReplaceAll(join, "?", fmt.Sprint(c.number)))
}

// transfer moves money between accounts that all share, and writes its own rows on both hosts with it.
func transfer(c *client) error {
	r, amount := c.registers[0], 1+c.random.IntN(100)
	const move = "UPDATE accounts SET balance = balance + ? WHERE id = ?"
	work := func() error {
		for _, sum := range []int{-amount, amount} {
			if err := c.change(1, move, sum, c.random.IntN(accounts)); err != nil {
				return err
			}
		}
		if c.oneIn(4) {
			if err := c.do("SAVEPOINT s", "UPDATE accounts SET balance = 1e6 WHERE id IN (1, 2)", "ROLLBACK TO s"); err != nil {
				return err
			}
		}
		return c.change(r.rows, r.update(fmt.Sprintf("id IN (%d, %d, %d, %d)", r.first, r.first+1, r.first+2, r.first+3)))
	}
	if err := r.write(c, func() (bool, error) { return c.commit(work) }); err != nil {
		return err
	}
	return r.read(c, r.query())
}

// snapshot must never see half of a transfer, whatever fails.
func snapshot(c *client) error {
	token := c.token()
	if err := c.do("START TRANSACTION WITH CONSISTENT SNAPSHOT"); err != nil {
		return err
	}
	if err := c.expect(fmt.Sprintf("[[0 %d %s]]", accounts, token), "SELECT SUM(balance), COUNT(*), '"+token+"' FROM accounts"); err != nil {
		return err
	}
	return c.do("COMMIT")
}

// order is one that was acknowledged or is in doubt. No other may exist.
type order struct {
	id      uint64
	inDoubt bool
}

func placeOrder(c *client) error {
	token := c.token()
	var id uint64
	inDoubt, err := c.commit(func() error {
		result, err := c.query("INSERT INTO orders (token) VALUES (?)", token)
		if id = result.InsertID; err != nil {
			return err
		}
		if err := c.change(2, fmt.Sprintf("INSERT INTO items VALUES ('%s', 1), ('%[1]s', 2)", token)); err != nil {
			return err
		}
		return c.expect(fmt.Sprintf("[[%d %s 1] [%[1]d %[2]s 2]]", id, token),
			"SELECT o.id, i.token, i.line FROM orders o JOIN items i ON i.token = o.token WHERE o.id = ? ORDER BY i.line", id)
	})
	if err == nil || inDoubt {
		c.orders[token] = order{id, inDoubt}
	}
	if err != nil {
		return err
	}
	c.record.count(totals, "acknowledged writes")
	return c.expect(fmt.Sprintf("[[%d]]", id), "SELECT LAST_INSERT_ID()")
}

func global(c *client) error {
	r := c.registers[0]
	if err := r.set(c, fmt.Sprint("id = ", r.first)); err != nil {
		return err
	}
	// The page chooses which copy is read.
	return r.read(c, "SELECT s.id, s.version, s.token FROM pages p JOIN settings s WHERE p.id = ? AND s.id = ?", c.random.IntN(pages), r.first)
}

func load(c *client) error {
	r := c.registers[0]
	err := r.write(c, func() (bool, error) {
		var file bytes.Buffer
		for id := r.first; id <= r.last(); id++ {
			fmt.Fprintf(&file, "%d\t%d\t%d\t%s\n", id, r.owner, r.latest, r.token(id, r.latest))
		}
		name := c.token()
		c.conn.Files = map[string][]byte{name: file.Bytes()}
		err := c.change(2*r.rows, "LOAD DATA LOCAL INFILE '"+name+"' REPLACE INTO TABLE loads (id, owner, version, token)")
		return doubtful(err), err
	})
	if err != nil {
		return err
	}
	return r.read(c, r.query())
}

func variables(c *client) error {
	token, zone, id := c.token(), fmt.Sprintf("+%02d:%02d", c.random.IntN(12), c.number%60), c.anyRegister().first
	if c.oneIn(8) {
		clear(c.statements)
		if _, err := c.conn.Command(codec.ComResetConnection, ""); err != nil {
			return err
		}
		return c.expect("[[NULL SYSTEM]]", fmt.Sprint("SELECT @mine, @@time_zone FROM cells WHERE id = ", id))
	}
	if err := c.do(fmt.Sprintf("SET @mine = '%s', time_zone = '%s'", token, zone)); err != nil {
		return err
	}
	if err := c.expect(fmt.Sprintf("[[%s %s 0]]", token, zone), "SELECT @mine, @@time_zone, CAST(@mine AS SIGNED) FROM cells WHERE id = ?", id); err != nil {
		return err
	}
	return c.expect("[[Warning 1292 Truncated incorrect INTEGER value: '"+token+"']]", "SHOW WARNINGS")
}

// temporary uses the same name as the other clients.
func temporary(c *client) error {
	token := c.token()
	if err := c.do("CREATE TEMPORARY TABLE scratch (token VARCHAR(40))", "INSERT INTO scratch VALUES ('"+token+"')"); err != nil {
		return err
	}
	if err := c.expect("[["+token+"]]", "SELECT token FROM scratch"); err != nil {
		return err
	}
	if c.oneIn(4) {
		c.leave()
		return nil
	}
	return c.do("DROP TEMPORARY TABLE scratch")
}

func (c *client) lockName() string { return fmt.Sprint("lock", c.number) }

// lock takes the client's named lock, for which only its own earlier sessions compete.
func (c *client) lock() error {
	result, err := c.query("SELECT GET_LOCK('" + c.lockName() + "', 20)")
	switch got := fmt.Sprint(result.Strings()); {
	case err != nil || got == "[[1]]":
		return err
	case got == "[[0]]":
		return &codec.Error{Code: codec.ErLockWaitTimeout, Message: "an earlier session still has the named lock"}
	case got == "[[NULL]]":
		return &codec.Error{Code: codec.ErQueryInterrupted, Message: "GET_LOCK gave NULL"}
	default:
		return fmt.Errorf("GET_LOCK gave %s", got)
	}
}

func namedLock(c *client) error {
	if err := c.lock(); err != nil {
		return err
	}
	if err := c.expect(fmt.Sprintf("[[%d]]", c.id.Load()), "SELECT IS_USED_LOCK(?)", c.lockName()); err != nil {
		return err
	}
	return c.expect("[[1]]", "SELECT RELEASE_LOCK(?)", c.lockName())
}
