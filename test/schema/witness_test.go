package schema_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/caracal-proxy/caracal/test/harness"
)

func TestWritesToOtherHostsOutlastTheFirst(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Options{TwoHosts: true, Links: true, Tables: `w = { key = "id", rule = "mod" }`})
	cutOff := c.Conn()
	harness.Exec(t, cutOff, "CREATE TABLE w (id INT PRIMARY KEY, v INT)", "INSERT INTO w VALUES (2, 0)")
	c.Links[0].Cut()

	// By the time that the instance's row has expired, its lease is long gone.
	harness.Eventually(t, func() error {
		if harness.Query(t, c.Shards[0].DB, "SELECT COUNT(*) FROM _caracal_instances WHERE expires > UTC_TIMESTAMP(6)")[0][0] != "0" {
			return errors.New("the instance still counts as alive")
		}
		return try(cutOff, "UPDATE w SET v = 1 WHERE id = 2")
	})
	expect(t, c.Shards[2].DB, "SELECT v FROM w", "[[1]]")

	// Another instance does reach the first host, and gives the values of a row a new meaning.
	other := c.AnotherProxy(fmt.Sprintf("hosts.a.servers = [%q]", c.Servers[0].Addr))
	harness.Exec(t, other.Conn(), "ALTER TABLE w MODIFY v INT FIRST")
	if try(cutOff, "INSERT INTO w VALUES (6, 1)") == nil {
		t.Error("an instance with an old catalog placed a row")
	}
	c.Links[0].Restore()
	harness.Eventually(t, func() error { return try(cutOff, "INSERT INTO w VALUES (6, 1)") })
	expect(t, c.Shards[1].DB, "SELECT id, v FROM w", "[[1 6]]")
}
