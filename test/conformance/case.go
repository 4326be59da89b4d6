package conformance

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// AnyError as [Step.Error] lets the reference decide whether and how the
// statement fails. It suits generated statements.
const AnyError = math.MaxUint16

// Step is one statement of a case.
type Step struct {
	SQL        string
	Ordered    bool   // the order of the rows counts
	Error      uint16 // the code that the reference must answer; 0 for success
	Prepared   bool
	Params     []any // as wire.Params takes them
	Connection int   // counted from 0
	Reconnect  bool
	// AnyWidth lets an integer or BLOB that is not a table's column have another width. A
	// server picks that by its plan, so it changes with an index or with the data.
	AnyWidth bool
	// AnyPlan is for a read. Where the reference contradicts itself under other
	// settings of its optimizer, either answer counts, and Detail says which it was.
	AnyPlan bool
}

// Case is a script that starts on fresh connections and the loaded data.
type Case struct {
	Group, Name string
	Steps       []Step
}

// String returns group/name.
func (c Case) String() string { return c.Group + "/" + c.Name }

// Parse reads cases in the format that the package's documentation gives.
// Statements before the first "-- case:" line make a case without a name.
func Parse(group, text string) ([]Case, error) {
	p := parser{cases: []Case{{Group: group}}}
	for number, line := range strings.Split(text, "\n") {
		if err := p.line(line); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", group, number+1, err)
		}
	}
	if p.step.SQL != "" {
		return nil, fmt.Errorf("%s: the last statement has no semicolon", group)
	}
	return slices.DeleteFunc(p.cases, func(c Case) bool { return len(c.Steps) == 0 }), nil
}

type parser struct {
	cases []Case
	step  Step
}

func (p *parser) line(line string) error {
	trimmed := strings.TrimSpace(line)
	if p.step.SQL == "" && (trimmed == "" || strings.HasPrefix(trimmed, "--")) {
		return p.directive(trimmed)
	}
	p.step.SQL += line + "\n"
	if sql, done := strings.CutSuffix(strings.TrimSpace(p.step.SQL), ";"); done {
		p.step.SQL = sql
		current := &p.cases[len(p.cases)-1]
		current.Steps = append(current.Steps, p.step)
		p.step = Step{Connection: p.step.Connection}
	}
	return nil
}

func (p *parser) directive(line string) (err error) {
	name, value, _ := strings.Cut(line, ": ")
	switch name {
	case "-- case":
		if slices.ContainsFunc(p.cases, func(c Case) bool { return c.Name == value }) {
			return fmt.Errorf("two cases are named %s", value)
		}
		p.cases, p.step = append(p.cases, Case{Group: p.cases[0].Group, Name: value}), Step{}
	case "-- ordered":
		p.step.Ordered = true
	case "-- reconnect":
		p.step.Reconnect = true
	case "-- error":
		err = json.Unmarshal([]byte(value), &p.step.Error)
	case "-- connection":
		p.step.Connection, err = strconv.Atoi(value)
		p.step.Connection--
	case "-- params":
		p.step.Prepared = true
		p.step.Params, err = parseParams(value)
	}
	return err
}

// parseParams reads a JSON array, keeping 2 an integer and 2.0 a double.
func parseParams(text string) (params []any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&params); err != nil {
		return nil, fmt.Errorf("params: %w", err)
	}
	for i, param := range params {
		switch v := param.(type) {
		case nil, string:
		case json.Number:
			if strings.ContainsAny(v.String(), ".eE") {
				params[i], err = v.Float64()
			} else {
				params[i], err = v.Int64()
			}
		default:
			err = fmt.Errorf("%v is not a number, a string or null", v)
		}
		if err != nil {
			return nil, fmt.Errorf("params: %w", err)
		}
	}
	return params, nil
}
