package reactor

import (
	"slices"
	"sync"
)

// Mutex lets tasks of any loop take turns, first come first served, without
// blocking their loops. The zero value is unlocked.
type Mutex struct {
	mu    sync.Mutex
	queue []*Task // the first holds it
}

// Lock waits for the mutex, until the deadline or until the task is cancelled.
func (m *Mutex) Lock(t *Task, deadline Instant) error {
	m.mu.Lock()
	m.queue = append(m.queue, t)
	for m.queue[0] != t {
		m.mu.Unlock()
		err := t.Err()
		if err == nil {
			err = t.Wait(deadline)
		}
		if err != nil {
			m.Unlock(t)
			return err
		}
		m.mu.Lock()
	}
	m.mu.Unlock()
	return nil
}

// Unlock passes the mutex on from the task that holds it.
func (m *Mutex) Unlock(t *Task) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.Index(m.queue, t)
	if m.queue = slices.Delete(m.queue, i, i+1); i > 0 || len(m.queue) == 0 {
		return
	}
	if next := m.queue[0]; next.loop == t.loop {
		next.Wake()
	} else {
		next.loop.Post(next.Wake)
	}
}
