package writes_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/caracal-proxy/caracal/test/conformance"
	"github.com/caracal-proxy/caracal/test/harness"
)

func TestCorpus(t *testing.T) {
	_, pair := harness.NewCorpus(t, harness.Options{TwoHosts: true})
	cases := conformance.Cases(t, "writes")
	t.Run("text", func(t *testing.T) { pair.Test(t, cases) })
	for _, c := range cases {
		for i := range c.Steps {
			if step := &c.Steps[i]; !step.Prepared && !strings.HasPrefix(step.SQL, "SELECT") {
				step.SQL, step.Params = withParameters(step.SQL)
				step.Prepared = true
			}
		}
	}
	t.Run("prepared", func(t *testing.T) { pair.Test(t, cases) })
}

var constant = regexp.MustCompile(`(?:NOW|CHAR|DECIMAL|RAND)\([\d,]*\)|[\w$.@]*'(?:[^'\\]|\\.|'')*'|[\w$.@]+`)

// withParameters turns the plain integers and strings of a statement into parameters.
func withParameters(sql string) (string, []any) {
	var params []any
	return constant.ReplaceAllStringFunc(sql, func(text string) string {
		if n, err := strconv.ParseInt(text, 10, 32); err == nil {
			params = append(params, n)
		} else if text[0] == '\'' && strings.Count(text, "'") == 2 && !strings.Contains(text, `\`) {
			params = append(params, strings.Trim(text, "'"))
		} else {
			return text
		}
		return "?"
	}), params
}
