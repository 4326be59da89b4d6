package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

func TestNamedFilesAsPeopleSaveThem(t *testing.T) {
	dir := t.TempDir()
	certs, err := sandbox.NewCertificates(dir)
	if err != nil {
		t.Fatal(err)
	}
	var chain string
	for _, path := range []string{certs.ServerCert, certs.CA} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		chain += string(text)
	}
	load := func(chain, password string) (*Config, error) {
		for name, text := range map[string]string{"chain": chain, "secret": password} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return Parse(filepath.Join(dir, "c.toml"),
			edited("#server", fmt.Sprintf("tls_cert = 'chain'\ntls_key = %q", certs.ServerKey), "password = 'hunter2'", "password_file = 'secret'"))
	}
	for name, save := range map[string]func(string) string{
		"byte order mark": func(s string) string { return "\uFEFF" + s },
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"CR":              strings.NewReplacer("\n", "\r").Replace,
		"blank lines":     func(s string) string { return "\n" + s + "  \n\n" },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		c, err := load(save(chain), save("sé cret\n"))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		equal(t, len(c.Server.TLS.Certificates[0].Certificate), 2)
		equal(t, c.Hosts["a"].Password, "sé cret")
	}
	for want, files := range map[string][2]string{
		"a space before or after": {chain, "secret \r\n"},
		"damaged PEM block":       {chain[:len(chain)-40], "secret"},
		"a line of its own":       {strings.Replace(chain, "-----\n-----", "----------", 1), "secret"},
	} {
		if _, err := load(files[0], files[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
