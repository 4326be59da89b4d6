package scan

import "bytes"

// MycatHint is a comment like /*!mycat:datanode=dn1*/. The zero value is none.
type MycatHint struct {
	Type  string // in lower case
	Value string
}

// mycatBody returns what follows the opening of a hint at the start of text.
func mycatBody(text []byte) ([]byte, bool) {
	text, ok := bytes.CutPrefix(text, []byte("/*"))
	if !ok {
		return nil, false
	}
	if text = bytes.TrimLeft(text, " "); len(text) > 0 && (text[0] == '!' || text[0] == '#' || text[0] == '*') {
		text = bytes.TrimLeft(text[1:], " ")
	}
	if text, ok = bytes.CutPrefix(text, []byte("mycat")); !ok || len(text) == 0 || text[0] != ':' && text[0] != '#' && text[0] != '-' {
		return nil, false
	}
	return text[1:], true
}

// MycatHint returns the hint that the statement, or the one after its EXPLAIN,
// starts with. Like other comments it is no part of Shape.
func (st *Statement) MycatHint() MycatHint {
	const explain = "explain"
	text := st.Original
	if len(text) > len(explain) && text[0]|0x20 == 'e' && bytes.EqualFold(text[:len(explain)], []byte(explain)) {
		text = bytes.TrimSpace(text[len(explain):])
	}
	body, ok := mycatBody(text)
	if !ok {
		return MycatHint{}
	}
	body, _, _ = bytes.Cut(body, []byte("*/"))
	name, value, ok := bytes.Cut(body, []byte("="))
	if !ok { // a remark
		return MycatHint{}
	}
	if value = bytes.TrimSpace(value); len(value) > 1 && value[0] == '\'' && value[len(value)-1] == '\'' {
		value = value[1 : len(value)-1]
	}
	return MycatHint{Type: string(bytes.ToLower(bytes.TrimSpace(name))), Value: string(value)}
}
