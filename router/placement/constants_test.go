package placement

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
)

// constant is one value as a statement has it and as a Placer gets it.
type constant struct {
	sql   string
	args  []any // for a parameter
	value Value
}

func (c constant) String() string { return fmt.Sprintf("%q%#v", c.sql, c.args) }

func bound(arg any, p codec.Param) constant {
	return constant{"?", []any{arg}, FromParam(p, UTF8MB4)}
}

func eightBytes(u uint64) []byte { return binary.LittleEndian.AppendUint64(nil, u) }

// spellings returns all the ways to send a text: quoted, bound, and as a number.
func spellings(text string) []constant {
	all := []constant{
		{"'" + text + "'", nil, str(text)},
		bound(text, codec.Param{Type: codec.TypeString, Value: []byte(text)}),
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && !strings.ContainsAny(text, "xn_") {
		all = append(all, constant{text, nil, num(text)},
			bound(f, codec.Param{Type: codec.TypeDouble, Value: eightBytes(math.Float64bits(f))}))
	}
	if i, err := strconv.ParseInt(text, 10, 64); err == nil {
		all = append(all, bound(i, codec.Param{Type: codec.TypeLongLong, Value: eightBytes(uint64(i))}))
	} else if u, err := strconv.ParseUint(text, 10, 64); err == nil {
		all = append(all, bound(u, codec.Param{Type: codec.TypeLongLong, Unsigned: true, Value: eightBytes(u)}))
	}
	return all
}

func hexSpellings(b string) []constant {
	digits := hex.EncodeToString([]byte(b))
	return []constant{{"0x" + digits, nil, Hex([]byte(b), false)}, {"X'" + digits + "'", nil, Hex([]byte(b), true)}}
}

func constantsOf(texts []string) []constant {
	all := []constant{{"NULL", nil, Null()}, bound(nil, codec.Param{Null: true})}
	for _, text := range texts {
		all = append(all, spellings(text)...)
	}
	return all
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func numberConstants(r *rand.Rand) []constant {
	texts := strings.Split("0|1|-1|2|3|6|7|8|11|-7|007|+7| 7|7 |\t7|7abc|abc||e5|-|.5|5.|6.0|6.5|2.5|-2.5|-0.4|-0.6|1.1e1|25e-1|1e|1e+|7.e1|"+
		"0x0B|1,5|1.2.3|6.99999999999999999999|6.49999999999999999999|1.005|1.015e0|127|128|-129|255.5|999.995|2147483648|4294967296|"+
		"9007199254740991|9007199254740992|9007199254740993|9007199254740994|9007199254740993.0|9007199254740993x|"+
		"9223372036854775806|9223372036854775807|9223372036854775808|-9223372036854775808|-9223372036854775809|"+
		"18446744073709551614|18446744073709551615|18446744073709551616|99999999999999999999998|99999999999999999999999|-1660031276366134490e2|1e30|1e-30|"+
		"69|70|1900|1901|2023|2024|2024.5|2155|2156", "|")
	for range 12 {
		texts = append(texts, pick(r, "", "", "-", " ")+strconv.FormatUint(r.Uint64()>>r.IntN(64), 10)+
			pick(r, "", ".5", ".495", ".0")+pick(r, "", "", "e0", "e-2", "E+1", " x"))
	}
	all := constantsOf(texts)
	for _, b := range []string{"\x0b", "7", "\x00\x01\x00", "\xff\xff\xff\xff\xff\xff\xff\xff", "\x00\x20\x00\x00\x00\x00\x00\x01"} {
		all = append(all, hexSpellings(b)...)
	}
	return all
}

func dateConstants(r *rand.Rand) []constant {
	texts := strings.Split("2024-07-01|2024-06-30|2024-07-02|2024-7-1|2024/07/01|2024.07.01|24-07-01|20240701|240701|20240701000000|20240630235959|"+
		"20240630235959.7|2024-07-01 00:00:00|2024-07-01T00:00:01|2024-5-5 5:5:5|2024-07-01 10:30|2024-07-01 10|2024-06-30 23:59:59|"+
		"2024-06-30 23:59:59.4|2024-06-30 23:59:59.5|2024-06-30 23:59:59.9995|2024-06-30 23:59:59.9999995|2024-06-30 23:59:59.4999996|"+
		"2024-07-01 02:00:00+05:30|2024-06-30 22:00:00.5-08:00|2024-07-01 00:00:00+15:00|2024-07-01T00:00:00Z|2024-07-01x| 2024-07-01|"+
		"2024-02-29|2023-02-29|2024-02-31|2024-00-10|2024-07-00|2024-13-01|2024-07-01 24:00:00|0000-00-00|0000-00-00 00:00:00|0000-01-01|"+
		"0001-01-01|0069-01-01|1000-01-01|9999-12-31 23:59:59.9|0|5||abc|2024", "|")
	for range 12 {
		texts = append(texts, fmt.Sprintf("2024-%d-%d %d:59:59%s", 6+r.IntN(2), pick(r, 1, 30, 31), pick(r, 0, 12, 23), pick(r, "", ".5", ".0004", ".99951")))
	}
	all := constantsOf(texts)
	for _, text := range []string{"2024-07-01 00:00:00", "2024-06-30 23:59:59.7", "2024-07-01 12:00:00", "2024-07-01 02:00:00+05:30"} {
		all = append(all, constant{"TIMESTAMP '" + text + "'", nil, Temporal([]byte(text))})
	}
	return append(all, constant{"DATE '2024-07-01'", nil, Temporal([]byte("2024-07-01"))})
}

func stringConstants(r *rand.Rand) []constant {
	texts := strings.Split("|a|A|a |a\t|ab|abcd|abcde|abcd  |abc d|ABCDxyz|José|jose|josés|ß|ss|s|Å|ü|y|中|中文字符串|😀|😁|?|€|7|007|-7|7.0|123456|1e1", "|")
	for range 12 {
		texts = append(texts, confusable(r, r.Uint64()%4))
	}
	all := constantsOf(texts)
	for _, b := range []string{"a", "a\x00", "Jos\xe9", "José", "\xd6\xd0"} {
		all = append(all, hexSpellings(b)...)
		for _, charset := range []string{"latin1", "binary", "gbk", "cp1251"} {
			all = append(all, constant{fmt.Sprintf("_%s X'%x'", charset, b), nil, String([]byte(b), CharsetOf(charset))})
		}
	}
	return all
}

// lookalikes holds groups of strings that some collation calls equal.
var lookalikes = [][]string{
	{"a", "A", "á", "ä", "Å", "ａ", "a\u0301", "𝐚", "ª", "["},
	{"ss", "ß", "s", "ẞ", "SS", "ſs"},
	{"ae", "æ", "Æ", "ä", "ǽ"},
	{"u", "ü", "y", "Ü", "ý"},
	{"fi", "ﬁ", "FI", "fı", "fİ"},
	{"o", "ø", "ö", "]", "œ", "oe"},
	{"か", "カ", "ｶ", "が", "か\u3099", "ｶﾞ"},
	{"й", "и", "Й", "и\u0306", "и\u0000\u0306"},
	{"เก", "กเ", "ก\u0000เ", "เ\u0000ก", "ก"},
	{"l·", "ŀ", "l", "L·", "l\u0387"},
	{"각", "\u1100\u1161\u11a8", "가\u11a8", "㉮\u11a8"},
	{"\u0ccb", "\u0cc6\u0cc2\u0cd5", "\u0cca\u0cd5", "\u0cc6\u0000\u0cc2\u0cd5"},
	{"\u0f77", "\u0fb2\u0f71\u0f80", "\u0fb2\u0f81", "\u0fb2\u0f71"},
	{"ﷺ", "صلى الله عليه وسلم", "صلى الله", "ﻻ", "لا", "لآ", "لا\u0653"},
	{"一", "⼀", "㆒", "豈", "\uf900"},
	{"😀", "😁", "\ufffd", "𠀀"},
	{"", " ", "\u00a0", "\u3000", "\u0000", "\u200b", "\u00ad", "\u0301", "\t"},
	{"1", "①", "¹", "١", "１", "½", "1⁄2"},
}

// confusable returns a random spelling of the word with the given number.
func confusable(r *rand.Rand, word uint64) string {
	groups := rand.New(rand.NewPCG(word, 0))
	var b strings.Builder
	for range 1 + groups.IntN(3) {
		b.WriteString(pick(r, pick(groups, lookalikes...)...))
	}
	return b.String() + pick(r, "", "", " ", "\u00a0")
}
