package sandbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Certificates is a throwaway authority with a server certificate, valid for
// localhost and 127.0.0.1, and a client certificate. The strings are paths of PEM files.
type Certificates struct {
	CA                    string
	ServerCert, ServerKey string
	ClientCert, ClientKey string

	Pool   *x509.CertPool  // holds the authority
	Client tls.Certificate // ClientCert and ClientKey, loaded
}

// NewCertificates writes a new authority and its certificates into dir.
func NewCertificates(dir string) (*Certificates, error) {
	ca, err := issue(dir, "ca", &x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	if err != nil {
		return nil, err
	}
	server, err := issue(dir, "server", &x509.Certificate{
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca)
	if err != nil {
		return nil, err
	}
	client, err := issue(dir, "client", &x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, ca)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	pool.AddCert(ca.Leaf)
	return &Certificates{
		CA:         ca.certPath,
		ServerCert: server.certPath, ServerKey: server.keyPath,
		ClientCert: client.certPath, ClientKey: client.keyPath,
		Pool: pool, Client: client.Certificate,
	}, nil
}

// ServerFlags are the Options.Flags with which a server offers TLS.
func (c *Certificates) ServerFlags() []string {
	return []string{"--ssl-ca=" + c.CA, "--ssl-cert=" + c.ServerCert, "--ssl-key=" + c.ServerKey}
}

type issued struct {
	tls.Certificate
	certPath, keyPath string
}

// issue completes, signs and saves a certificate. Without a signer it signs itself.
func issue(dir, name string, cert *x509.Certificate, signer *issued) (*issued, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert.Subject = pkix.Name{CommonName: "sandbox " + name}
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	cert.BasicConstraintsValid = true
	parent, parentKey := cert, any(key)
	if signer != nil {
		parent, parentKey = signer.Leaf, signer.PrivateKey
	}
	certDER, err := x509.CreateCertificate(rand.Reader, cert, parent, key.Public(), parentKey)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	out := &issued{certPath: filepath.Join(dir, name+".pem"), keyPath: filepath.Join(dir, name+".key")}
	if err := errors.Join(writePEM(out.certPath, "CERTIFICATE", certDER), writePEM(out.keyPath, "PRIVATE KEY", keyDER)); err != nil {
		return nil, err
	}
	out.Certificate, err = tls.LoadX509KeyPair(out.certPath, out.keyPath)
	return out, err
}

func writePEM(path, kind string, der []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
