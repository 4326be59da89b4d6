package scan

import "testing"

func TestDirective(t *testing.T) {
	for text, want := range map[string]string{
		"/* c:one */ SELECT 1":                "one",
		"SELECT/*c:one*/1":                    "one",
		"SELECT 1 -- c:one":                   "one",
		"SELECT 'c:one' /* app=x, c:two */,2": "two",
		"SELECT '/* c:one */', `c:two`":       "",
	} {
		var st Statement
		if _, err := st.Scan([]byte(text), Mode{}); err != nil {
			t.Fatal(err)
		}
		if got := string(st.Directive("c:")); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
