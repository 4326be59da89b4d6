package txn

import (
	"log/slog"
	"sync/atomic"

	"github.com/caracal-proxy/caracal/backend"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/internal/reactor"
	"github.com/caracal-proxy/caracal/server/txn/deadlock"
	"github.com/caracal-proxy/caracal/server/txn/ledger"
)

// Coordinator is what the transactions of all loops share.
type Coordinator struct {
	hosts    backend.Hosts
	book     *ledger.Book
	detector *deadlock.Detector
	config   *config.Config
	log      *slog.Logger

	// overdrawn says that a session has the right to reserved connections: see borrow.
	overdrawn atomic.Bool

	// These count the transactions that clients began, and the statements that
	// wrote in several steps, by how they ended.
	Commits, TwoPhaseCommits, Rollbacks atomic.Uint64
}

// Book returns the ledgers, which know the branches in doubt.
func (c *Coordinator) Book() *ledger.Book { return c.book }

// NewCoordinator returns a coordinator that has yet to Start.
func NewCoordinator(cfg *config.Config, hosts backend.Hosts, log *slog.Logger) *Coordinator {
	book := ledger.NewBook(cfg.Databases, hosts, log)
	return &Coordinator{
		hosts: hosts, book: book, detector: deadlock.NewDetector(book, hosts, log),
		config: cfg, log: log,
	}
}

// Start starts recovering the commits that any instance has left half done.
func (c *Coordinator) Start(loop *reactor.Loop) { c.book.Start(loop) }

// Stop ends recovery, once another coordinator has taken over. It does not wait.
func (c *Coordinator) Stop() { c.book.Stop() }
