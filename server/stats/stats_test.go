package stats

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/router/scan"
)

func scanned(t *testing.T, sql string) *scan.Statement {
	t.Helper()
	var st scan.Statement
	if _, err := st.Scan([]byte(sql), scan.Mode{}); err != nil {
		t.Fatal(err)
	}
	return &st
}

func TestTextHasNoValues(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT  a.b,COUNT(*) FROM t /* secret */ WHERE x='secret' -- secret": "select: SELECT a.b, COUNT(*) FROM t WHERE x = ?",
		`SELECT /*+ SET_VAR(a='secret') */ "secret", 0x5e, 1e3`:               "select: SELECT /*+ … */ ?, …",
		"DELETE FROM t WHERE id IN (1, ?, 3)":                                 "delete: DELETE FROM t WHERE id IN (?, …)",
		"INSERT t VALUES (1,NOW()),(2,f('s')) ON DUPLICATE KEY UPDATE n=7":    "insert: INSERT t VALUES (?, NOW()), … ON DUPLICATE KEY UPDATE n = ?",
		"WITH c AS (SELECT 1) UPDATE t SET n = /*!80000 5 */ 6":               "update: WITH c AS (SELECT ?) UPDATE t SET n = ?",
		"CREATE USER u IDENTIFIED BY 'secret'":                                "ddl: CREATE USER u IDENTIFIED BY ?",
		"DO " + strings.Repeat("x", 5000):                                     "other: DO " + strings.Repeat("x", maxText-3) + " …",
	} {
		if st := scanned(t, sql); fmt.Sprint(kindOf(st), ": ", textOf(st)) != want {
			t.Errorf("%.80s\n got: %v: %s\nwant: %s", sql, kindOf(st), textOf(st), want)
		}
	}
}

func TestShapesAndCodesAreBounded(t *testing.T) {
	r := NewRecorder(nil)
	cheap := r.List(NewShape("d", scanned(t, "SELECT cheap")))
	r.Record(r.List(NewShape("d", scanned(t, "SELECT costly"))), &Trace{}, time.Hour, 0)
	for i := range 3 * maxShapes {
		r.Record(r.List(NewShape("d", scanned(t, fmt.Sprint("SELECT c", i)))), &Trace{}, time.Millisecond, uint16(i+1))
	}
	if len(r.shapes) > maxShapes || len(r.Errors) > maxCodes+1 || r.Failed() != 3*maxShapes || cheap.listed {
		t.Errorf("%d shapes, %d codes, %d errors", len(r.shapes), len(r.Errors), r.Failed())
	}
	r.Record(r.List(cheap), &Trace{}, time.Minute, 0)
	ranking := Ranking{}
	ranking.Add(r)
	ranking.Add(r)
	if top := ranking.Top(2); top[0].Text != "SELECT costly" || top[0].Time != 2*time.Hour || top[1].Text != "SELECT cheap" {
		t.Errorf("the top is %+v and %+v", top[0], top[1])
	}
}

func TestSlowLogIsRateLimited(t *testing.T) {
	var log bytes.Buffer
	r, now := NewRecorder(slog.New(slog.NewTextHandler(&log, nil))), time.Now()
	for range 500 {
		r.RecordSlow(Slow{}, &Trace{}, now)
	}
	r.RecordSlow(Slow{}, &Trace{}, now.Add(time.Second))
	if strings.Count(log.String(), "\n") != linesPerSecond+1 || !strings.Contains(log.String(), "omitted=495") || len(r.Latest()) != keptSlow {
		t.Errorf("%d are kept, and the log is\n%s", len(r.Latest()), &log)
	}
}

func TestQuantile(t *testing.T) {
	var h Histogram
	for range 90 {
		h.observe(7 * ms)
	}
	before := h
	for range 10 {
		h.observe(time.Hour)
	}
	if got := fmt.Sprint(h.Quantile(0.45), h.Quantile(0.99), h.Since(before).Quantile(0.5), h.Since(h).Quantile(0.5)); got != "7.5ms 1m0s 1m0s 0s" {
		t.Error(got)
	}
}
