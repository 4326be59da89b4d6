package carry

import (
	"bytes"
	"testing"
)

func TestOnlyDoubtfulNumbersAreRespelled(t *testing.T) {
	for text, want := range map[string]bool{
		`{"a": 1.25, "b": [true, false, 7]}`:       false,
		`["1e5", "\"1e5", "0.123456789012345678"]`: false,
		`18446744073709551615`:                     false,
		`1e20`:                                     true,
		`["\\", -1.5e-7]`:                          true,
		`{"\"": 3.141592653589793}`:                true,
		`[-0.1234567890123]`:                       true,
	} {
		sql, err := JSON.AppendLiteral(nil, Noted([]byte(text), nil))
		if err != nil || bytes.HasPrefix(sql, []byte("JSON_REPLACE")) != want {
			t.Errorf("%s gives %s, %v", text, sql, err)
		}
	}
}
