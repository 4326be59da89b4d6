//go:build soak

// Package soak runs mixed workloads through two instances for a long time,
// while one fault follows another. `make soak` runs it.
package soak

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/test/harness"
)

var (
	duration = flag.Duration("duration", 20*time.Minute, "how long new faults begin")
	seedFlag = flag.Uint64("seed", 0, "chooses the faults and the statements; 0 draws one")
	calm     = flag.Duration("calm", 3*time.Second, "the time between faults, in which nothing may fail")
	chosen   = flag.String("faults", "", "a regular expression for the names of the faults to use")
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestSoak(t *testing.T) {
	seed := cmp.Or(*seedFlag, rand.Uint64N(1e9)+1)
	t.Logf("seed %d, for %v", seed, *duration)
	deck := slices.DeleteFunc(faults(), func(f fault) bool { return !regexp.MustCompile(*chosen).MatchString(f.name) })
	if len(deck) == 0 {
		t.Fatalf("no fault is named like %q", *chosen)
	}

	s := newSite(t, seed)
	defer s.record.print()
	defer s.crowd.stop()

	// What is made on first use is no leak, so the footprints are taken after some work.
	s.crowd.start()
	s.progress(5)
	s.crowd.stop()
	before := s.footprintsAtRest()

	s.crowd.start()
	for i, end := 0, time.Now().Add(*duration); time.Now().Before(end); i++ {
		if i%len(deck) == 0 {
			s.random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		s.survive(deck[i%len(deck)])
	}
	s.crowd.stop()

	s.auditLocks()
	s.auditRows()
	s.auditCopies()
	s.auditCoverage()
	s.auditFootprints(before)
}

// survive stages a fault, which explains errors until every client has worked
// again. After that, each must go on working without any.
func (s *site) survive(f fault) {
	began, violations := time.Now(), s.record.violations()
	s.excuse = s.record.open(f.name, f.explains)
	f.stage(s)
	healed := time.Now()
	s.progress(2)
	s.record.close(s.excuse)
	s.t.Logf("%s %s: took %.1f s, and all clients worked %.1f s later", began.Format(time.TimeOnly), f.name,
		healed.Sub(began).Seconds(), time.Since(healed).Seconds())

	s.countBatches()
	time.Sleep(*calm)
	s.progress(1)
	s.countBatches()
	if s.record.violations() == violations {
		s.record.count(survived, f.name)
	}
}
