package transactions

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

const (
	accounts = 400
	opening  = 1000 // each account's balance
)

// bank is two instances over two hosts. Only the victim goes through the links.
type bank struct {
	*harness.Cluster
	victim, survivor *sql.DB

	lastID       atomic.Int64
	acknowledged atomic.Int64
	mu           sync.Mutex
	fates        map[string]fate // by transfer
	torn         error
}

type fate int

const (
	unknown fate = iota // the connection broke during COMMIT
	committed
	refused
)

// The keepalive makes the servers wait 90 s for a silent instance, so that only
// the commit's own precautions can get a frozen one's branches finished in time.
const bankConfig = `
hosts.a.keepalive = "30s"
hosts.b.keepalive = "30s"`

func newBank(t *testing.T, servers []*sandbox.Server) *bank {
	t.Helper()
	b := &bank{fates: map[string]fate{}, Cluster: harness.NewCluster(t, harness.Options{
		TwoHosts: true, Servers: servers, Links: true, Config: bankConfig,
		Tables: `accounts = { key = "id", rule = "mod" }` + "\n" + `moves = { key = "account", rule = "mod" }`,
	})}
	b.victim = b.DB()
	harness.Exec(t, b.victim, "CREATE TABLE accounts (id INT PRIMARY KEY, balance INT NOT NULL)",
		"CREATE TABLE moves (transfer INT, account INT, amount INT NOT NULL, PRIMARY KEY (transfer, account))",
		"INSERT INTO accounts VALUES "+values(accounts, opening))
	return b
}

func (b *bank) addSurvivor() {
	b.survivor = b.AnotherProxy(sandbox.HostTOML("a", b.Servers[0].Addr) + "\n" + sandbox.HostTOML("b", b.Servers[1].Addr)).DB()
}

// transfer moves money between the hosts. The first account's host decides.
func (b *bank) transfer(db *sql.DB, first, second, amount int) {
	id := strconv.FormatInt(b.lastID.Add(1), 10)
	result := refused
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.fates[id] = result
	}()
	tx, err := db.Begin()
	if err != nil {
		return
	}
	defer func() { _ = tx.Rollback() }()
	for _, statement := range []string{
		fmt.Sprintf("UPDATE accounts SET balance = balance - %d WHERE id = %d", amount, first),
		fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id = %d", amount, second),
		fmt.Sprintf("INSERT INTO moves VALUES (%s, %d, -%d), (%[1]s, %[4]d, %[3]d)", id, first, amount, second),
	} {
		if _, err := tx.Exec(statement); err != nil {
			return
		}
	}
	switch err := tx.Commit(); {
	case err == nil:
		result = committed
		b.acknowledged.Add(1)
	case harness.Code(err) == 0:
		result = unknown
	}
}

// snapshot adds up the balances, a host at a time. It records a wrong total.
func (b *bank) snapshot(db *sql.DB) error {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	defer func() {
		_, _ = harness.TryQuery(conn, "ROLLBACK")
		_ = conn.Close()
	}()
	if _, err := harness.TryQuery(conn, "START TRANSACTION WITH CONSISTENT SNAPSHOT"); err != nil {
		return err
	}
	rows, err := harness.TryQuery(conn, "SELECT balance FROM accounts")
	if total := sum(rows); err == nil && total != accounts*opening {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.torn = fmt.Errorf("a snapshot adds up to %d", total)
	}
	return err
}

// trade keeps transfers and snapshots going through both instances until stop is
// called. The victim's are all decided on host a, so that its steps can be named.
func (b *bank) trade(seed uint64) (stop func()) {
	var running sync.WaitGroup
	var stopped atomic.Bool
	repeat := func(f func()) {
		running.Go(func() {
			for !stopped.Load() {
				f()
				time.Sleep(40 * time.Millisecond)
			}
		})
	}
	for i, db := range []*sql.DB{b.victim, b.victim, b.survivor, b.survivor} {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		repeat(func() {
			first, second := 4*random.IntN(accounts/4)+random.IntN(2), 4*random.IntN(accounts/4)+2+random.IntN(2)
			if i == 3 {
				first, second = second, first
			}
			b.transfer(db, first, second, 1+random.IntN(9))
		})
		if i%2 == 0 {
			repeat(func() { _ = b.snapshot(db) }) // it may fail, but not be torn
		}
	}
	return sync.OnceFunc(func() {
		stopped.Store(true)
		running.Wait()
	})
}

// audit checks the books on the servers themselves.
func (b *bank) audit() error {
	errs := []error{noBranches(b.Cluster)}
	total, moves := 0, map[string]int{}
	for _, shard := range b.Shards {
		balances, err := harness.TryQuery(shard.DB, "SELECT balance FROM accounts")
		total += sum(balances)
		transfers, err2 := harness.TryQuery(shard.DB, "SELECT transfer FROM moves")
		for _, row := range transfers {
			moves[row[0]]++
		}
		errs = append(errs, err, err2)
	}
	if total != accounts*opening {
		errs = append(errs, fmt.Errorf("the total is %d", total))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, fate := range b.fates {
		if n := moves[id]; n == 1 || fate == committed && n == 0 || fate == refused && n > 0 {
			errs = append(errs, fmt.Errorf("transfer %s is %s, and on %d hosts", id, [...]string{"in doubt", "acknowledged", "refused"}[fate], n))
		}
	}
	return errors.Join(append(errs, b.torn)...)
}

// step is a moment in the victim's commit.
type step struct {
	name string
	host int
	harness.Trigger
}

func commitSteps() (steps []step) {
	for _, s := range []step{
		{"decision", 0, harness.Trigger{Text: "(id,decided)"}},
		{"prepare", 1, harness.Trigger{Text: "XA PREPARE"}},
		{"commit point", 0, harness.Trigger{Text: "\x03COMMIT"}},
		{"branch commit", 1, harness.Trigger{Text: "XA COMMIT"}},
	} {
		before, after := s, s
		before.name, after.name, after.After = "before "+s.name, "after "+s.name, true
		steps = append(steps, before, after)
	}
	return steps
}

// fault is a way to stop a commit. Recovery must need nothing but repair, if
// that is set; heal only brings the victim back for the next step.
type fault struct {
	name                 string
	strike, repair, heal func(b *bank, host int)
}

// killAt kills the victim, and with it what a link is holding back.
func (b *bank) killAt(host int) {
	b.Kill()
	b.Links[host].Drop()
}

func TestBank(t *testing.T) {
	steps := commitSteps()
	durable := []string{"--innodb-flush-log-at-trx-commit=1", "--log-bin=binlog", "--sync-binlog=1"}
	killProxy := fault{
		name:   "kill proxy",
		strike: func(b *bank, host int) { b.killAt(host) },
		heal:   func(b *bank, _ int) { b.Restart() },
	}
	cutLink := fault{
		name:   "cut link",
		strike: func(b *bank, host int) { b.Links[host].Cut() },
		heal:   func(b *bank, host int) { b.Links[host].Restore() },
	}
	freezeProxy := fault{
		name: "freeze proxy",
		// What the link is holding back must stay unsent, too.
		strike: func(b *bank, host int) { b.Freeze(); b.Links[host].Freeze() },
		heal:   func(b *bank, host int) { b.Thaw(); b.Links[host].Restore() },
	}
	lanes := map[string]func(*testing.T){
		"kill server": func(t *testing.T) {
			servers := []*sandbox.Server{harness.NewServer(t, durable...), harness.NewServer(t, durable...)}
			runFault(t, servers, steps, fault{
				strike: func(b *bank, host int) { b.Servers[host].Kill() },
				repair: func(b *bank, host int) {
					if err := b.Servers[host].Restart(); err != nil {
						t.Error(err)
					}
				},
			})
		},
		killProxy.name:     func(t *testing.T) { runFault(t, nil, steps, killProxy) },
		cutLink.name:       func(t *testing.T) { runFault(t, nil, steps, cutLink) },
		"without recovery": withoutRecovery,
	}
	for i, some := range [][]step{steps[:3], steps[3:6], steps[6:]} {
		lanes[fmt.Sprint(freezeProxy.name, " ", i+1)] = func(t *testing.T) { runFault(t, nil, some, freezeProxy) }
	}
	together(t, lanes)
}

func runFault(t *testing.T, servers []*sandbox.Server, steps []step, f fault) {
	b := newBank(t, servers)
	b.addSurvivor()
	for i, s := range steps {
		ok := t.Run(s.name, func(t *testing.T) {
			stop := b.trade(uint64(i))
			defer stop()
			heal := sync.OnceFunc(func() {
				if f.heal != nil {
					f.heal(b, s.host)
				}
			})
			defer heal()
			b.awaitTransfers(t, 4)
			await(t, b.Links[s.host].On(s.Trigger, func() { f.strike(b, s.host) }))
			if f.repair != nil {
				f.repair(b, s.host)
			}
			struck := time.Now()
			harness.Eventually(t, func() error { return errors.Join(b.snapshot(b.survivor), noBranches(b.Cluster)) })
			t.Logf("recovered after %v", time.Since(struck).Round(10*time.Millisecond))
			heal()
			b.awaitTransfers(t, 4)
			stop()
			harness.Eventually(t, b.audit)
		})
		if !ok {
			return
		}
	}
}

func (b *bank) awaitTransfers(t *testing.T, n int64) {
	t.Helper()
	goal := b.acknowledged.Load() + n
	harness.Eventually(t, func() error {
		if b.acknowledged.Load() < goal {
			return errors.New("no transfers go through")
		}
		return nil
	})
}

// withoutRecovery shows that the audit can fail, and that it is recovery that
// keeps it from failing. The links blind the instance to prepared branches.
func withoutRecovery(t *testing.T) {
	b := newBank(t, nil)
	for _, link := range b.Links {
		link.Tap(func(read []byte) { copy(read, bytes.ReplaceAll(read, []byte("XA RECOVER"), []byte("DO 0      "))) })
	}
	b.Links[1].On(harness.Trigger{Text: "XA COMMIT"}, func() { b.killAt(1) })
	b.transfer(b.victim, 0, 2, 5)
	b.Restart()
	time.Sleep(5 * time.Second)
	err := b.audit()
	for _, want := range []string{"prepared", "the total is", "on 1 hosts"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the audit says %v, want %q in it", err, want)
		}
	}
	for _, link := range b.Links {
		link.Tap(nil)
	}
	harness.Eventually(t, b.audit)
	if rows := harness.Query(t, b.Shards[2].DB, "SELECT amount FROM moves"); !slices.Equal(rows[0], []string{"5"}) {
		t.Errorf("the branch came out as %v", rows)
	}
}
