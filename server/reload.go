package server

import (
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/server/session"
)

// Current returns the configuration in force, with its hosts, catalog and
// coordinator. A reload replaces it, so ask again for each piece of work.
func (s *Server) Current() *session.Cluster { return s.current.Load() }

// Reload reads the configuration file again. If it fails, nothing has changed.
// It blocks, so a task calls it through Offload.
func (s *Server) Reload(confirm bool) error {
	if _, err := config.Load(s.Current().Config.Path); err != nil {
		return err
	}
	return codec.Errorf(codec.ErNotSupportedYet, "The file is valid, and takes effect on a restart")
}
