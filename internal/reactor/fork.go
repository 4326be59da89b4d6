package reactor

// Fork runs f for each i below n, each on a task of its own, and waits for all
// of them. Cancelling t reaches none.
func (t *Task) Fork(n int, f func(t *Task, i int)) {
	left := n
	for i := range n {
		t.loop.Go(Func(func(child *Task) {
			defer func() { left--; t.Wake() }()
			f(child, i)
		}))
	}
	for left > 0 {
		t.suspend(struct{}{})
	}
}
