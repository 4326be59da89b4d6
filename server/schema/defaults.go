package schema

import (
	"fmt"
	"strings"

	"github.com/caracal-proxy/caracal/router/catalog"
)

const defaultsQuery = "SHOW GLOBAL VARIABLES"

// versionForMariaDB is what clients are told when the servers are MariaDB.
// Told "MariaDB" they would use its own syntax, and told of a later MySQL, the
// features that MariaDB lacks.
const versionForMariaDB = "8.0.11"

// Defaults are a server's global settings, from which each session starts.
type Defaults struct {
	MariaDB bool
	// Version is the server's, as executable comments write it: 80402 is 8.4.2.
	Version int
	// Announced is the version that clients are told.
	Announced string

	variables map[string]string
}

// NewDefaults reads the rows of SHOW GLOBAL VARIABLES.
func NewDefaults(rows catalog.Result) *Defaults {
	d := &Defaults{variables: make(map[string]string, len(rows))}
	for _, row := range rows {
		d.variables[strings.ToLower(string(row[0]))] = string(row[1])
	}
	version := d.variables["version"]
	var major, minor, patch int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch) // what is missing stays 0
	d.Version, d.MariaDB = major*10000+minor*100+patch, strings.Contains(version, "MariaDB")
	if d.Announced = fmt.Sprintf("%d.%d.%d", major, minor, patch); d.MariaDB {
		d.Announced = versionForMariaDB
	}
	d.Announced += "-caracal"
	return d
}

// Variable returns a global variable as SHOW VARIABLES prints it, and whether
// the server has it.
func (d *Defaults) Variable(name string) (value string, ok bool) {
	value, ok = d.variables[name]
	return value, ok
}

// equal ignores the variables that follow the binary log.
func (d *Defaults) equal(other *Defaults) bool {
	if other == nil || len(d.variables) != len(other.variables) {
		return false
	}
	for name, value := range d.variables {
		if other.variables[name] != value && !strings.HasPrefix(name, "gtid_") {
			return false
		}
	}
	return true
}
