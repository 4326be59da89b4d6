package reactor

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// trickle sends one byte per segment.
type trickle struct{ net.Conn }

func (c trickle) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := c.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}

func selfSigned(t *testing.T, version uint16) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	cert, err := x509.ParseCertificate(der)
	check(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(cert)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      roots, ServerName: "localhost", MinVersion: version, MaxVersion: version,
	}
}

func TestBurstEncrypts(t *testing.T) {
	l, config := startLoop(t), selfSigned(t, tls.VersionTLS13)
	data := noise(maxBurstSize) // several records
	sockets, got := make([]*Socket, 3), make(chan []byte, 3)
	for i := range sockets {
		s, peer := connect(t, l)
		check(t, unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 1<<(8*i))) // so that some writes are partial
		go func() {
			b, _ := io.ReadAll(io.LimitReader(tls.Client(peer, config), maxBurstSize)) // a failure leaves it short
			got <- b
		}()
		check(t, l.Do(func(task *Task) error { return s.StartTLS(task, tls.Server, config, After(patience)) }))
		sockets[i] = s
	}
	check(t, l.Do(func(*Task) error {
		for _, s := range sockets {
			s.Queue(append(s.Buffer(), data...))
			s.FlushSoon()
		}
		return nil
	}))
	for range sockets {
		if !bytes.Equal(<-got, data) {
			t.Error("a peer got other bytes")
		}
	}
}

func TestTLSOnTheLoop(t *testing.T) {
	type side = func(net.Conn, *tls.Config) *tls.Conn
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for name, sides := range map[string][2]side{"server": {tls.Server, tls.Client}, "client": {tls.Client, tls.Server}} {
			t.Run(tls.VersionName(version)+" "+name, func(t *testing.T) {
				l, config := startLoop(t), selfSigned(t, version)
				run := func(wrap func(net.Conn) net.Conn, size int) {
					s, peer := connect(t, l)
					l.Post(func() {
						l.Go(Func(func(task *Task) {
							if s.StartTLS(task, sides[0], config, After(patience)) == nil {
								pump(s, s)(task)
							}
						}))
					})
					echo(t, sides[1](wrap(peer), config), noise(size))
				}
				run(func(c net.Conn) net.Conn { return trickle{c} }, 2000)
				run(func(c net.Conn) net.Conn { return c }, 8<<20)
			})
		}
	}
}
