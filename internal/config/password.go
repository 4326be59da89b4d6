package config

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec/auth"
)

// readSecret returns the password from the one key that gives it. A key among
// alternatives counts as that one, but is left for the caller to read.
func readSecret(s *section, alternatives ...string) string {
	keys := append([]string{"password", "password_file", "password_env"}, alternatives...)
	given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !s.has(key) })
	if len(given) == 0 {
		s.fail("password", `is missing; set one of %s (password = "" for none)`, strings.Join(keys, ", "))
		return ""
	}
	if len(given) > 1 {
		s.fail(given[1], "conflicts with %s; keep one of them", given[0])
	}

	var secret string
	switch key := given[0]; key {
	case "password":
		secret, _ = typed[string](s, key, "text in quotes")
	case "password_file":
		lines, _ := s.fileLines(key)
		if len(lines) != 1 {
			s.fail(key, `the file must hold the password on one line (for none, write password = "")`)
		} else if secret = lines[0]; strings.TrimSpace(secret) != secret {
			s.fail(key, "the file has a space before or after the password; remove it, or use password_env if it belongs there")
		}
	case "password_env":
		name := s.text(key)
		if secret = os.Getenv(name); secret == "" {
			s.fail(key, `the environment variable %q is unset or empty; set it (for no password, write password = "")`, name)
		}
	}
	return secret
}

func readPassword(s *section) Password {
	secret := readSecret(s, "password_hash")
	if !s.has("password_hash") {
		return Password{Empty: secret == "", Native: auth.NativeDigest(secret), SHA256: auth.SHA2Digest(secret)}
	}
	text := s.text("password_hash")
	p := Password{Native: decodeHash(text, "*", sha1.Size), SHA256: decodeHash(text, "sha256:", sha256.Size)}
	if salted := decodeHash(text, "0x", auth.SaltedSize); auth.IsSalted(salted) {
		p.Salted = salted
	}
	if p.Native == nil && p.SHA256 == nil && p.Salted == nil {
		s.fail("password_hash", `must be "*" and 40 hex digits, "sha256:" and 64, or a caching_sha2_password account's "0x2441..."; `+
			`SELECT CONCAT('sha256:', SHA2(UNHEX(SHA2('the password', 256)), 256)) makes one`)
	}
	return p
}

func decodeHash(text, prefix string, size int) []byte {
	digits, ok := strings.CutPrefix(text, prefix)
	hash, err := hex.DecodeString(digits)
	if !ok || err != nil || len(hash) != size {
		return nil
	}
	return hash
}
