package relay_test

import (
	"bytes"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/server"
	"github.com/caracal-proxy/caracal/test/harness"
	"github.com/caracal-proxy/caracal/test/wire"
)

// The proxy runs inside this test, in the binary's place, so that its allocations can be counted.
func TestRelayDoesNotAllocate(t *testing.T) {
	c := itemCluster(t, harness.Options{Config: "server.loops = 1"})
	c.Kill()
	cfg, err := config.Load(c.ConfigPath)
	harness.Must(t, err)
	proxy, err := server.Start(cfg, slog.New(slog.DiscardHandler), server.Options{})
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, proxy.Stop()) })

	text := func(sql string) func(*wire.Conn) []byte {
		return func(*wire.Conn) []byte { return wire.QueryPayload(sql) }
	}
	prepared := func(conn *wire.Conn) []byte {
		st, err := conn.Prepare("SELECT note FROM item WHERE id = ?")
		harness.Must(t, err)
		return codec.AppendExecute(nil, codec.Execute{Statement: st.ID}, wire.Params(6))
	}
	for name, run := range map[string]struct {
		clients int
		command func(*wire.Conn) []byte
		answer  string
	}{
		"text":             {1, text("SELECT note FROM item WHERE id = 5"), "\x01x"},
		"text, batched":    {16, text("SELECT note FROM item WHERE id = 5"), "\x01x"},
		"prepared":         {1, prepared, "\x01x"},
		"prepared batched": {16, prepared, "\x01x"},
		"update":           {1, text("UPDATE item SET v = v + 1 WHERE id = 7"), "Changed: 1"},
	} {
		sockets, packets := make([]net.Conn, run.clients), make([][]byte, run.clients)
		for i := range sockets {
			sockets[i], err = net.Dial("tcp", c.Addr)
			harness.Must(t, err)
			conn, err := wire.Open(sockets[i], c.Login(0))
			harness.Must(t, err)
			t.Cleanup(conn.Close)
			packets[i], _ = codec.AppendPacket(nil, run.command(conn), 0)
			harness.Must(t, sockets[i].SetDeadline(time.Now().Add(5*time.Minute)))
		}
		reply := make([]byte, 4096)
		round := func() {
			for i, socket := range sockets {
				if _, err := socket.Write(packets[i]); err != nil {
					t.Fatal(err)
				}
			}
			for _, socket := range sockets {
				if n, err := socket.Read(reply); err != nil || !bytes.Contains(reply[:n], []byte(run.answer)) {
					t.Fatalf("%s: %q, %v", name, reply[:n], err)
				}
			}
		}
		for range 100 {
			round()
		}
		// Heartbeats and new connections allocate now and then, so the least of a few tries counts.
		least := testing.AllocsPerRun(20, round)
		for try := 0; try < 30 && least > 0; try++ {
			least = min(least, testing.AllocsPerRun(20, round))
		}
		if least > 0 {
			t.Errorf("%s: %v allocations for %d statements", name, least, run.clients)
		}
	}
}
