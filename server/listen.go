package server

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/reactor"
)

// refusalPause spaces the log's reports of connections that are turned away.
const refusalPause = 10 * time.Second

func (s *Server) bind() error {
	cfg := &s.Current().Config.Server
	if s.listeners = s.options.Listeners; len(s.listeners) == 0 {
		tcp, err := net.Listen("tcp", cfg.Listen)
		if err != nil {
			return fmt.Errorf("%w; free the address, or change server.listen", err)
		}
		s.listeners = append(s.listeners, tcp)
		if cfg.Socket != "" {
			socket, err := listenUnix(cfg.Socket)
			if err != nil {
				return fmt.Errorf("%w; free the path, or change server.socket", err)
			}
			s.listeners = append(s.listeners, socket)
		}
	}
	return nil
}

func (s *Server) accept() {
	for _, listener := range s.listeners {
		go reactor.Accept(listener, s.Log, s.arrive)
	}
	s.Log.Info("listening", "address", s.listeners[0].Addr().String(), "loops", len(s.workers))
}

// listenUnix replaces a socket that a killed instance left. Like MySQL's, the
// socket is open to every local user, who must still log in.
func listenUnix(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket {
		if nc, err := net.DialTimeout("unix", path, time.Second); err == nil {
			_ = nc.Close()
		} else {
			_ = os.Remove(path) // if it stays, Listen says so
		}
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(path, 0o777)
}

func (s *Server) closeListeners() {
	for _, listener := range s.listeners {
		_ = listener.Close() // a drain has closed it before
	}
}

// peerOf returns a client's address, with port 0 for a Unix socket.
func peerOf(address net.Addr) netip.AddrPort {
	if tcp, ok := address.(*net.TCPAddr); ok {
		return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap().WithZone(""), tcp.AddrPort().Port())
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0)
}

func within(networks []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(address) })
}

// arrive takes a new connection from a listener. Those that still owe a PROXY
// header count as clients, which bounds their goroutines.
func (s *Server) arrive(nc net.Conn) {
	cfg, sender := &s.Current().Config.Server, peerOf(nc.RemoteAddr())
	switch {
	case s.connected()+int(s.arriving.Load()) >= cfg.MaxClients:
		s.turnAway(nc, codec.Errorf(codec.ErConCount, "Too many connections; try again, or raise server.max_clients"))
	case sender.Port() == 0 || !within(cfg.ProxyProtocol, sender.Addr()):
		s.admit(arrival{Conn: nc, peer: sender})
	default:
		s.arriving.Add(1)
		go func() {
			defer s.arriving.Add(-1)
			switch a, err := readProxyHeader(nc, sender, cfg.LoginTimeout); {
			case err == nil:
				s.admit(a)
			case errors.Is(err, io.EOF): // a probe of the port
				_ = nc.Close()
			default:
				s.turnAway(nc, codec.Errorf(codec.ErHandshake,
					"Connections from %s must start with a PROXY header (%v); use the load balancer, or change server.proxy_protocol", sender.Addr(), err))
			}
		}()
	}
}

// arrival is a connection that is ready for its greeting.
type arrival struct {
	net.Conn
	id    uint32
	peer  netip.AddrPort
	early []byte // what came behind its PROXY header; a probe does not wait for the greeting
}

// readProxyHeader finds the client that a load balancer speaks for. Its error
// is io.EOF if the sender hung up without a word.
func readProxyHeader(nc net.Conn, sender netip.AddrPort, patience time.Duration) (arrival, error) {
	a := arrival{Conn: nc, peer: sender}
	if err := nc.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return a, err
	}
	in := bufio.NewReader(nc)
	if _, err := in.Peek(1); errors.Is(err, os.ErrDeadlineExceeded) {
		return a, errors.New("none came within server.login_timeout")
	} else if err != nil {
		return a, io.EOF
	}
	header, err := proxyproto.Read(in)
	if err != nil {
		return a, errors.New(err.Error()) // not a silent io.EOF
	}
	// A LOCAL header is the balancer's own connection. Port 0 would pass for a Unix socket.
	if source, ok := header.SourceAddr.(*net.TCPAddr); ok && header.Command.IsProxy() {
		peer := peerOf(source)
		a.peer = netip.AddrPortFrom(peer.Addr(), max(peer.Port(), 1))
	}
	a.early, err = in.Peek(in.Buffered())
	return a, err
}

// turnAway answers a connection with an error in the place of the greeting.
func (s *Server) turnAway(nc net.Conn, refusal *codec.Error) {
	now, last := time.Now().UnixNano(), s.refusalLogged.Load()
	if time.Duration(now-last) > refusalPause && s.refusalLogged.CompareAndSwap(last, now) {
		s.Log.Warn("turning connections away", "sender", nc.RemoteAddr().String(), "error", refusal.Message)
	}
	packet, _ := codec.AppendPacket(nil, codec.AppendRefusal(nil, refusal), 0)
	_, _ = nc.Write(packet) // a new socket has room for it
	_ = nc.Close()
}

// admit gives a new connection to the loop with the fewest clients.
func (s *Server) admit(a arrival) {
	quietest := s.workers[0]
	for _, w := range s.workers {
		if w.load.Load() < quietest.load.Load() {
			quietest = w
		}
	}
	quietest.load.Add(1)
	a.id = s.peers.TakeID()
	quietest.loop.Post(func() { quietest.welcome(a) })
}

// isProbe recognises HAProxy's mysql-check in both its forms: a login that ends
// with an empty password, and a COM_QUIT that does not wait for the answer.
func isProbe(login, following []byte) bool {
	return bytes.HasSuffix(login, []byte{0, 0}) && bytes.Equal(following, []byte{1, 0, 0, 0, byte(codec.ComQuit)})
}

// answerProbe reports readiness. It opens no session, so it needs no account.
func (c *client) answerProbe() error {
	if ready, reason := c.worker.server.Ready(); !ready {
		return codec.Errorf(codec.ErServerShutdown, "Caracal is %s", reason)
	}
	c.out.Capabilities = codec.CapProtocol41
	c.out.OK(codec.OK{Status: codec.StatusAutocommit})
	c.out.Socket.Flush()
	return errGone
}
