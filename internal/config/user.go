package config

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

func readUser(name string, s *section, databases map[string]*Database) *User {
	u := &User{
		Name:            name,
		Password:        readPassword(s),
		Admin:           s.bool("admin", false),
		ReadOnly:        s.bool("read_only", false),
		Networks:        readNetworks(s, "networks", s.requiredList),
		MaxConnections:  s.int("max_connections", 0, 0, maxCount),
		RequireShardKey: s.bool("require_shard_key", false),
		TrustedPrograms: s.bool("trusted_programs", false),
		StaleReads:      s.bool("stale_reads", false),
	}
	if !u.Admin || s.has("databases") {
		u.Databases = s.requiredList("databases", `["shop"]`)
	}
	if s.has("reads") {
		u.Reads = readReads(s)
	}
	if name == "" {
		s.failName("a user needs a name, as in [users.app]")
	}
	for i, database := range u.Databases {
		if databases[database] == nil {
			s.fail("databases", "there is no [databases.%s]; %s", database, suggest(database, slices.Sorted(maps.Keys(databases))))
		}
		if slices.Contains(u.Databases[:i], database) {
			s.fail("databases", "%q is listed twice; remove one", database)
		}
	}
	if s.has("tables") {
		u.Tables = readGrants(s.child("tables"), u.Databases)
	}
	return u
}

func readGrants(s *section, databases []string) map[TableName]Rights {
	names := []string{"select", "insert", "update", "delete", "ddl", "execute"} // in the order of the bits
	grants := map[TableName]Rights{}
	for _, key := range s.keys() {
		database, table, _ := strings.Cut(key, ".")
		switch {
		case table == "" || table != "*" && strings.ContainsAny(table, "*%"):
			s.fail(key, `must name one table or all, in quotes: "shop.orders" or "shop.*"`)
		case !slices.Contains(databases, database):
			s.fail(key, "%q is not among the user's databases; %s", database, suggest(database, databases))
		}
		var rights Rights
		for _, name := range s.list(key, `["select", "insert"]`) {
			if bit := slices.Index(names, strings.ToLower(name)); bit >= 0 {
				rights |= 1 << bit
			} else {
				s.fail(key, "%q is not a right; %s", name, suggest(name, names))
			}
		}
		grants[TableName{database, table}] = rights
	}
	return grants
}

func readNetworks(s *section, key string, list func(key, example string) []string) []netip.Prefix {
	if !s.has(key) {
		return nil
	}
	var networks []netip.Prefix
	for _, text := range list(key, `["10.0.0.0/8"]`) {
		network, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			network, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			s.fail(key, `%q is not an IP address or network; write it like "10.1.2.3" or "10.0.0.0/8"`, text)
		}
		networks = append(networks, network.Masked())
	}
	return networks
}

// CommonRights returns those that the user has to every table of a database.
func (u *User) CommonRights(database string) Rights {
	rights := u.Rights(database, "*")
	for table, held := range u.Tables {
		if table.Database == database {
			rights &= held
		}
	}
	return rights
}
