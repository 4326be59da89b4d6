package merging

import "strings"

// Collation says how the results of WEIGHT_STRING compare. The zero value is
// that of binary strings.
type Collation struct {
	// Space is the weight of a space if the collation is PAD SPACE: the shorter of
	// two texts then goes on with it. Trimming would not do, as a tab sorts lower.
	Space string
	// Expands says that the weights can take more bytes than the text.
	Expands bool
}

// padded has the PAD SPACE collations whose weights, on one level, are known to compare as their texts do.
var padded = map[string]Collation{
	"utf8mb4_general_ci":     {Space: "\x00\x20"},
	"utf8mb3_general_ci":     {Space: "\x00\x20"},
	"utf8mb4_bin":            {Space: "\x00\x00\x20"},
	"utf8mb3_bin":            {Space: "\x00\x20"},
	"utf8mb4_unicode_ci":     {Space: "\x02\x09", Expands: true},
	"utf8mb3_unicode_ci":     {Space: "\x02\x09", Expands: true},
	"utf8mb4_unicode_520_ci": {Space: "\x02\x0a", Expands: true},
	"utf8mb3_unicode_520_ci": {Space: "\x02\x0a", Expands: true},
	"utf8mb4_uca1400_ai_ci":  {Space: "\x02\x09", Expands: true},
	"utf8mb3_uca1400_ai_ci":  {Space: "\x02\x09", Expands: true},
	"latin1_swedish_ci":      {Space: " "},
	"latin1_general_ci":      {Space: " "},
	"latin1_general_cs":      {Space: " "},
	"latin1_bin":             {Space: " "},
	"ascii_general_ci":       {Space: " "},
	"ascii_bin":              {Space: " "},
	"gbk_chinese_ci":         {Space: " "},
	"gbk_bin":                {Space: " "},
}

// LookupCollation reports false for a collation whose texts only a server can compare.
func LookupCollation(name string) (Collation, bool) {
	switch name {
	case "binary", "utf8mb4_0900_bin":
		return Collation{}, true
	case "utf8mb4_uca1400_nopad_ai_ci", "utf8mb4_unicode_nopad_ci":
		return Collation{Expands: true}, true
	}
	if strings.Contains(name, "_0900_") {
		return Collation{Expands: true}, true
	}
	c, ok := padded[name]
	return c, ok
}

// SortsWhole reports whether a server sorts by all of a text, however long.
// Otherwise it stops at max_sort_length, or not, as its plan has it.
func (c Collation) SortsWhole(mariaDB bool) bool { return !mariaDB && c.Space == "" }
