package operations

import (
	"errors"
	"fmt"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

func TestKillThroughAnotherInstance(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Options{Config: `users.other = { password = "other", databases = ["shop"] }`})
	pooled := harness.NewDatabase(t, c.Servers[0])
	onlyPool := fmt.Sprintf(`databases.shop.shards = ["a/%s"]`, pooled)
	for name, pair := range map[string][2]*harness.Proxy{"sharded": {c.Proxy, c.AnotherProxy("")}, "pooled": {c.AnotherProxy(onlyPool), c.AnotherProxy(onlyPool)}} {
		t.Run(name, func(t *testing.T) {
			victim, killer, stranger := dial(t, pair[0], "app"), dial(t, pair[1], "app"), dial(t, pair[1], "other")
			id := victim.Greeting.ConnectionID
			if other := killer.Greeting.ConnectionID; id>>21 == other>>21 || max(id, other) >= 1<<30 {
				t.Fatalf("the ids are %d and %d, which should have leased prefixes that differ", id, other)
			}
			harness.Refuses(t, killer, codec.ErNoSuchThread, "KILL 12345")
			if tables := harness.Query(t, c.Shards[0].DB, "SHOW TABLES FROM "+pooled); name == "pooled" && len(tables) > 0 {
				t.Errorf("a database that is only pooled has been given %v", tables)
			}
			reload(t, pair[0], "hosts.a.max_connections = 50")

			harness.Must(t, victim.Send(wire.QueryPayload("SELECT SLEEP(60) AS "+name+"_victim")))
			awaitStatement(t, c, name+"_victim")
			harness.Refuses(t, stranger, codec.ErKillDenied, fmt.Sprint("KILL ", id))
			run(t, killer, fmt.Sprint("KILL QUERY ", id))
			if results, err := victim.Read(); codec.ErrorCode(err) != codec.ErQueryInterrupted && (err != nil || results[0].Cell(0, 0) != "1") {
				t.Fatalf("the sleep ended with %v, %v", results, err)
			}
			harness.Gives(t, victim, "SELECT 7", "7")
			run(t, killer, fmt.Sprint("KILL ", id))
			if _, err := victim.Query("SELECT 1"); !errors.Is(err, wire.ErrBroken) {
				t.Errorf("after KILL: %v", err)
			}
		})
	}
}
