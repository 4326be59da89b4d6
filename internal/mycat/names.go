package mycat

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/internal/partition"
)

const maxNames = 100_000

// commaList returns the items of a list, trimmed.
func commaList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

var nameRange = regexp.MustCompile(`^([^$]*?)\s*\$\s*(\d{1,9})\s*-\s*(\d{1,9})$`)

// names expands a list such as "dn1,dn$3-5", in its order.
func (im *importer) names(subject, text string) (names []string) {
	for _, item := range commaList(text) {
		if !strings.Contains(item, "$") {
			names = append(names, item)
			continue
		}
		first, last, m := 1, 0, nameRange.FindStringSubmatch(item)
		if m != nil {
			first, _ = strconv.Atoi(m[2]) // the pattern has checked both
			last, _ = strconv.Atoi(m[3])
		}
		if last < first || len(names)+last-first >= maxNames {
			im.fail("%s: %q is not a range of up to %d names; write it like dn$1-4", subject, item, maxNames)
			return nil
		}
		for i := first; i <= last; i++ {
			names = append(names, m[1]+strconv.Itoa(i))
		}
	}
	return names
}

// distribute takes a node from each host in turn, with the hosts in the order of Java 8's HashMap.
func distribute(nodes []*node, hostsInFile int) (dealt []*node) {
	var hosts []string
	queues := map[string][]*node{}
	for _, n := range nodes {
		if queues[n.host] == nil {
			hosts = append(hosts, n.host)
		}
		queues[n.host] = append(queues[n.host], n)
	}
	capacity := 1
	for capacity < hostsInFile || 3*capacity < 4*len(hosts) {
		capacity *= 2
	}
	bucket := func(host string) int {
		h := uint32(partition.HashCode(host))
		return int(h^h>>16) & (capacity - 1)
	}
	slices.SortStableFunc(hosts, func(a, b string) int { return cmp.Compare(bucket(a), bucket(b)) })
	for turn := 0; len(dealt) < len(nodes); turn++ {
		for _, host := range hosts {
			if turn < len(queues[host]) {
				dealt = append(dealt, queues[host][turn])
			}
		}
	}
	return dealt
}

// dated returns the tables that a name and its nameSuffix declare.
func (im *importer) dated(subject, name, suffix string) (names []string) {
	fields := commaList(suffix)
	var n []int
	for i := 1; i < len(fields); i++ {
		n = append(n, int(im.number(subject+": nameSuffix", fields[i], 0)))
	}
	switch {
	case len(n) == 4 && fields[0] == "YYYYMMDD" && n[3] < maxNames:
		for i := range n[3] + 1 {
			names = append(names, name+time.Date(n[0], time.Month(n[1]), n[2]+i, 0, 0, 0, 0, time.UTC).Format("20060102"))
		}
	case len(n) == 3 && fields[0] == "YYYYMM" && n[2] < maxNames:
		for i := range n[2] + 1 { // Mycat starts a month early
			names = append(names, name+time.Date(n[0], time.Month(n[1]-1+i), 1, 0, 0, 0, 0, time.UTC).Format("200601"))
		}
	default:
		im.fail("%s: nameSuffix %q is neither YYYYMMDD,year,month,day,count nor YYYYMM,year,month,count; correct it", subject, suffix)
	}
	return names
}
