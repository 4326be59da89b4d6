package generate

import (
	"slices"
	"strings"
)

// kind says what a value can be used for.
type kind uint8

const (
	small  kind = iota // a number whose arithmetic is exact and cannot overflow
	wide               // an exact number that can be summed
	dyadic             // a float whose sums are exact
	text
	date
	sortable // can only be sorted, grouped and shown
	opaque   // can only be shown
)

// dataType is a column's definition, and the literals that it is filled from.
type dataType struct {
	definition string
	kind       kind
	values     []string
	// spelled says that values which compare equal can differ.
	spelled bool
}

func newType(definition string, k kind, values string) *dataType {
	return &dataType{definition: definition, kind: k, values: strings.Split(values, "|")}
}

var (
	integers = []*dataType{
		newType("INT", small, "-3|-1|0|1|2|3|7|10|100"),
		newType("TINYINT", small, "-128|-1|0|1|2|127"),
		newType("SMALLINT", small, "-32768|-2|0|5|9|10|32767"),
		newType("MEDIUMINT", small, "-8388608|0|1|2|8388607"),
	}
	decimals = []*dataType{
		newType("DECIMAL(12,2)", small, "-10.50|-0.01|0|0.10|0.33|9.99|10|100.05|12345.67"),
		newType("DECIMAL(10,5)", small, "-2|-0.00001|0|0.00002|0.5|2|7.12345"),
		newType("DECIMAL(5,0)", small, "-100|-9|0|9|10|100"),
	}
	// plainTexts have no two values that any collation takes for equal.
	plainTexts = texts(false, `''|'a'|'B'|'ab'|'Abc'|'é'|'z'|'10'|'9'|'b c'|'NULL'|'o''x'|'ü1'`)
	// trickyTexts have cases, accents, expansions, trailing spaces and what sorts below a space.
	trickyTexts = texts(true, `''|' '|'a'|'A'|'a '|'a  '|'a\t'|'á'|'ab'|'aB '|'e'|'é'|'ê'|'ü'|'U'|'z'|'a b'|'abcdefghijkl'|'abcdefghijkL'`)

	// staples are the first columns of every table.
	staples = [][]*dataType{integers, decimals, plainTexts, trickyTexts}

	dataTypes = slices.Concat(integers, decimals, plainTexts[:4], trickyTexts, []*dataType{
		newType("BIGINT", wide, "-9223372036854775808|-9007199254740993|-9007199254740992|-1|0|1|9223372036854775806|9223372036854775807"),
		newType("BIGINT UNSIGNED", wide, "0|1|9223372036854775807|9223372036854775808|18446744073709551614|18446744073709551615"),
		newType("INT(6) UNSIGNED ZEROFILL", wide, "0|7|42|999999|1000000"),
		newType("DECIMAL(30,10)", wide, "-99999999999999999999.9999999999|-0.0000000001|0|0.0000000001|1.5|12345678901234567890.0123456789|12345678901234567890.012345679"),
		newType("DOUBLE", dyadic, "-1024.5|-0.25|0|0.5|1|3|1e6"),
		newType("DOUBLE", sortable, "-1e300|-0.1|0|1e-300|0.1|0.30000000000000004|0.3|1e15|1e16"),
		newType("DOUBLE(8,2)", sortable, "-1.25|0|0.1|9.99|10"),
		newType("FLOAT", sortable, "-1.5|0|1|1.0000001|1.0000002|16777216|3e38"),
		bits("BIT(12)", "0|1|255|256|4095"),
		bits("BIT(64)", "0|1|9223372036854775808|18446744073709551615"),
		newType("DATE", date, "'1000-01-01'|'2023-12-31'|'2024-01-01'|'2024-02-29'|'2024-10-05'|'9999-12-30'"),
		newType("DATETIME(6)", date, "'2024-01-01 00:00:00'|'2024-01-01 00:00:00.000001'|'2024-01-01 10:00:00'|'2024-02-29 23:59:59.5'|'1999-09-09 09:09:09'"),
		newType("TIMESTAMP(3) NULL", date, "'1971-01-01 00:00:00'|'2024-10-27 02:30:00'|'2024-10-27 02:30:00.001'|'2037-01-01 00:00:00'"),
		// Left out, since one MySQL's answer depends on its plan: DISTINCT can take
		// -00:00:00.001 for 00:00:00, and MAX prints the year 0 as 0 or as 0000.
		newType("TIME(3)", sortable, "'-838:59:59'|'-10:00:00'|'-00:00:02.001'|'00:00:00'|'09:00:00.5'|'24:00:00'|'99:00:00'|'100:00:00'"),
		newType("YEAR", sortable, "1970|1901|1999|2000|2155"),
		newType("BINARY(3)", sortable, "X'00'|X'0001'|'a'|'A'|'a '|X'FF'"),
		newType("VARBINARY(8)", sortable, "''|X'00'|X'0000'|'a'|'a '|X'6100'|X'FB'|X'FF'"),
		newType("BLOB", sortable, "''|X'00'|'a'|'A'|X'FFFE'|REPEAT('x', 300)"),
		newType("ENUM('small','medium','large','10','2')", sortable, "'small'|'medium'|'large'|'10'|'2'"),
		newType("SET('write','read','admin')", sortable, "''|'write'|'read'|'admin'|'write,read'|'read,admin'"),
		newType("JSON", sortable, `'9'|'10'|'-2.5'|'"a"'|'"b"'|'true'|'null'`),
		newType("JSON", opaque, `'{"a": 1}'|'[1, "x"]'|'{}'`),
		newType("POINT", opaque, "POINT(0, 0)|POINT(1.5, -2)"),
	})
)

// bits are spelled, as a server shows a group's either as bytes or as digits, as its plan has it.
func bits(definition, values string) *dataType {
	t := newType(definition, sortable, values)
	t.spelled = true
	return t
}

func texts(spelled bool, values string) (types []*dataType) {
	for _, definition := range []string{
		"VARCHAR(12)", "CHAR(12)", "TEXT", "VARCHAR(12) COLLATE utf8mb4_general_ci", "VARCHAR(12) COLLATE utf8mb4_0900_as_cs",
		"VARCHAR(12) COLLATE utf8mb4_bin", "VARCHAR(12) COLLATE utf8mb4_unicode_ci", "VARCHAR(12) COLLATE utf8mb4_0900_bin",
		"VARCHAR(12) CHARACTER SET latin1", "VARCHAR(12) CHARACTER SET gbk", "VARCHAR(12) COLLATE utf8mb4_swedish_ci",
	} {
		t := newType(definition, text, values)
		t.spelled = spelled
		types = append(types, t)
	}
	return types
}
