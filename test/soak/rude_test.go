//go:build soak

package soak

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/test/wire"
)

// copies makes a large result more than the sockets between client and instance hold.
const copies = 16 << 10

// large returns a query with megabytes of rows, which are streamed or, if ordered, spooled.
func (c *client) large(token string) string {
	return fmt.Sprintf("SELECT id, REPEAT('%s', %d) FROM pages%s", token, copies, []string{"", " ORDER BY id"}[c.random.IntN(2)])
}

// dawdle is late in reading a large result, or sends commands ahead, or sends one in pieces.
func dawdle(c *client) error {
	token := c.token()
	if c.oneIn(4) {
		if err := c.conn.Send(wire.QueryPayload(c.large(token))); err != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
		results, err := c.conn.Read()
		if err != nil {
			return fmt.Errorf("a large result: %w", err)
		}
		want := strings.Repeat(token, copies)
		if rows := results[0].Rows; len(rows) != pages || slices.ContainsFunc(rows, func(row [][]byte) bool { return string(row[1]) != want }) {
			return fmt.Errorf("a large result of %d rows is not %s's", len(rows), token)
		}
		return nil
	}

	const ahead = 8
	for id := range ahead {
		if err := c.conn.Send(wire.QueryPayload(fmt.Sprintf("SELECT id, '%s' FROM pages WHERE id = %d", token, id))); err != nil {
			return err
		}
	}
	time.Sleep(100 * time.Millisecond)
	for id := range ahead {
		results, err := c.conn.Read()
		if err != nil {
			return fmt.Errorf("a command sent ahead: %w", err)
		}
		if got, want := fmt.Sprint(results[0].Strings()), fmt.Sprintf("[[%d %s]]", id, token); got != want {
			return fmt.Errorf("a command sent ahead: got %s, want %s", got, want)
		}
	}

	ping, _ := codec.AppendPacket(nil, []byte{byte(codec.ComPing)}, 0)
	for piece := range slices.Chunk(ping, 1) {
		time.Sleep(20 * time.Millisecond)
		if _, err := c.conn.Write(piece); err != nil {
			return err
		}
	}
	reply, _, err := c.conn.ReadPacket()
	if err == nil && len(reply) > 0 && reply[0] == codec.HeaderErr {
		refusal, malformed := codec.ParseErr(reply)
		return cmp.Or[error](malformed, refusal)
	}
	if err == nil && (len(reply) == 0 || reply[0] != codec.HeaderOK) {
		return fmt.Errorf("a ping in pieces: got %q", reply)
	}
	return err
}

// vanish takes a named lock and writes on both hosts, and then goes in some
// rude way. The next round must get the same locks, and find nothing written.
func vanish(c *client) error {
	r := c.registers[0]
	if err := c.lock(); err != nil {
		return err
	}
	r.latest++
	if err := c.do("BEGIN"); err != nil {
		return err
	}
	if err := r.read(c, r.query()+" FOR UPDATE"); err != nil {
		return err
	}
	if err := c.change(r.rows, r.update(fmt.Sprintf("id BETWEEN %d AND %d", r.first, r.last()))); err != nil {
		return err
	}

	var err error
	var linger time.Duration // for which the socket stays open and silent
	switch c.random.IntN(12) {
	case 0: // a half-open link, which only wait_timeout ends
		linger, err = patience/3, c.do("SET wait_timeout = 1")
	case 1: // it stops reading, and write_timeout or else wait_timeout ends that
		if linger, err = patience/3, c.do("SET wait_timeout = 1"); err == nil {
			err = c.conn.Send(wire.QueryPayload(c.large(c.token())))
		}
	case 2:
		err = c.conn.Send(wire.QueryPayload(c.large(c.token())))
		time.Sleep(time.Duration(c.random.IntN(20)) * time.Millisecond)
	case 3, 4:
		err = c.conn.Send(wire.QueryPayload("SELECT SLEEP(600) FROM pages"))
		time.Sleep(time.Duration(c.random.IntN(20)) * time.Millisecond)
	case 5, 6: // in the middle of a packet
		_, err = c.conn.Write([]byte{200, 0, 0, 0, byte(codec.ComQuery), 'C'})
	case 7, 8, 9: // without hearing the outcome
		r.inDoubt = append(r.inDoubt, r.latest)
		err = c.conn.Send(wire.QueryPayload("COMMIT"))
		time.Sleep(time.Duration(c.random.IntN(2000)) * time.Microsecond)
	}
	c.abandon(linger)
	return err
}

// abandon gives up the connection without a word, and closes it after a time.
func (c *client) abandon(after time.Duration) {
	conn := c.conn
	c.conn = nil
	time.AfterFunc(after, conn.Abort)
}
