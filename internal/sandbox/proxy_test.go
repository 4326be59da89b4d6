package sandbox

import (
	"os"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/internal/config"
)

func TestMergedDocumentsMakeAConfiguration(t *testing.T) {
	text, err := mergeTOML([]string{
		HostTOML("a", "db:1"),
		DatabaseTOML("shop", []string{"a/s0", "a/s1"}, `t = { key = "day", rule = "r" }`),
		"hosts.a.user = 'other'\nrules.r = { type = 'range', bounds = [2024-04-01] }",
	})
	must(t, err)
	c, err := config.Parse("merged", text)
	must(t, err)
	host, bound := c.Hosts["a"], c.Databases["shop"].Tables["t"].Rule.Bounds[0]
	if host.User != "other" || host.Password != Password || bound != time.Date(2024, 4, 1, 0, 0, 0, 0, time.UTC) {
		t.Errorf("got:\n%s", text)
	}
}

func TestUsageSeesMemoryAndCPU(t *testing.T) {
	const size = 64 << 20
	before, err := ReadUsage(os.Getpid())
	must(t, err)
	block := make([]byte, size)
	for i := 0; i < size; i += 1024 {
		block[i] = 1
	}
	after, err := ReadUsage(os.Getpid())
	must(t, err)
	if after.CPU <= before.CPU || after.PeakRSS < after.RSS || after.RSS < size {
		t.Errorf("%+v, then %+v", before, after)
	}
}
