package carry

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/codec"
)

// The text of a MySQL JSON document does not say that 1.5 is a DECIMAL, or that
// "2024-01-02" is a DATE. So a document travels as its text, a line end, and notes
// that give the place, type and text of each such value.

// The query for a document's notes is NotesSelect, any other tables, NotesBefore,
// the document, and NotesAfter. The document must hold no subquery or aggregate.
const (
	NotesSelect = "(SELECT CAST(JSON_ARRAYAGG(JSON_ARRAY(`#at`,JSON_TYPE(`#v`),`#v`)) AS BINARY) FROM "
	NotesBefore = "JSON_TABLE(JSON_EXTRACT(JSON_ARRAY("
	NotesAfter  = "),'$**.*','$**[*]'),'$[*]' COLUMNS(`#at` FOR ORDINALITY,`#v` JSON PATH '$')) `#values` " +
		"WHERE IF(JSON_TYPE(`#v`) IN ('OBJECT','ARRAY','STRING'),0,JSON_TYPE(`#v`)<>JSON_TYPE(CAST(CAST(`#v` AS CHAR CHARACTER SET utf8mb4) AS JSON))))"
)

// Noted joins a document's text and its notes, which may be nil, as Fetch does.
func Noted(text, notes []byte) []byte { return slices.Concat(text, []byte("\n"), notes) }

// sureDigits is how many digits MySQL's JSON parser reads without error.
const sureDigits = 15

// appendJSON appends SQL for a document. Without notes it takes only one that has
// no digit, since the text of every value that needs a note has one.
func appendJSON(dst, cell []byte) ([]byte, error) {
	text, notes, noted := bytes.Cut(cell, []byte("\n"))
	if !noted && bytes.ContainsAny(text, "0123456789") {
		return dst, codec.Refuse("the types of the values in a JSON document that must move between shards cannot be learnt here; CAST it AS CHAR")
	}
	var changes []byte
	if len(notes) > 0 || hasLongNumber(text) {
		values := valuesOf(text)
		if err := applyNotes(values, notes); err != nil {
			return dst, err
		}
		for _, v := range values {
			if v.sql != "" {
				changes = fmt.Appendf(changes, ",_utf8mb4 X'%x',%s", v.path, v.sql)
			}
		}
	}
	if changes == nil {
		return fmt.Appendf(dst, "CAST(_utf8mb4 X'%x' AS JSON)", text), nil
	}
	return fmt.Appendf(dst, "JSON_REPLACE(_utf8mb4 X'%x'%s)", text, changes), nil
}

// hasLongNumber reports whether text may hold a number that doubleOf must spell.
// It spares most documents a walk, which costs more than all else in carrying them.
func hasLongNumber(text []byte) bool {
	quoted, length := false, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted, length = !quoted, 0
		case c == '\\':
			i++
		case quoted:
		case '0' <= c && c <= '9', c == '.', c == '-':
			if length++; length > sureDigits {
				return true
			}
		case c == 'e' && length > 0:
			return true
		default:
			length = 0
		}
	}
	return false
}

// value is a value in a document.
type value struct {
	path  string
	token json.Token
	// sql, unless empty, must replace what a server parses.
	sql string
}

// walker lists the members of each object and the elements of each array, in the
// order in which those begin.
type walker struct {
	*json.Decoder
	objects, arrays [][]value
}

// valuesOf returns a document's values in the order that NotesAfter numbers them.
func valuesOf(text []byte) []value {
	w := walker{Decoder: json.NewDecoder(bytes.NewReader(text))}
	w.UseNumber()
	root := w.value("$")
	return slices.Concat(slices.Concat(w.objects...), []value{root}, slices.Concat(w.arrays...))
}

// value reads one value. Text that is no JSON is left for the server to reject.
func (w *walker) value(path string) value {
	token, _ := w.Token()
	v, lists := value{path: path, token: token}, &w.arrays
	switch token {
	case json.Delim('{'):
		lists = &w.objects
	case json.Delim('['):
	default:
		if number, ok := token.(json.Number); ok {
			v.sql = doubleOf(string(number))
		}
		return v
	}
	at := len(*lists)
	*lists = append(*lists, nil)
	for i, offset := 0, int64(-1); w.More() && w.InputOffset() > offset; i++ {
		leg := "[" + strconv.Itoa(i) + "]"
		if offset = w.InputOffset(); lists == &w.objects {
			key, _ := w.Token()
			quoted, _ := json.Marshal(key) // a string always can be
			leg = "." + string(quoted)
		}
		inner := w.value(path + leg)
		(*lists)[at] = append((*lists)[at], inner)
	}
	_, _ = w.Token() // the closing bracket
	return v
}

// doubleOf returns SQL for a printed double whose last bit the parser may miss, or "".
func doubleOf(number string) string {
	switch {
	case strings.Contains(number, "e"):
		return number
	case strings.Contains(number, ".") && len(number) > sureDigits:
		return number + "e0"
	}
	return ""
}

func applyNotes(values []value, text []byte) error {
	if len(text) == 0 {
		return nil
	}
	var notes [][3]any
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&notes); err != nil {
		return errChanging
	}
	for _, note := range notes {
		at, _ := strconv.Atoi(fmt.Sprint(note[0])) // it is checked next
		printed := fmt.Sprint(note[2])
		if at < 1 || at > len(values) || fmt.Sprint(values[at-1].token) != printed {
			return errChanging
		}
		if values[at-1].sql = typed(fmt.Sprint(note[1]), printed); values[at-1].sql == "" {
			return codec.Refuse("a JSON document that must move between shards holds a %s value that SQL cannot spell; store it as a string", note[1])
		}
	}
	return nil
}

var errChanging = codec.Refuse("a JSON document that must move between shards differs each time that it is computed; CAST it AS CHAR")

// typed returns SQL for a value of one of JSON_TYPE's types, or "". The server has printed it.
func typed(kind, printed string) string {
	switch kind {
	case "INTEGER":
		return "CAST(" + printed + " AS SIGNED)"
	case "UNSIGNED INTEGER":
		return "CAST(" + printed + " AS UNSIGNED)"
	case "DECIMAL":
		if strings.Contains(printed, ".") {
			return printed
		}
		return fmt.Sprintf("CAST(%s AS DECIMAL(%d))", printed, len(strings.TrimPrefix(printed, "-")))
	case "TIME":
		if _, err := time.Parse(time.TimeOnly, strings.TrimPrefix(printed, "-")); err == nil { // MySQL misprints a day or more
			return "TIME'" + printed + "'"
		}
	case "DATE", "DATETIME":
		day, _, timed := strings.Cut(printed, " ")
		if t, err := time.Parse(time.DateOnly, day); err != nil || t.Year() == 0 {
			return "" // whether a server takes it depends on the SQL mode
		} else if timed {
			return "TIMESTAMP'" + printed + "'"
		}
		return "DATE'" + printed + "'"
	case "BLOB":
		if encoded, ok := strings.CutPrefix(printed, "base64:type15:"); ok { // as VARBINARY makes it
			if raw, err := base64.StdEncoding.DecodeString(encoded); err == nil {
				return fmt.Sprintf("X'%x'", raw)
			}
		}
	}
	return ""
}
