package manual_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/internal/partition"
	"github.com/caracal-proxy/caracal/internal/sandbox"
	"github.com/caracal-proxy/caracal/test/harness"
)

// TestRuleKeys compares the table of Mycat's rules with the types that exist.
func TestRuleKeys(t *testing.T) {
	_, chapter, _ := strings.Cut(read(t, "docs/placement.md"), "\n## Mycat's rules")
	chapter, _, _ = strings.Cut(chapter, "\n## ")
	var types []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|[^|]*\\|([^|]*)\\|").FindAllStringSubmatch(chapter, -1)[1:] {
		types = append(types, row[1])
		listed, want := slices.Sorted(slices.Values(parse("", []byte(row[2])).spans)), slices.Sorted(slices.Values(partition.Keys(row[1])))
		if !slices.Equal(listed, want) {
			t.Errorf("%s is listed with %v, and takes %v", row[1], listed, want)
		}
	}
	if slices.Sort(types); !slices.Equal(types, partition.Types()) {
		t.Errorf("listed are %v, and there are %v", types, partition.Types())
	}
}

// TestPasswordHashes logs in with the hashes that the manual's statements make.
func TestPasswordHashes(t *testing.T) {
	server := harness.HostA(t)
	var users []string
	for _, sql := range parse("", []byte(read(t, "docs/configuration.md"))).spans {
		if !strings.HasPrefix(sql, "SELECT ") || server.Flavor == sandbox.MariaDB && strings.Contains(sql, "mysql.user") {
			continue
		}
		hash := harness.Query(t, server.DB(), strings.ReplaceAll(sql, "secret", sandbox.Password))[0][0]
		users = append(users, fmt.Sprintf("users.u%d = { password_hash = %q, databases = ['shop'] }", len(users), hash))
	}
	if len(users) == 0 {
		t.Fatal("the page has no statement that makes a hash")
	}
	c := harness.NewCluster(t, harness.Options{Config: strings.Join(users, "\n")})
	for i := range users {
		harness.Exec(t, harness.Open(t, fmt.Sprintf("u%d:%s@tcp(%s)/shop", i, sandbox.Password, c.Addr)), "DO 1")
	}
}
