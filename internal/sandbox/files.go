package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// cacheDir holds what outlives a run: installed servers, templates and locks.
func cacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return filepath.Join(os.TempDir(), fmt.Sprintf("caracal-cache-%d", os.Getuid())) // no home directory
	}
	return filepath.Join(dir, "caracal")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// lock takes a named lock that all of this user's sandboxes share.
func lock(name string) (unlock func(), err error) {
	if err := os.MkdirAll(cacheDir(), 0o700); err != nil {
		return nil, err
	}
	return flock(filepath.Join(cacheDir(), name+".lock"), os.O_CREATE, unix.LOCK_EX)
}

func flock(path string, openFlags, how int) (unlock func(), err error) {
	f, err := os.OpenFile(path, openFlags, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), how); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return func() { _ = f.Close() }, nil
}

// TempDir makes a private directory. It stays locked while this process lives,
// so a later call can recognise and remove those that a killed process left.
func TempDir() (dir string, remove func(), err error) {
	unlock, err := lock("temp")
	if err != nil {
		return "", nil, err
	}
	defer unlock()
	pattern := fmt.Sprintf("caracal-box-%d-*", os.Getuid())
	others, _ := filepath.Glob(filepath.Join(os.TempDir(), pattern))
	for _, other := range others {
		if release, err := flock(other, 0, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_ = os.RemoveAll(other)
			release()
		}
	}
	if dir, err = os.MkdirTemp("", pattern); err != nil {
		return "", nil, err
	}
	release, err := flock(dir, 0, unix.LOCK_EX)
	if err != nil {
		return "", nil, err
	}
	return dir, func() {
		_ = os.RemoveAll(dir)
		release()
	}, nil
}

// template returns an initialised data directory to copy. Initialising takes
// many seconds, so it is done once for each server version and set of flags.
func template(flavor Flavor, server string) (string, error) {
	version, err := exec.Command(server, "--no-defaults", "--version").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s does not run: %w\n%s", server, err, version)
	}
	flags := baseFlags(flavor)
	sum := sha256.Sum256(fmt.Append(version, flags))
	dir := filepath.Join(cacheDir(), fmt.Sprintf("template-%s-%x", flavor, sum[:6]))

	unlock, err := lock("template-" + string(flavor))
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(dir) {
		return dir, nil
	}
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	program, own := server, []string{"--initialize-insecure"}
	if flavor == MariaDB {
		program, own = "mariadb-install-db", []string{"--auth-root-authentication-method=normal", "--skip-test-db"}
	}
	args := slices.Concat(flags, own, []string{"--datadir=" + partial})
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("initialising a data directory with %s: %w\n%s", program, err, out)
	}
	// Without this file, each copy makes up its own server_uuid.
	if err := os.RemoveAll(filepath.Join(partial, "auto.cnf")); err != nil {
		return "", err
	}
	return dir, os.Rename(partial, dir)
}
