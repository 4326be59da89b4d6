package conformance

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/wire"
)

// Pair is a proxy and its reference: a server of its own, set up like the
// shards. Cases that write must not run on it concurrently. To try other
// capabilities on the same data, copy it and change the copy's configurations.
type Pair struct {
	Proxy, Reference wire.Config
	MariaDB          bool // the reference is MariaDB

	tables []table // of the corpus, once loaded
}

// NewPair asks the reference what it is. An empty Database means shop, which is
// created on a side that lacks it.
func NewPair(proxy, reference wire.Config) (*Pair, error) {
	proxy.Database, reference.Database = cmp.Or(proxy.Database, "shop"), cmp.Or(reference.Database, "shop")
	p := &Pair{Proxy: proxy, Reference: reference}
	reference.Database = ""
	conn, err := wire.Dial(reference)
	if err != nil {
		return nil, fmt.Errorf("connecting to the reference: %w", err)
	}
	conn.Close()
	p.MariaDB = strings.Contains(conn.Greeting.Version, "MariaDB")
	return p, cmp.Or(p.ensureDatabase(p.Reference), p.ensureDatabase(p.Proxy))
}

func (p *Pair) ensureDatabase(config wire.Config) error {
	conn, err := wire.Dial(config)
	if err == nil {
		conn.Close()
	} else if codec.ErrorCode(err) == codec.ErBadDB {
		create := fmt.Sprintf("CREATE DATABASE `%s` COLLATE utf8mb4_0900_ai_ci", config.Database)
		config.Database = ""
		_, err = p.ask(config, create)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", config.Addr, err)
	}
	return nil
}

// ask runs one statement on a connection of its own.
func (p *Pair) ask(config wire.Config, sql string) ([]wire.Result, error) {
	s := p.side(config)
	defer s.close()
	return s.run(Step{SQL: sql})
}

// Load drops the corpus's tables on both sides, and creates and fills them.
// Without it a Pair compares statements on whatever tables the caller makes.
func (p *Pair) Load() (err error) {
	if p.tables, err = corpusTables(); err != nil {
		return err
	}
	all := footprint{tables: p.tables, recreate: true}
	return cmp.Or(p.restore(p.Reference, all), p.restore(p.Proxy, all))
}

// Run returns the worst outcome of a case's statements and of the corpus tables
// that it may have changed, and then puts those back.
func (p *Pair) Run(c Case) (Outcome, error) {
	worst, playErr := p.play(c)
	touched := p.footprint(c)
	inDoubt := worst.Verdict == Error
	for _, t := range touched.tables {
		if outcome := p.compareTable(t.name, inDoubt); outcome.Verdict > worst.Verdict {
			worst = outcome
		}
	}
	if err := cmp.Or(p.restore(p.Proxy, touched), p.restore(p.Reference, touched)); err != nil {
		return worst, fmt.Errorf("after %v\n%w", worst, err)
	}
	if playErr == nil && p.MariaDB && worst.Verdict != Same {
		return worst, p.rehearse(c, touched) // the reference may not have seen every statement
	}
	return worst, playErr
}

var (
	reads    = regexp.MustCompile(`(?i)^(\(|SELECT|WITH)`)
	stateful = regexp.MustCompile(`(?i)@|_ROWS|ROW_COUNT|INSERT_ID`)
)

// play runs a case's statements. After one that differs it goes on only if none
// can depend on another.
func (p *Pair) play(c Case) (worst Outcome, err error) {
	dependent := slices.ContainsFunc(c.Steps, func(s Step) bool {
		return !reads.MatchString(s.SQL) || stateful.MatchString(s.SQL)
	})
	session := p.Session()
	defer session.Close()
	for i, step := range c.Steps {
		outcome, err := session.Compare(step)
		if err != nil {
			return worst, err
		}
		if i == 0 || outcome.Verdict > worst.Verdict {
			worst = outcome
		}
		if dependent && outcome.Verdict != Same && outcome.Verdict != Columns {
			break
		}
	}
	return worst, nil
}

// rehearse checks that the reference alone can run a case as it is written.
func (p *Pair) rehearse(c Case, touched footprint) (err error) {
	reference := p.side(p.Reference)
	for _, step := range c.Steps {
		_, answer := reference.run(step)
		if err = step.check(answer); err != nil {
			break
		}
	}
	reference.close()
	return cmp.Or(p.restore(p.Reference, touched), err)
}

// compareTable also proves that a refusal changed nothing. A statement that ended
// in an unexpected error leaves the table in doubt, so a difference is no worse.
func (p *Pair) compareTable(name string, inDoubt bool) Outcome {
	sql := "SELECT * FROM " + name
	if name == "tickets" {
		sql = "SELECT customer_id, subject, priority FROM tickets" // generated ids may differ
	}
	step := Step{SQL: sql + " /* after the case */"}
	got, gotErr := p.ask(p.Proxy, sql)
	want, wantErr := p.ask(p.Reference, sql)
	outcome := Outcome{Wrong, step.SQL, fmt.Sprintf("%s, want %s", describe(gotErr), describe(wantErr))}
	switch code := codec.ErrorCode(gotErr); {
	case code != 0 && code == codec.ErrorCode(wantErr):
		return Outcome{}
	case gotErr == nil && wantErr == nil:
		if outcome = Judge(step, got, want); outcome.Verdict != Wrong {
			return Outcome{}
		}
	}
	if gotErr != nil || inDoubt {
		outcome.Verdict = Error
	}
	return outcome
}
