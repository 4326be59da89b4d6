package placement

import "math"

// AnyColumn returns a key column under which the rule places every key as it
// does under the real one, or false if the column's type makes a difference.
func (r Rule) AnyColumn() (Column, bool) {
	const digits, decimals, secondDecimals = 65, 30, 6 // the most that a server has
	switch {
	case r.Type == "mod":
		return Column{DataType: "decimal", Precision: digits}, true
	case r.Type == "hash":
		return Column{}, false
	case r.Type != "range": // Mycat's functions read a key's text
		return Column{DataType: "blob", Length: math.MaxUint16}, true
	case len(r.Bounds) > 0 && r.Bounds[0].kind == kindTemporal:
		return Column{DataType: "datetime", Scale: secondDecimals}, true
	}
	return Column{DataType: "decimal", Precision: digits, Scale: decimals}, len(r.Bounds) > 0
}
