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

// Alongside runs other on a task of its own while t runs own, and waits for both.
// Cancelling t reaches only own.
func (t *Task) Alongside(other func(t *Task), own func() error) error {
	done := false
	t.loop.Go(Func(func(child *Task) {
		defer func() { done = true; t.Wake() }()
		other(child)
	}))
	err := own()
	for !done {
		t.suspend(struct{}{})
	}
	return err
}
