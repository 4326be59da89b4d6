package conformance

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

// Test runs each case as a subtest. Those named in refused, as group/name, must
// be refused; all others must come out the same.
func (p *Pair) Test(t *testing.T, cases []Case, refused ...string) {
	t.Helper()
	for _, name := range refused {
		group, _, _ := strings.Cut(name, "/")
		if slices.ContainsFunc(cases, func(c Case) bool { return c.Group == group }) &&
			!slices.ContainsFunc(cases, func(c Case) bool { return c.String() == name }) {
			t.Errorf("%s is to be refused, but there is no such case", name)
		}
	}
	for _, c := range cases {
		t.Run(c.String(), func(t *testing.T) {
			want := Same
			if slices.Contains(refused, c.String()) {
				want = Refused
			}
			if skip := p.expect(t, c, want); skip != nil {
				t.Skip(skip)
			}
		})
	}
}

// Same checks that a statement succeeds with the same rows, in any order. With
// args it is prepared. Like the other checks, it runs as a case of its own.
func (p *Pair) Same(tb testing.TB, sql string, args ...any) {
	tb.Helper()
	p.Expect(tb, Same, Step{SQL: sql, Prepared: len(args) > 0, Params: args})
}

// Ordered is [Pair.Same] for a statement whose order is total.
func (p *Pair) Ordered(tb testing.TB, sql string, args ...any) {
	tb.Helper()
	p.Expect(tb, Same, Step{SQL: sql, Ordered: true, Prepared: len(args) > 0, Params: args})
}

// Fails checks that both sides answer a statement with the error code.
func (p *Pair) Fails(tb testing.TB, code uint16, sql string, args ...any) {
	tb.Helper()
	p.Expect(tb, Same, Step{SQL: sql, Error: code, Prepared: len(args) > 0, Params: args})
}

// Refuses checks that the proxy answers a statement with 1235 and changes nothing.
func (p *Pair) Refuses(tb testing.TB, sql string, args ...any) {
	tb.Helper()
	p.Expect(tb, Refused, Step{SQL: sql, Prepared: len(args) > 0, Params: args})
}

// Script checks that statements in the format of the cases come out the same.
// They need no "-- case:" line, and may be indented.
func (p *Pair) Script(tb testing.TB, script string) {
	tb.Helper()
	for _, c := range MustParse(tb, "script", script) {
		p.Expect(tb, Same, c.Steps...)
	}
}

// Expect checks the verdict of a case made of steps. If the reference is MariaDB
// and cannot run them, that is logged and the test goes on.
func (p *Pair) Expect(tb testing.TB, want Verdict, steps ...Step) {
	tb.Helper()
	if skip := p.expect(tb, Case{Steps: steps}, want); skip != nil {
		tb.Logf("not checked: %v", skip)
	}
}

// Setup runs statements on both sides and keeps their effect. They must succeed
// alike. Do not name lasting tables scratch_* or view_*: checks drop those.
func (p *Pair) Setup(tb testing.TB, statements ...string) {
	tb.Helper()
	session := p.Session()
	defer session.Close()
	for _, sql := range statements {
		outcome, err := session.Compare(Step{SQL: sql})
		if err != nil {
			tb.Fatal(err)
		}
		if outcome.Verdict != Same {
			tb.Fatal(outcome)
		}
	}
}

// expect runs a case and reports any other verdict than want. It returns why
// MariaDB could not serve as the reference, if so.
func (p *Pair) expect(tb testing.TB, c Case, want Verdict) (skip error) {
	tb.Helper()
	switch outcome, err := p.Run(c); {
	case p.MariaDB && errors.Is(err, ErrReference):
		return err
	case err != nil:
		tb.Error(err)
	case outcome.Verdict != want:
		tb.Errorf("want %v, got %v", want, outcome)
	}
	return nil
}
