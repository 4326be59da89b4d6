package config

import (
	"fmt"
	"strings"
	"time"
)

// Admin is how an instance is watched and steered.
type Admin struct {
	Listen, HTTP  string // host:port, or empty
	HTTPS         bool
	Pprof         bool
	SlowStatement time.Duration
}

func readAdmin(s *section, server *Server) Admin {
	address := func(key, example string) string {
		text := s.text(key)
		if _, _, ok := splitAddress(text); !ok && text != "" {
			s.fail(key, "%q is not host:port; write it like %q", text, example)
		}
		return text
	}
	a := Admin{
		Listen:        address("listen", "127.0.0.1:9066"),
		HTTP:          address("http", "127.0.0.1:9067"),
		HTTPS:         s.bool("https", false),
		Pprof:         s.bool("pprof", false),
		SlowStatement: s.duration("slow_statement", time.Second),
	}
	if a.HTTPS && server.TLS == nil {
		s.fail("https", "needs a certificate; set server.tls_cert and server.tls_key")
	}
	return a
}

// Setting is the value that a key has, from the file or by default.
type Setting struct {
	Value   string
	Default bool
}

// note records the value that a reader returns, if there is one, and hides what may be a secret.
func note[T any](s *section, key string, value *T) {
	_, given := s.values[key]
	text := fmt.Sprint(*value)
	switch {
	case !given && (text == "" || text == "[]"):
		return
	case strings.Contains(key, "password"):
		text = "(hidden)"
	}
	s.file.settings[s.pathTo(key).String()] = Setting{text, !given}
}
