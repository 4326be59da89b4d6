package mycat

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// FuzzImport puts any text in the place of one file of an installation. What
// comes of it is the same each time, and never fails for our own quoting.
func FuzzImport(f *testing.F) {
	dir := filepath.Join(f.TempDir(), "conf")
	if err := os.CopyFS(dir, os.DirFS("testdata/full")); err != nil {
		f.Fatal(err)
	}
	var paths []string
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		f.Add(uint8(len(paths)), string(text))
		paths = append(paths, path)
		return err
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, file uint8, text string) {
		path := paths[int(file)%len(paths)]
		defer write(t, path, read(t, path))
		write(t, path, text)
		result, err := Import(dir, latest)
		switch {
		case err == nil:
			if again, _ := Import(dir, latest); !reflect.DeepEqual(again, result) {
				t.Errorf("first %v\nthen %v", result, again)
			}
		case result != nil, strings.Contains(err.Error(), "not valid TOML"):
			t.Errorf("got %v, %v", result, err)
		}
	})
}
