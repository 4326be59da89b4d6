package merge_test

import (
	"bytes"
	"log/slog"
	"net"
	"testing"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/server"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

// The proxy runs inside this test, in the binary's place, so that its allocations can be counted.
func TestMergesDoNotAllocate(t *testing.T) {
	c := harness.NewCluster(t, harness.Options{TwoHosts: true, Tables: `item = { key = "id", rule = "mod" }`, Config: "server.loops = 1"})
	harness.Exec(t, c.DB(), "CREATE TABLE item (id INT PRIMARY KEY, k INT, c CHAR(12))",
		"INSERT INTO item WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) SELECT i, i % 7, LEFT(SHA2(i % 50, 256), 12) FROM n")
	c.Kill()
	cfg, err := config.Load(c.ConfigPath)
	harness.Must(t, err)
	proxy, err := server.Start(cfg, slog.New(slog.DiscardHandler), server.Options{})
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, proxy.Stop()) })
	socket, err := net.Dial("tcp", c.Addr)
	harness.Must(t, err)
	conn, err := wire.Open(socket, c.Login(codec.CapDeprecateEOF))
	harness.Must(t, err)
	t.Cleanup(conn.Close)

	reply, end := make([]byte, 1<<16), []byte{codec.HeaderEOF, 0, 0}
	for _, sql := range []string{
		"SELECT c FROM item WHERE id BETWEEN 1 AND 100",
		"SELECT SUM(k), AVG(k) FROM item WHERE id BETWEEN 1 AND 100",
		"SELECT c FROM item WHERE id BETWEEN 1 AND 100 ORDER BY c",
		"SELECT DISTINCT c FROM item WHERE id BETWEEN 1 AND 100 ORDER BY c",
		"SELECT UPPER(c), MAX(c), SUM(k + 1) FROM item GROUP BY 1",
	} {
		packet, _ := codec.AppendPacket(nil, wire.QueryPayload(sql), 0)
		round := func() {
			_, err := socket.Write(packet)
			for size := 0; err == nil && !bytes.Contains(reply[max(size-7, 0):size], end); {
				var n int
				n, err = socket.Read(reply[size:])
				if size += n; reply[codec.HeaderSize] == codec.HeaderErr {
					t.Fatalf("%s: %q", sql, reply[:size])
				}
			}
			harness.Must(t, err)
		}
		// Heartbeats allocate now and then, so the least of a few tries counts.
		least := testing.AllocsPerRun(3, round)
		for try := 0; try < 50 && least > 0; try++ {
			least = min(least, testing.AllocsPerRun(3, round))
		}
		if least > 0 {
			t.Errorf("%s: %v allocations", sql, least)
		}
	}
}
