package server

// Ready reports whether a load balancer should send new clients, and if not, why.
func (s *Server) Ready() (ready bool, reason string) {
	switch {
	case s.draining.Load():
		return false, "draining"
	case s.offline.Load():
		return false, "offline"
	}
	return true, ""
}

// SetOffline takes the instance out of its load balancer's rotation, or puts it
// back. Clients are served either way.
func (s *Server) SetOffline(offline bool) { s.offline.Store(offline) }
