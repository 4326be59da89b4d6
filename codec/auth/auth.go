// Package auth computes and checks the proofs of MySQL's password plugins,
// mysql_native_password and caching_sha2_password. It does no I/O.
package auth

import (
	"crypto/rand"
	"crypto/sha1" // the protocol prescribes SHA-1
	"crypto/sha256"
	"crypto/subtle"
	"hash"
)

// The plugins' names.
const (
	NativePassword      = "mysql_native_password"
	CachingSHA2Password = "caching_sha2_password"
)

// The one-byte messages of caching_sha2_password. The server's travel as AuthMoreData.
const (
	RequestPublicKey = 0x02 // client: send the RSA key
	FastAuthOK       = 0x03 // server: the scramble was right, and an OK follows
	FullAuthNeeded   = 0x04 // server: send the password, over TLS or under the RSA key
)

// SaltSize is the length of the challenge that both plugins use.
const SaltSize = 20

// NewSalt returns a random challenge. It is printable, because some clients
// read it as a string, and holds 100 random bits.
func NewSalt() []byte { return []byte(rand.Text()[:SaltSize]) }

// Scramble returns a client's answer to salt, and whether it knows the plugin.
// The answer for an empty password is empty.
func Scramble(plugin, password string, salt []byte) (scramble []byte, known bool) {
	switch {
	case plugin != NativePassword && plugin != CachingSHA2Password:
		return nil, false
	case password == "":
		return nil, true
	case plugin == NativePassword:
		return xor(sum(sha1.New, []byte(password)), sum(sha1.New, salt, NativeDigest(password))), true
	default:
		return xor(sum(sha256.New, []byte(password)), sum(sha256.New, SHA2Digest(password), salt)), true
	}
}

// NativeDigest returns SHA1(SHA1(password)), which [CheckNative] needs. MySQL
// shows it in hexadecimal behind an asterisk.
func NativeDigest(password string) []byte { return sum(sha1.New, sum(sha1.New, []byte(password))) }

// SHA2Digest returns SHA256(SHA256(password)), which [CheckSHA2] needs.
func SHA2Digest(password string) []byte { return sum(sha256.New, sum(sha256.New, []byte(password))) }

// CheckNative reports, in constant time, whether a mysql_native_password
// scramble proves the password of digest. Nothing matches an empty digest.
func CheckNative(digest, salt, scramble []byte) bool {
	return check(sha1.New, digest, sum(sha1.New, salt, digest), scramble)
}

// CheckSHA2 is [CheckNative] for caching_sha2_password.
func CheckSHA2(digest, salt, scramble []byte) bool {
	return check(sha256.New, digest, sum(sha256.New, digest, salt), scramble)
}

// CheckPassword reports, in constant time, whether password has digest, which
// may be of either kind. Full authentication ends with it.
func CheckPassword(digest []byte, password string) bool {
	return subtle.ConstantTimeCompare(digest, NativeDigest(password))|
		subtle.ConstantTimeCompare(digest, SHA2Digest(password)) == 1
}

// check unmasks a scramble, which gives the password's hash, and hashes that again.
func check(newHash func() hash.Hash, digest, mask, scramble []byte) bool {
	var once []byte
	switch len(scramble) {
	case 0:
		once = sum(newHash) // of the empty password
	case len(mask):
		once = xor(mask, scramble)
	default:
		return false
	}
	return subtle.ConstantTimeCompare(sum(newHash, once), digest) == 1
}

func sum(newHash func() hash.Hash, parts ...[]byte) []byte {
	h := newHash()
	for _, part := range parts {
		h.Write(part)
	}
	return h.Sum(nil)
}

// xor masks b in place with key, repeated as often as needed.
func xor(b, key []byte) []byte {
	for rest := b; len(rest) > 0 && len(key) > 0; {
		rest = rest[subtle.XORBytes(rest, rest, key):]
	}
	return b
}
