package txn

import "cmp"

// Assume gives the open transaction the characteristics that it has so far had
// from the session, whose own are about to change. A host may still join.
func (x *Transaction) Assume(defaults Options) {
	o := &x.options
	if o.Isolation = cmp.Or(o.Isolation, defaults.Isolation); !o.ReadOnly && !o.ReadWrite {
		o.ReadOnly, o.ReadWrite = defaults.ReadOnly, defaults.ReadWrite
	}
}
