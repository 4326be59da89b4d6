package gtid

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func parse(t *testing.T, text string) Set {
	t.Helper()
	set, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestContains(t *testing.T) {
	for _, c := range []struct {
		have, want string
		contains   bool
	}{
		{"", "", true},
		{"", "a-1:1", false},
		{"A-1:1-5:6-9,\nb-2:3", "a-1:2-8,b-2:3", true},
		{"a-1:1-5:7-9", "a-1:1-9", false},
		{"a-1:1-5:tag:1-2", "a-1:tag:2", true},
		{"a-1:1-5", "a-1:tag:2", false},
		{"0-1-100,7-2-5", "0-2-99", true},
		{"0-1-100", "0-1-100,7-2-5", false},
	} {
		if got := parse(t, c.have).Contains(parse(t, c.want)); got != c.contains {
			t.Errorf("%q contains %q: got %t", c.have, c.want, got)
		}
	}
}

func TestAgainstBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(spans int) (Set, uint32) {
		text, bits := "u", uint32(0)
		for range spans {
			first := 1 + random.IntN(12)
			last := first + random.IntN(4)
			text, bits = text+fmt.Sprintf(":%d-%d", first, last), bits|(1<<(last+1)-1<<first)
		}
		return parse(t, text), bits
	}
	for range 5000 {
		a, aBits := draw(5)
		b, bBits := draw(2)
		var through uint64
		for aBits&(2<<through) != 0 {
			through++
		}
		if a.Contains(b) != (bBits&^aBits == 0) || a.Through("u") != through {
			t.Fatalf("%v and %v: contains %t, through %d", a, b, a.Contains(b), a.Through("u"))
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"a", "a:", "a:5-1", "a:1-2-3", "0-1", "0-1-x", "a:99999999999999999999"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestNumber(t *testing.T) {
	for _, c := range []struct {
		report, source string
		want           uint64
	}{
		{"a-1:17", "a-1", 17}, {"a-1:3-4", "a-1", 4}, {"0-5-812", "0", 812},
		{"10-5-812", "1", 0}, {"a-1:tag:3", "a-1", 0}, {"a-1:3,b-2:9", "a-1", 0}, {"", "0", 0},
	} {
		if n, ok := Number([]byte(c.report), c.source); n != c.want || ok != (c.want != 0) {
			t.Errorf("%q from %q: got %d, %t", c.report, c.source, n, ok)
		}
	}
}
