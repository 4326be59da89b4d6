package auth

import (
	"bytes"
	"testing"
)

// FuzzProofs checks that only the right answer proves a password, whatever a peer sends.
func FuzzProofs(f *testing.F) {
	key, err := GenerateKey()
	if err != nil {
		f.Fatal(err)
	}
	salt := []byte("abcdefghijklmnopqrst")
	for _, plugin := range []string{NativePassword, CachingSHA2Password} {
		scramble, _ := Scramble(plugin, "secret", salt)
		f.Add("secret", salt, scramble)
	}
	f.Add("", []byte{}, key.PublicPEM())
	f.Add("", salt, bytes.Repeat([]byte{1}, keyBits/8))
	f.Add("secret", salt, append([]byte("$A$001$"), make([]byte, SaltedSize-7)...))
	f.Fuzz(func(t *testing.T, password string, salt, answer []byte) {
		native, _ := Scramble(NativePassword, password, salt)
		sha2, _ := Scramble(CachingSHA2Password, password, salt)
		if !CheckNative(NativeDigest(password), salt, native) || !CheckSHA2(SHA2Digest(password), salt, sha2) {
			t.Error("the right answer was refused")
		}
		if password != "" && (CheckNative(NativeDigest(password), salt, answer) != bytes.Equal(answer, native) ||
			CheckSHA2(SHA2Digest(password), salt, answer) != bytes.Equal(answer, sha2)) {
			t.Errorf("wrong verdict on %x", answer)
		}
		if bytes.HasPrefix(answer, []byte("$A$001")) && CheckSalted(answer, password) { // more rounds take long
			t.Errorf("%q is the hash of %q", answer, password)
		}
		if sealed, err := EncryptPassword(password, salt, answer); err == nil && bytes.Equal(answer, key.PublicPEM()) {
			if got, err := key.DecryptPassword(sealed, salt); err != nil || got != password {
				t.Errorf("got %q, %v", got, err)
			}
		}
		if len(answer) == keyBits/8 { // each try takes a millisecond
			if got, err := key.DecryptPassword(answer, salt); err == nil {
				t.Errorf("noise was decrypted to %q", got)
			}
		}
	})
}
