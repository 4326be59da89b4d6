package operations

import (
	"errors"
	"fmt"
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
	t.Run("long data", func(t *testing.T) {
		held, err := hog.Prepare("SELECT LENGTH(?)")
		harness.Must(t, err)
		harness.Must(t, held.SendLongData(0, []byte(bulk[:limit/4])))
		harness.Must(t, held.SendLongData(0, []byte(bulk[:limit/4])))
		run(t, hog, "DO 0")
		fails(t, conn, large, codec.ErOutOfResources)
		expect(t, conn, "SELECT 7", "7")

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
		_, err := hog.Write(packet[:len(packet)-1])
		harness.Must(t, err)
		// Whichever client comes second is refused; the hog's refusal waits for its last byte.
		expect(t, conn, "SELECT 7", "7")
		hog.Abort()
		eventually(t, 0, askLarge)
	})
	t.Run("waiting for a connection", func(t *testing.T) {
		reload(t, c.Proxy, "[hosts.a]\nmax_connections = 1\npool_timeout = \"200ms\"", "server.max_clients = 10")
		run(t, conn, "CREATE TABLE notes (n INT)")
		holder := dial(t, c.Proxy, "app")
		run(t, holder, "BEGIN", "INSERT INTO notes VALUES (1)")
		fails(t, conn, "SELECT n FROM notes", codec.ErConCount)
		run(t, holder, "COMMIT")
		expect(t, conn, "SELECT n FROM notes", "1")
	})
}
