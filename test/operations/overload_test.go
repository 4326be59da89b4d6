package operations

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

func TestOverload(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	c := harness.NewCluster(t, harness.Options{Config: fmt.Sprintf("[server]\nmax_clients = 3\nmax_packet = %d\nmemory_limit = %[1]d", limit)})
	conn, hog := dial(t, c.Proxy, "app"), dial(t, c.Proxy, "app")
	bulk := strings.Repeat("x", limit*3/4)
	large := "SELECT LENGTH('" + bulk + "')"
	eventually := func(t *testing.T, code uint16, try func() error) {
		t.Helper()
		harness.Eventually(t, func() error {
			if err := try(); codec.ErrorCode(err) != code || errors.Is(err, wire.ErrBroken) {
				return errors.Join(err, fmt.Errorf("want code %d", code))
			}
			return nil
		})
	}
	askLarge := func() error { _, err := conn.Query(large); return err }

	t.Run("clients", func(t *testing.T) {
		last := dial(t, c.Proxy, "app")
		connect := func() error {
			extra, err := wire.Dial(login(c.Addr, "app"))
			if err == nil {
				extra.Close()
			}
			return err
		}
		eventually(t, codec.ErConCount, connect)
		last.Close()
		eventually(t, 0, connect)
	})
	reload(t, c.Proxy, "server.max_clients = 100")
	t.Run("long data", func(t *testing.T) {
		held, err := hog.Prepare("SELECT LENGTH(?)")
		harness.Must(t, err)
		harness.Must(t, held.SendLongData(0, []byte(bulk[:limit/4])))
		harness.Must(t, held.SendLongData(0, []byte(bulk[:limit/4])))
		run(t, hog, "DO 0")
		harness.Refuses(t, conn, codec.ErOutOfResources, large)
		harness.Gives(t, conn, "SELECT 7", "7")

		own, err := conn.Prepare("SELECT LENGTH(?)")
		harness.Must(t, err)
		for _, piece := range []int{len(bulk), 32 << 10} {
			for range len(bulk) / piece {
				harness.Must(t, own.SendLongData(0, []byte(bulk[:piece])))
			}
			if _, err := own.Exec(wire.LongData()); codec.ErrorCode(err) != codec.ErOutOfResources {
				t.Errorf("long data in pieces of %d: %v", piece, err)
			}
		}
		harness.Must(t, held.Reset())
		eventually(t, 0, askLarge)
	})
	t.Run("a packet that never ends", func(t *testing.T) {
		packet, _ := codec.AppendPacket(nil, wire.QueryPayload(large), 0)
		var stalled *wire.Conn
		eventually(t, codec.ErOutOfResources, func() error { // whichever comes second is refused
			if stalled != nil {
				stalled.Abort()
			}
			stalled = dial(t, c.Proxy, "app")
			_, err := stalled.Write(packet[:len(packet)-1])
			harness.Must(t, err)
			run(t, conn, "DO SLEEP(0.05)")
			return askLarge()
		})
		stalled.Abort()
		eventually(t, 0, askLarge)
	})
	t.Run("commands sent ahead wait their turn", func(t *testing.T) {
		held, err := hog.Prepare("SELECT LENGTH(?)")
		harness.Must(t, err)
		for range limit >> 15 {
			harness.Must(t, held.SendLongData(0, []byte(bulk[:1<<15])))
		}
		run(t, hog, "DO 0")
		const ahead = 12
		commands := append([][]byte{wire.QueryPayload("DO SLEEP(0.2)")}, slices.Repeat([][]byte{wire.QueryPayload("DO '" + bulk[:20<<10] + "'")}, ahead)...)
		harness.Must(t, conn.Send(commands...))
		for range commands {
			_, err := conn.Read()
			harness.Must(t, err)
		}
		harness.Must(t, held.Close())
	})
	t.Run("waiting for a connection", func(t *testing.T) {
		reload(t, c.Proxy, "[hosts.a]\nmax_connections = 1\npool_timeout = \"200ms\"", "server.max_clients = 100")
		run(t, conn, "CREATE TABLE notes (n INT)")
		holder := dial(t, c.Proxy, "app")
		run(t, holder, "BEGIN", "INSERT INTO notes VALUES (1)")
		harness.Refuses(t, conn, codec.ErConCount, "SELECT n FROM notes")
		run(t, holder, "COMMIT")
		harness.Gives(t, conn, "SELECT n FROM notes", "1")
	})
}
