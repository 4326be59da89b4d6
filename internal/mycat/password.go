package mycat

import (
	"bytes"
	"encoding/base64"
	"math/big"
	"strings"
)

// modulus is that of the RSA key that all installations share. With 512 bits it
// is too short for crypto/rsa, which also has no use for a public key that decrypts.
const modulus = "a1c6c2aeead919b0b9180ac41ca9407c34998bb805067778cb13add2bc13a8a0" +
	"45cc6ca1b502eee4f44a8c488e5d56bde5a78820127a3a10b67fc163a855296b"

// reveal returns a password as it is, or decrypted if usingDecrypt says so. Its plain text starts with owner.
func (im *importer) reveal(subject, usingDecrypt, password, owner string) string {
	if trim(usingDecrypt) != "1" && !isTrue(usingDecrypt) {
		return password
	}
	n, _ := new(big.Int).SetString(modulus, 16)
	block, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(password), ""))
	plain := new(big.Int).Exp(new(big.Int).SetBytes(block), big.NewInt(65537), n).Bytes()
	padding, text, _ := bytes.Cut(plain, []byte{0})
	password, ok := strings.CutPrefix(string(text), owner)
	if err != nil || !ok || !bytes.HasPrefix(padding, []byte{1, 0xFF}) {
		im.fail("%s: its password was not encrypted for this name; give it in plain text, and remove usingDecrypt", subject)
	}
	im.note("encrypted passwords are written in plain text, since Mycat's key is public; keep the file private, or use password_env")
	password, _, _ = strings.Cut(password, ":")
	return password
}
