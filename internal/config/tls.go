package config

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
)

func readServerTLS(s *section) *tls.Config {
	c := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: readKeyPair(s), ClientCAs: readAuthorities(s, "tls_client_ca")}
	if c.Certificates == nil {
		return nil
	}
	if c.ClientCAs != nil {
		c.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return c
}

// readHostTLS leaves ServerName empty unless the file gives one.
func readHostTLS(s *section) *tls.Config {
	c := &tls.Config{
		MinVersion:   tls.VersionTLS12,
		RootCAs:      readAuthorities(s, "tls_ca"),
		Certificates: readKeyPair(s),
		ServerName:   s.text("tls_server_name"),
	}
	implied := c.RootCAs != nil || c.Certificates != nil || c.ServerName != ""
	if s.bool("tls", implied) {
		return c
	}
	if implied {
		s.fail("tls", "is false, but other tls_ keys are set; set it to true or remove them")
	}
	return nil
}

// readPEM returns a file's blocks. The library would pass over one that it
// cannot read, and so leave a chain or a list of authorities short.
func readPEM(s *section, key string) (blocks []byte, ok bool) {
	lines, ok := s.fileLines(key)
	for _, line := range lines {
		blocks = append(append(blocks, strings.TrimSpace(line)...), '\n')
	}
	unread := max(bytes.Count(blocks, []byte("-----BEGIN")), bytes.Count(blocks, []byte("-----END")))
	for block, rest := pem.Decode(blocks); block != nil; block, rest = pem.Decode(rest) {
		unread--
	}
	if unread > 0 {
		s.fail(key, "the file has a damaged PEM block; copy it again, with each -----BEGIN and -----END on a line of its own")
	}
	return blocks, ok && unread == 0
}

func readKeyPair(s *section) []tls.Certificate {
	for _, pair := range [][2]string{{"tls_cert", "tls_key"}, {"tls_key", "tls_cert"}} {
		if s.has(pair[0]) && !s.has(pair[1]) {
			s.fail(pair[1], "is missing; %s needs it", pair[0])
		}
	}
	cert, haveCert := readPEM(s, "tls_cert")
	key, haveKey := readPEM(s, "tls_key")
	if !haveCert || !haveKey {
		return nil
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		s.fail("tls_cert", "%v; tls_cert and tls_key must name a PEM certificate and its unencrypted key", err)
		return nil
	}
	return []tls.Certificate{pair}
}

func readAuthorities(s *section, key string) *x509.CertPool {
	blocks, ok := readPEM(s, key)
	if !ok {
		return nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(blocks) {
		s.fail(key, "the file holds no certificate; name a PEM file with the authority's certificate")
	}
	return pool
}
