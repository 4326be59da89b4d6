package codec

import (
	"strings"

	"github.com/pingcap/tidb/pkg/parser/charset"
)

// Collation ids that handshakes and column definitions often carry.
const (
	CollationUTF8MB4GeneralCI = 45
	CollationBinary           = 63
	CollationUTF8MB40900AICI  = 255 // MySQL 8's default, unknown to MariaDB 10.11
)

// Collation is one of MySQL's collations.
type Collation struct {
	ID      uint16
	Name    string
	Charset string
}

// CollationByID finds a collation by the number that stands for it on the wire.
func CollationByID(id uint16) (Collation, bool) {
	return collation(charset.GetCollationByID(int(id)))
}

// CollationByName finds a collation by name, in any case. utf8 means utf8mb3.
func CollationByName(name string) (Collation, bool) {
	return collation(charset.GetCollationByName(strings.Replace(strings.ToLower(name), "utf8mb3_", "utf8_", 1)))
}

// collation spells out utf8mb3, as servers do; the parser's table says utf8.
func collation(c *charset.Collation, err error) (Collation, bool) {
	if err != nil {
		return Collation{}, false
	}
	found := Collation{ID: uint16(c.ID), Name: c.Name, Charset: c.CharsetName}
	if found.Charset == "utf8" {
		found.Name, found.Charset = "utf8mb3"+strings.TrimPrefix(c.Name, "utf8"), "utf8mb3"
	}
	return found, true
}
