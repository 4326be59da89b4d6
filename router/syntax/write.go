package syntax

func (r *reader) statement() {
	t := r.tree
	q := &Query{}
	q.Clauses.With = r.clause(func() {
		if r.verbAfterWith() {
			q.With = r.with()
		}
	})
	switch {
	case r.accept("INSERT"), r.accept("REPLACE"):
		t.Verb = Verb(r.words[r.at-1].text)
		r.insert(q)
	case r.accept("UPDATE"):
		t.Verb = Update
		r.writeOptions()
		q.From = r.tables()
		r.expect("SET")
		t.Set = commas(r, r.assignment)
		r.where(q)
		r.orderAndLimit(q)
	case r.accept("DELETE"):
		t.Verb = Delete
		r.delete(q)
	default:
		t.Verb, q = Select, r.query()
	}
	q.Span, t.Query = r.since(0), q
}

// verbAfterWith reports whether the statement is an UPDATE or DELETE behind a WITH clause.
func (r *reader) verbAfterWith() bool {
	for i := 1; r.peek("WITH") && i < len(r.words); i++ {
		if r.words[i].text != "(" {
			continue
		}
		i = r.words[i].partner
		if after := r.words[i+1].text; after != "," && after != "AS" {
			return after == "UPDATE" || after == "DELETE"
		}
	}
	return false
}

var writeOptions = setOf("LOW_PRIORITY HIGH_PRIORITY DELAYED QUICK IGNORE")

func (r *reader) writeOptions() {
	for writeOptions[r.word().text] {
		if r.next().text == "IGNORE" {
			r.tree.Ignore = true
		}
	}
}

func (r *reader) assignment() Assignment {
	column := r.column()
	if !r.accept(":=") {
		r.expect("=")
	}
	return Assignment{Column: column, Value: r.expr()}
}

func (r *reader) delete(q *Query) {
	r.writeOptions()
	switch {
	case !r.accept("FROM"):
		r.tree.Targets = commas(r, r.target)
		r.expect("FROM")
		q.From = r.tables()
	case r.usingAhead():
		r.tree.Targets = commas(r, r.target)
		r.expect("USING")
		q.From = r.tables()
	default:
		// Only here may the alias come before the partitions.
		start := r.at
		t := &Table{Name: r.tableName(), Partitions: r.clause(r.partitions), Alias: r.tableAlias()}
		if t.Partitions.Empty() {
			t.Partitions = r.clause(r.partitions)
		}
		t.Span, q.From = r.since(start), t
	}
	r.where(q)
	r.orderAndLimit(q)
}

// usingAhead reports whether a list of targets and then USING come next.
func (r *reader) usingAhead() bool {
	for _, w := range r.words[r.at:] {
		if !w.isName() && w.text != "." && w.text != "*" && w.text != "," {
			return w.text == "USING"
		}
	}
	return false
}

func (r *reader) target() Name {
	name := r.tableName()
	r.accept(".", "*")
	return name
}

func (r *reader) insert(q *Query) {
	r.writeOptions()
	r.accept("INTO")
	start := r.at
	q.From = &Table{Name: r.tableName(), Partitions: r.clause(r.partitions)}
	q.From.Span = r.since(start)

	rows := &Rows{}
	r.tree.Rows = rows
	rows.ColumnList = r.clause(func() {
		if r.peek("(") && !r.peek("(", "(") && !startsQuery(r.words[r.at+1].text) {
			for _, column := range r.columns() {
				rows.Columns = append(rows.Columns, column.Name)
			}
		}
	})
	switch {
	case r.accept("VALUES"), r.accept("VALUE"):
		rows.Values = commas(r, r.row)
	case r.accept("SET"):
		rows.Set = commas(r, r.assignment)
	default:
		rows.Query = r.query()
	}
	if (rows.Values == nil) != (len(r.st.Rows) == 0) {
		r.fail() // the scanner must have seen the same rows
	}
	if r.accept("AS") {
		rows.Alias, rows.AliasColumns = r.name(), r.names()
	}
	if r.accept("ON", "DUPLICATE", "KEY", "UPDATE") {
		r.tree.Set = commas(r, r.assignment)
	}
}
