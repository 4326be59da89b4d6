package carry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// sureDigits is how many digits MySQL's JSON parser reads without error.
const sureDigits = 15

// AppendJSON appends SQL for the document that MySQL has printed as text. Its
// parser would turn a DECIMAL such as 1.50 into a double, and may miss the last
// bit of a long double, so such numbers are put back as SQL literals.
func AppendJSON(dst, text []byte) []byte {
	w := numberFinder{Decoder: json.NewDecoder(bytes.NewReader(text))}
	if w.UseNumber(); hasFraction(text) {
		w.value("$")
	}
	if w.found == nil {
		return fmt.Appendf(dst, "CAST(_utf8mb4 X'%x' AS JSON)", text)
	}
	return fmt.Appendf(dst, "JSON_REPLACE(_utf8mb4 X'%x'%s)", text, w.found)
}

// hasFraction reports whether text may hold a number that is no 64-bit integer.
func hasFraction(text []byte) bool {
	digits := 0
	for _, c := range text {
		switch {
		case digits > 0 && (c == '.' || c == 'e'), digits > sureDigits:
			return true
		case '0' <= c && c <= '9':
			digits++
		default:
			digits = 0
		}
	}
	return false
}

type numberFinder struct {
	*json.Decoder
	found []byte // further arguments for JSON_REPLACE
}

// value reads one value, and reports whether it could. Text that is no JSON is
// left for the server to reject.
func (w *numberFinder) value(path string) bool {
	token, err := w.Token()
	switch token := token.(type) {
	case json.Number:
		if sql := literalOf(string(token)); sql != "" {
			w.found = fmt.Appendf(w.found, ",_utf8mb4 X'%x',%s", path, sql)
		}
	case json.Delim:
		for i := 0; w.More(); i++ {
			leg := "[" + strconv.Itoa(i) + "]"
			if token == '{' {
				key, _ := w.Token()            // the value then fails too
				quoted, _ := json.Marshal(key) // a string always can be
				leg = "." + string(quoted)
			}
			if !w.value(path + leg) {
				return false
			}
		}
		_, err = w.Token()
	}
	return err == nil
}

// literalOf returns SQL for a printed number, or "" if parsing it restores it.
func literalOf(number string) string {
	_, signedErr := strconv.ParseInt(number, 10, 64)
	_, unsignedErr := strconv.ParseUint(number, 10, 64)
	f, _ := strconv.ParseFloat(number, 64) // it is a JSON number
	double := strconv.FormatFloat(f, 'f', -1, 64)
	switch {
	case signedErr == nil, unsignedErr == nil:
		return ""
	case strings.Contains(number, "e"), number != double && number != double+".0":
		return number
	case len(number) > sureDigits:
		return number + "e0"
	}
	return ""
}
