//go:build soak

package soak

import (
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

// client repeats one workload on one instance.
type client struct {
	workload
	number   int
	instance *instance
	login    wire.Config
	record   *record
	random   *rand.Rand

	conn       *wire.Conn
	statements map[string]*wire.Statement // prepared on conn
	began      time.Time                  // when the current round did
	persists   bool                       // see query
	serial     int
	registers  []*register
	orders     map[string]order // by token

	id     atomic.Uint32 // of conn, for KILL
	streak atomic.Int64  // rounds without an error since it was last zeroed
}

// crowd is all clients.
type crowd struct {
	clients []*client
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// newCrowd spreads each workload over the instances, TLS and both framings.
// A quarter of the clients have a user of their own, which writes so seldom that
// its reads keep moving between primary and replica.
func newCrowd(s *site, seed uint64, certificates *sandbox.Certificates) *crowd {
	all := &crowd{cancel: func() {}}
	for _, w := range workloads() {
		for range w.clients {
			n := len(all.clients) + 1
			c := &client{
				workload: w, number: n, instance: s.instances[n%2], record: s.record, random: rand.New(rand.NewPCG(seed, uint64(n))),
				orders: map[string]order{},
				login: wire.Config{
					User: sandbox.User, Password: sandbox.Password, Database: harness.Database, Timeout: patience, Capabilities: codec.CapLocalFiles,
				},
			}
			if n/2%4 == 0 {
				c.login.User = fmt.Sprint("user", n)
			}
			if n%3 == 0 {
				c.login.TLS = &tls.Config{RootCAs: certificates.Pool, ServerName: "localhost"}
			}
			if n%5 < 3 {
				c.login.Capabilities |= codec.CapDeprecateEOF
			}
			c.registers = newRegisters(n, w.table, w.registers, w.rows)
			all.clients = append(all.clients, c)
		}
	}
	return all
}

// users returns those that the harness does not make.
func (all *crowd) users() map[string]bool {
	names := map[string]bool{}
	for _, c := range all.clients {
		names[c.login.User] = true
	}
	delete(names, sandbox.User)
	return names
}

func (all *crowd) start() {
	var ctx context.Context
	ctx, all.cancel = context.WithCancel(context.Background())
	for _, c := range all.clients {
		c.login.Addr = c.instance.Addr
		all.running.Go(func() { c.run(ctx) })
	}
}

// stop returns when every client has finished its round and left.
func (all *crowd) stop() {
	all.cancel()
	all.running.Wait()
}

// progress waits until every client has finished n more rounds in a row.
// Those whose rounds take seconds owe one.
func (s *site) progress(n int64) {
	s.t.Helper()
	waiting := slices.Clone(s.crowd.clients)
	for _, c := range waiting {
		c.streak.Store(0)
	}
	keepState, late := sync.OnceFunc(s.keepState), time.Now().Add(patience/2)
	s.must(await(func() error {
		for _, in := range s.instances {
			select {
			case <-in.Done():
				s.t.Fatalf("%s has ended: %v", in.name, in.Wait())
			default:
			}
		}
		waiting = slices.DeleteFunc(waiting, func(c *client) bool { return c.streak.Load() >= n || c.lengthy && c.streak.Load() > 0 })
		if time.Now().After(late) { // while a hang can still be seen
			keepState()
		}
		if len(waiting) > 0 {
			return fmt.Errorf("%d clients make no progress, among them %d (%s)", len(waiting), waiting[0].number, waiting[0].name)
		}
		return nil
	}))
}

// run starts its rounds by the clock, so that those of a workload arrive together.
func (c *client) run(ctx context.Context) {
	defer c.leave()
	for ; ctx.Err() == nil; time.Sleep(time.Until(time.Now().Truncate(c.pace).Add(c.pace))) {
		c.began = time.Now()
		err := c.connect()
		if err == nil {
			err = c.round(c)
		}
		if err == nil {
			c.record.count(rounds, c.name)
			c.streak.Add(1)
			if c.oneIn(500) {
				c.leave()
			}
			continue
		}
		c.record.judge(c, err)
		if !c.lostToRival(err) {
			c.streak.Store(0)
		}
		// An error leaves the connection usable, and later rounds show whether it has.
		if code := codeOf(err); code == 0 || code == closed || c.holds || c.conn == nil {
			c.leave()
		} else if err := c.do("ROLLBACK"); err != nil {
			c.record.judge(c, err)
			c.leave()
		}
	}
}

// lostToRival reports a true deadlock, which needs no fault. A lost host gives the same code, in other words.
func (c *client) lostToRival(err error) bool {
	return c.contends && codeOf(err) == codec.ErLockDeadlock && strings.Contains(err.Error(), "Deadlock found")
}

func (c *client) connect() (err error) {
	if c.conn != nil {
		return nil
	}
	if c.conn, err = wire.Dial(c.login); err != nil {
		c.conn = nil
		return fmt.Errorf("logging in: %w", err)
	}
	c.record.count(totals, "logins")
	c.statements = map[string]*wire.Statement{}
	c.id.Store(c.conn.Greeting.ConnectionID)
	return nil
}

func (c *client) leave() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

func (c *client) oneIn(n int) bool { return c.random.IntN(n) == 0 }

// token returns a text that no client has used before.
func (c *client) token() string {
	c.serial++
	return fmt.Sprintf("c%d-%d", c.number, c.serial)
}

// query runs a statement, as a prepared one if it has arguments. Within commit
// it tries once more after an error that claims to have left the transaction open.
func (c *client) query(sql string, args ...any) (wire.Result, error) {
	result, err := c.try(sql, args)
	if err == nil || !c.persists || slices.Contains([]uint16{0, closed, codec.ErLockDeadlock}, codeOf(err)) {
		return result, err
	}
	c.record.judge(c, err)
	c.record.count(totals, "statements repeated in their transaction")
	return c.try(sql, args)
}

func (c *client) try(sql string, args []any) (result wire.Result, err error) {
	c.record.count(totals, "statements")
	if len(args) == 0 {
		result, err = c.conn.Exec(sql)
	} else {
		statement := c.statements[sql]
		if statement == nil {
			statement, err = c.conn.Prepare(sql)
		}
		if err == nil {
			c.statements[sql] = statement
			result, err = statement.Exec(args...)
		}
	}
	if err != nil {
		err = fmt.Errorf("%.200s %v: %w", sql, args, err)
	}
	return result, err
}

// do runs statements until one fails.
func (c *client) do(statements ...string) error {
	for _, sql := range statements {
		if _, err := c.query(sql); err != nil {
			return err
		}
	}
	return nil
}

// change runs a write, which must affect that many rows.
func (c *client) change(rows int, sql string, args ...any) error {
	result, err := c.query(sql, args...)
	if err == nil && (result.AffectedRows != uint64(rows) || result.Columns != nil) {
		return fmt.Errorf("%s %v: affected %d rows and gave %v, want %d", sql, args, result.AffectedRows, result.Strings(), rows)
	}
	return err
}

// expect runs a query, whose rows must print as want.
func (c *client) expect(want, sql string, args ...any) error {
	result, err := c.query(sql, args...)
	if got := fmt.Sprint(result.Strings()); err == nil && got != want {
		return fmt.Errorf("%s %v: got %.300s, want %s", sql, args, got, want)
	}
	return err
}

// commit runs work in a transaction. It reports whether the outcome is unknown.
func (c *client) commit(work func() error) (inDoubt bool, err error) {
	if err = c.do("BEGIN"); err == nil {
		c.persists = true
		err = work()
		c.persists = false
	}
	if err != nil {
		return false, err
	}
	err = c.do("COMMIT")
	return err != nil && codeOf(err) == closed, err
}

// doubtful reports whether an autocommit write that ended so may have taken effect.
func doubtful(err error) bool {
	return err != nil && (codeOf(err) == closed || codeOf(err) == codec.ErNetRead)
}
