package catalog

// AssumeKey gives a table that was built without a server its Key and Placer,
// and reports whether its rule can do without the real column.
func (t *Table) AssumeKey() bool {
	if t.rule == nil {
		return false
	}
	c, ok := t.rule.AnyColumn()
	if !ok {
		return false
	}
	t.Key = &Column{
		Name: t.KeyName, DataType: c.DataType, Unsigned: c.Unsigned, Length: c.Length,
		Precision: c.Precision, Scale: c.Scale, Collation: c.Collation,
	}
	t.Placer, t.Err = t.placer(t.Key)
	return t.Err == nil
}
