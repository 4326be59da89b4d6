package reactor

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const patience = 20 * time.Second

func startLoop(t *testing.T) *Loop {
	t.Helper()
	l, err := Start(0, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(t, l.Stop()) })
	return l
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns a socket on l and the blocking connection at its other end.
func connect(t *testing.T, l *Loop) (s *Socket, peer net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer closeQuietly(listener)
	check(t, l.Do(func(task *Task) (err error) {
		s, err = task.Dial(listener.Addr().String(), patience)
		return err
	}))
	peer, err = listener.Accept()
	check(t, err)
	check(t, peer.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { closeQuietly(peer) })
	return s, peer
}

func eventually(t *testing.T, l *Loop, what string, holds func() bool) {
	t.Helper()
	check(t, l.Do(func(task *Task) error {
		for end := After(patience); !holds(); _ = task.Sleep(time.Millisecond) {
			if Now() > end {
				return errors.New("never happened: " + what)
			}
		}
		return nil
	}))
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(b)
	return b
}

// pump copies from one socket to another until the first ends, as a relay does.
func pump(from, to *Socket) Func {
	return func(task *Task) {
		defer to.Close()
		for len(from.Input()) > 0 || from.Fill(task, Never) == nil {
			to.Queue(append(to.Buffer(), from.Input()...))
			from.Consume(len(from.Input()))
			if to.Drain(task, 64<<10, patience) != nil {
				return
			}
		}
		_ = to.Drain(task, 0, patience)
	}
}

type events struct {
	input  func()
	closed []error
}

func (e *events) OnInput()          { e.input() }
func (e *events) OnClose(err error) { e.closed = append(e.closed, err) }

func TestSlowReaderParksTheSourceAndLosesNothing(t *testing.T) {
	l := startLoop(t)
	from, source := connect(t, l)
	to, sink := connect(t, l)
	want := noise(48 << 20)
	go func() {
		_, _ = source.Write(want)
		closeQuietly(source)
	}()
	l.Post(func() { l.Go(pump(from, to)) })

	var held int
	eventually(t, l, "the source is parked", func() bool {
		held = cap(from.in) + cap(to.backlog)
		return from.state == parked && to.Unsent() > 0
	})
	if held > 2<<20 {
		t.Errorf("the sockets hold %d bytes", held)
	}
	got, err := io.ReadAll(sink) // also shows that the tail is sent before the close
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Errorf("got %d bytes that differ from the %d sent", len(got), len(want))
	}
}

func TestParkedSocketKeepsItsOutput(t *testing.T) {
	l := startLoop(t)
	s, peer := connect(t, l)
	want := noise(16 << 20)
	l.Post(func() { s.Queue(append(s.Buffer(), want...)); s.Flush() })
	go func() { _, _ = peer.Write(noise(2 * readAhead)) }()
	eventually(t, l, "the flood parks the socket", func() bool { return s.state == parked && s.Unsent() > 0 })
	got := make([]byte, len(want))
	_, err := io.ReadFull(peer, got)
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Error("the output changed")
	}
}

func TestDrainGivesUpOnAPeerThatTakesNothing(t *testing.T) {
	l := startLoop(t)
	s, _ := connect(t, l)
	err := l.Do(func(task *Task) error {
		s.Queue(append(s.Buffer(), noise(32<<20)...))
		return s.Drain(task, 0, 20*time.Millisecond)
	})
	if !errors.Is(err, ErrDeadline) {
		t.Errorf("got %v", err)
	}
}

func TestWriteAfterCloseReachesNobody(t *testing.T) {
	l := startLoop(t)
	old, oldPeer := connect(t, l)
	closeQuietly(oldPeer)
	eventually(t, l, "the close is seen", func() bool { return old.state == closed })
	var peers []net.Conn
	var sockets []*Socket
	for range 4 { // one of these gets the old descriptor's number
		s, peer := connect(t, l)
		sockets, peers = append(sockets, s), append(peers, peer)
	}
	l.Post(func() {
		old.Queue(append(old.Buffer(), "stray"...))
		old.Flush()
		for _, s := range sockets {
			s.Close()
		}
	})
	for _, peer := range peers {
		if got, err := io.ReadAll(peer); len(got) > 0 || err != nil {
			t.Errorf("another connection got %q, %v", got, err)
		}
	}
}

func TestFailedWriteDoesNotReenterItsOwner(t *testing.T) {
	l := startLoop(t)
	s, peer := connect(t, l)
	var owner events
	check(t, l.Do(func(*Task) error {
		s.Handler = &owner
		closeQuietly(peer) // the loop cannot notice while this task holds it
		for end := After(patience); s.Err() == nil && Now() < end; {
			s.Queue(append(s.Buffer(), "x"...))
			s.Flush()
		}
		if s.Err() == nil || len(owner.closed) > 0 {
			return errors.New("want a failed write, and no call from inside it")
		}
		return nil
	}))
	eventually(t, l, "the owner hears once", func() bool { return len(owner.closed) == 1 })
}

func TestInputOutlivesOtherSocketsReads(t *testing.T) {
	l := startLoop(t)
	a, peerA := connect(t, l)
	b, peerB := connect(t, l)
	var view []byte
	_, _ = peerA.Write([]byte("first"))
	eventually(t, l, "a reads", func() bool { view = a.Input(); a.Consume(0); return len(view) == 5 })
	_, _ = peerB.Write([]byte("other"))
	_, _ = peerA.Write([]byte(" more"))
	eventually(t, l, "both read", func() bool { return len(b.Input()) == 5 && string(a.Input()) == "first more" })
	if string(view) != "first" {
		t.Errorf("the view became %q", view)
	}
}

func TestPanicCostsOneSocket(t *testing.T) {
	l := startLoop(t)
	bad, badPeer := connect(t, l)
	good, goodPeer := connect(t, l)
	check(t, l.Do(func(*Task) error {
		bad.Handler = &events{input: func() { panic("handler") }}
		l.Go(Func(func(*Task) { panic("task") }))
		l.Go(pump(good, good))
		l.SetTimer(&Timer{Fire: func() { panic("timer") }}, Now())
		return nil
	}))
	if err := l.Do(func(task *Task) error { return task.Offload(func() error { panic("offload") }) }); err == nil {
		t.Error("a panic off the loop passed for success")
	}
	_, _ = badPeer.Write([]byte("x"))
	if _, err := badPeer.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the socket whose handler panicked: %v", err)
	}
	echo(t, goodPeer, []byte("alive"))
}

func echo(t *testing.T, peer net.Conn, want []byte) {
	t.Helper()
	go func() { _, _ = peer.Write(want) }()
	got := make([]byte, len(want))
	_, err := io.ReadFull(peer, got)
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Error("the echo differs")
	}
}

func TestSocketMovesBetweenLoops(t *testing.T) {
	first, second := startLoop(t), startLoop(t)
	s, peer := connect(t, first)
	eventually(t, first, "the socket detaches", s.Detach)
	second.Post(func() { second.Attach(s); second.Go(pump(s, s)) })
	echo(t, peer, noise(1<<20))
}

func TestDialFailureComesBackAsAnError(t *testing.T) {
	err := startLoop(t).Do(func(task *Task) error {
		_, err := task.Dial(t.TempDir()+"/absent", patience)
		return err
	})
	var failure *net.OpError
	if !errors.As(err, &failure) {
		t.Errorf("got %v", err)
	}
}

func TestLoopRunsWhileWorkIsOffloaded(t *testing.T) {
	l := startLoop(t)
	check(t, l.Do(func(task *Task) error {
		return task.Offload(func() error { return l.Do(func(*Task) error { return nil }) })
	}))
}

func TestTimersFireInOrder(t *testing.T) {
	l := startLoop(t)
	var fired []int
	l.Post(func() {
		start := Now()
		timers := make([]Timer, 40)
		for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(len(timers)) {
			timers[i].Fire = func() { fired = append(fired, i) }
			l.SetTimer(&timers[i], start.Add(time.Hour))
			l.SetTimer(&timers[i], start.Add(time.Duration(i)*100*time.Microsecond))
		}
		l.SetTimer(&timers[7], Never)
	})
	eventually(t, l, "the timers fire", func() bool { return len(fired) == 39 })
	if !slices.IsSorted(fired) || slices.Contains(fired, 7) {
		t.Errorf("fired: %v", fired)
	}
}

func TestYieldLetsSocketsRunAndDoesNotAllocate(t *testing.T) {
	l := startLoop(t)
	s, peer := connect(t, l)
	check(t, l.Do(func(task *Task) error {
		_, _ = peer.Write([]byte("x"))
		for end := After(patience); len(s.Input()) == 0; task.Yield() {
			if Now() > end {
				return errors.New("a yielding task starves the sockets")
			}
		}
		child := Func(func(*Task) {})
		if n := testing.AllocsPerRun(100, func() { l.Go(child); task.Yield() }); n != 0 {
			t.Errorf("%v allocations per turn", n)
		}
		return nil
	}))
}

func TestCancelCutsSleepShort(t *testing.T) {
	l := startLoop(t)
	cause := errors.New("killed")
	err := l.Do(func(task *Task) error {
		l.Post(func() { task.Cancel(cause) })
		return task.Sleep(time.Hour)
	})
	if !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestMutexSpansLoops(t *testing.T) {
	var m Mutex
	loops := []*Loop{startLoop(t), startLoop(t)}
	count, results := 0, make(chan error)
	for i := range 20 {
		go func() {
			results <- loops[i%2].Do(func(task *Task) error {
				if err := m.Lock(task, After(patience)); err != nil {
					return err
				}
				defer m.Unlock(task)
				seen := count
				task.Yield()
				count = seen + 1
				return nil
			})
		}()
	}
	for range 20 {
		check(t, <-results)
	}
	if count != 20 {
		t.Errorf("%d of 20 turns counted", count)
	}
}

func TestBurstReachesEveryPeerWhole(t *testing.T) {
	l := startLoop(t)
	sockets, peers := make([]*Socket, maxBurst+3), make([]net.Conn, maxBurst+3)
	for i := range sockets {
		sockets[i], peers[i] = connect(t, l)
		check(t, unix.SetsockoptInt(sockets[i].fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 1)) // so that some writes are partial
	}
	closeQuietly(peers[0])
	data := noise(maxBurstSize)
	share := func(i int) []byte { return data[:1+i*(maxBurstSize-1)/len(sockets)] }
	check(t, l.Do(func(*Task) error {
		for i, s := range sockets[1:] {
			if s.Queue(append(s.Buffer(), share(i+1)...)); !s.FlushSoon() {
				return errors.New("a short reply was not taken")
			}
		}
		sockets[0].Queue(append(sockets[0].Buffer(), "to nobody"...))
		sockets[0].FlushSoon()
		return nil
	}))
	for i := 1; i < len(peers); i++ {
		got := make([]byte, len(share(i)))
		_, err := io.ReadFull(peers[i], got)
		if check(t, err); !bytes.Equal(got, share(i)) {
			t.Errorf("peer %d got other bytes", i)
		}
	}
}
