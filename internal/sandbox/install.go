package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Flavor is a kind of server.
type Flavor string

// The servers that a sandbox can run.
const (
	MySQL   Flavor = "mysql"
	MariaDB Flavor = "mariadb"
)

const (
	flavorVariable = "CARACAL_TEST_SERVER"
	// mysqlVariable holds a version of MySQL to install, or the absolute path of
	// a directory that has bin/mysqld and bin/mysql.
	mysqlVariable = "CARACAL_TEST_MYSQL"
)

// DefaultFlavor is the one that CARACAL_TEST_SERVER names. Without that it is
// MySQL if MySQL is installed or micromamba can install it, and else MariaDB.
func DefaultFlavor() Flavor {
	if name := os.Getenv(flavorVariable); name != "" {
		return Flavor(name)
	}
	if _, err := exec.LookPath("micromamba"); err == nil || exists(filepath.Join(mysqlPrefix(), "bin", "mysqld")) {
		return MySQL
	}
	return MariaDB
}

// Programs holds the paths of a flavor's executables.
type Programs struct {
	Server string
	Client string
}

// Install finds a flavor's programs, installing them first if they are missing.
func Install(flavor Flavor) (Programs, error) {
	switch flavor {
	case MySQL:
		return installMySQL()
	case MariaDB:
		return installMariaDB()
	}
	return Programs{}, fmt.Errorf("unknown server %q: set %s to %s or %s", flavor, flavorVariable, MySQL, MariaDB)
}

func installMySQL() (Programs, error) {
	unlock, err := lock("install")
	if err != nil {
		return Programs{}, err
	}
	defer unlock()
	prefix := mysqlPrefix()
	programs := Programs{Server: filepath.Join(prefix, "bin", "mysqld"), Client: filepath.Join(prefix, "bin", "mysql")}
	if exists(programs.Server) && exists(programs.Client) {
		return programs, nil
	}
	version := mysqlChoice()
	if filepath.IsAbs(version) {
		return Programs{}, fmt.Errorf("%s lacks bin/mysqld or bin/mysql: set %s to MySQL's directory, or to a version such as 8.0", prefix, mysqlVariable)
	}
	fmt.Fprintf(os.Stderr, "Installing MySQL %s into %s\n", version, prefix)
	err = runVisibly("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "mysql-server="+version, "mysql-client="+version)
	if err != nil {
		return Programs{}, fmt.Errorf("installing MySQL: %w (set %s=%s to use the system's MariaDB)", err, flavorVariable, MariaDB)
	}
	return programs, nil
}

// installMariaDB uses the "core" packages, which set up no system service.
func installMariaDB() (Programs, error) {
	server, err := Tool("mariadbd", "mariadb-server-core")
	if err != nil {
		return Programs{}, err
	}
	client, err := Tool("mariadb", "mariadb-client-core")
	return Programs{Server: server, Client: client}, err
}

// Dumper returns the path of a flavor's dump program, installing it first if it is missing.
func Dumper(flavor Flavor) (string, error) {
	if flavor == MariaDB {
		return Tool("mariadb-dump", "mariadb-client")
	}
	programs, err := Install(flavor)
	return programs.Client + "dump", err
}

// Tool returns the path of a program, first installing the Debian package that
// holds it if it is missing.
func Tool(name, debianPackage string) (string, error) {
	if path, err := findProgram(name); err == nil {
		return path, nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return "", fmt.Errorf("%s is not on the PATH: install it with your system's package manager", name)
	}
	unlock, err := lock("install")
	if err != nil {
		return "", err
	}
	defer unlock()
	if path, err := findProgram(name); err == nil {
		return path, nil // another process installed it meanwhile
	}
	fmt.Fprintf(os.Stderr, "Installing the package %s\n", debianPackage)
	apt := []string{"env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"}
	if os.Geteuid() != 0 {
		apt = append([]string{"sudo"}, apt...)
	}
	for _, step := range [][]string{{"update"}, {"install", "--yes", "--no-install-recommends", debianPackage}} {
		if err := runVisibly(append(apt, step...)...); err != nil {
			return "", fmt.Errorf("%s is missing, and %w: install the package %s", name, err, debianPackage)
		}
	}
	return findProgram(name)
}

// findProgram also looks in /usr/sbin, which an ordinary user's PATH lacks.
func findProgram(name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return exec.LookPath(filepath.Join("/usr/sbin", name))
}

func runVisibly(argv ...string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("`%s` failed: %w", strings.Join(argv, " "), err)
	}
	return nil
}

func mysqlChoice() string { return cmp.Or(os.Getenv(mysqlVariable), "8.4") }

func mysqlPrefix() string {
	if choice := mysqlChoice(); filepath.IsAbs(choice) {
		return choice
	}
	return filepath.Join(cacheDir(), "mysql-"+mysqlChoice())
}
