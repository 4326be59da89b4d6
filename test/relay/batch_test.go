package relay_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

// load runs a function over and over on many clients, until the test ends.
func load(t *testing.T, c *harness.Cluster, clients int, each func(conn *wire.Conn, client, round int) error) (rounds *atomic.Int64) {
	var group errgroup.Group
	var stop atomic.Bool
	rounds = new(atomic.Int64)
	for client := range clients {
		conn := harness.Dial(t, c.Login(codec.CapDeprecateEOF*codec.Capability(client%2)))
		group.Go(func() error {
			for round := 0; !stop.Load(); round++ {
				if err := each(conn, client, round); err != nil {
					rounds.Store(1 << 40) // nobody need wait any longer
					return fmt.Errorf("client %d, round %d: %w", client, round, err)
				}
				rounds.Add(1)
			}
			return nil
		})
	}
	t.Cleanup(func() { stop.Store(true); harness.Must(t, group.Wait()) })
	return rounds
}

func awaitRounds(t *testing.T, rounds *atomic.Int64, more int64) {
	t.Helper()
	for goal, seen := rounds.Load()+more, int64(0); seen < min(goal, 1<<40); {
		harness.Eventually(t, func() error {
			last := seen
			if seen = rounds.Load(); seen == last {
				return errors.New("the clients are stuck")
			}
			return nil
		})
	}
}

// ownReply asks for a value that no other client or round would get.
func ownReply(conn *wire.Conn, client, round int) error {
	id, tag := (client+round)%itemRows, fmt.Sprint(client, "/", round)
	var results []wire.Result
	var err error
	if client%4 < 2 {
		results, err = conn.Query(fmt.Sprintf("SELECT CONCAT('%s', '=', v) FROM item WHERE id = %d", tag, id))
	} else {
		results, err = conn.QueryPrepared("SELECT CONCAT(?, '=', v) FROM item WHERE id = ?", tag, id)
	}
	if err == nil && results[0].Cell(0, 0) != fmt.Sprint(tag, "=", 10*id) {
		err = fmt.Errorf("got %v", results[0].Strings())
	}
	return err
}

func TestReadsOfManyClientsShareAWrite(t *testing.T) {
	c := itemCluster(t, harness.Options{Links: true, Config: "server.loops = 1"})
	// One statement's end, then the next one's header: both were in one read.
	const sql = "SELECT v + 1 FROM item WHERE id = 1"
	size := len(sql) + len("\x03``.") + len(c.Shards[1].Name)
	shared := c.Links[0].On(harness.Trigger{Text: "id = 1" + string([]byte{byte(size), 0, 0, 0, 3}), InOneRead: true}, func() {})
	rounds := load(t, c, 16, func(conn *wire.Conn, _, _ int) error { _, err := conn.Exec(sql); return err })
	harness.Eventually(t, func() error {
		select {
		case <-shared:
			return nil
		default:
			return fmt.Errorf("no batch in %d statements", rounds.Load())
		}
	})
}

func TestBatchingIsInvisible(t *testing.T) {
	c := itemCluster(t, harness.Options{Config: "server.loops = 1"})
	rounds := load(t, c, 16, func(conn *wire.Conn, client, round int) error {
		if rand.New(rand.NewPCG(uint64(client), uint64(round))).IntN(8) > 0 {
			return ownReply(conn, client, round)
		}
		// One shape that is mostly quick and small, and sometimes not.
		text, times, factor, wantCode, wantWarnings := "7", 1, 1, uint16(0), 0
		switch round % 97 {
		case 1:
			text, wantWarnings = "7x", 1
		case 2:
			factor, wantCode = 1<<62, codec.ErDataOutOfRange
		case 3:
			times = 200000
		}
		result, err := conn.Exec(fmt.Sprintf("SELECT REPEAT('%s' + 0, %d), v * %d FROM item WHERE id = 2", text, times, factor))
		if codec.ErrorCode(err) != wantCode || err == nil && (result.Cell(0, 0) != strings.Repeat("7", times) || int(result.Warnings) != wantWarnings) {
			return fmt.Errorf("%d warnings, error %v", result.Warnings, err) //nolint:errorlint // it may be nil
		}
		return nil
	})
	awaitRounds(t, rounds, 6000)
}

func TestStalledBatchHoldsUpNobodyElse(t *testing.T) {
	c := itemCluster(t, harness.Options{Config: "server.loops = 1"})
	harness.Exec(t, c.Shards[0].DB, "CREATE TABLE locked (id INT PRIMARY KEY)", "INSERT INTO locked VALUES (1)")
	victims := load(t, c, 4, func(conn *wire.Conn, _, _ int) error {
		_, err := conn.Value("SELECT id FROM locked WHERE id = 1")
		return err
	})
	bystanders := new([8]atomic.Int64)
	load(t, c, len(bystanders), func(conn *wire.Conn, client, round int) error {
		bystanders[client].Add(1)
		return ownReply(conn, client, round)
	})
	locker := harness.Conn(t, c.Shards[0].DB)
	for range 3 {
		awaitRounds(t, victims, 400)
		harness.Exec(t, locker, "LOCK TABLES locked WRITE")
		for i := range bystanders {
			awaitRounds(t, &bystanders[i], 20)
		}
		harness.Exec(t, locker, "UNLOCK TABLES")
	}
}
