package auth

import (
	"bytes"

	stored "github.com/pingcap/tidb/pkg/parser/auth"
)

// SaltedSize is the length of what MySQL stores for a caching_sha2_password
// account: "$A$", the rounds, "$", a salt and a digest.
const SaltedSize = 70

// maxPassword is MySQL's own limit. The hash's cost grows with the square of the length.
const maxPassword = 256

// IsSalted reports whether hash has the form that CheckSalted takes.
func IsSalted(hash []byte) bool {
	return len(hash) == SaltedSize && bytes.HasPrefix(hash, []byte("$A$")) && hash[6] == '$'
}

// CheckSalted reports whether password is that of a hash from mysql.user. It
// takes milliseconds: keep it off event loops.
func CheckSalted(hash []byte, password string) bool {
	if !IsSalted(hash) || len(password) > maxPassword {
		return false
	}
	ok, err := stored.CheckHashingPassword(hash, password, CachingSHA2Password)
	return ok && err == nil
}
