package mycat

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/caracal-proxy/caracal/internal/partition"
)

// function is a <function> as one table uses it, on its way to being a rule.
type function struct {
	*importer
	subject             string
	properties          map[string]string
	rule, schema, table string
	shards              int

	keys      pairs
	values    pairs // of a value_map
	readsText bool
}

var classes = map[string]func(*function){
	"PartitionByMod":                func(f *function) { f.ofText("text_mod").copy("count", "count") },
	"PartitionByHashMod":            func(f *function) { f.ofText("hash_mod").copy("count", "count") },
	"PartitionByJumpConsistentHash": func(f *function) { f.ofText("jump_hash").copy("count", "totalBuckets") },
	"LatestMonthPartion":            func(f *function) { f.is("day_hour").copy("per_day", "splitOneDay") },
	"AutoPartitionByLong":           func(f *function) { f.is("range_map").fallback("defaultNode", -1).ranges() },
	"PartitionByRangeMod":           func(f *function) { f.is("range_mod").fallback("defaultNode", -1).ranges() },
	"PartitionByPattern":            func(f *function) { f.ofText("mod_map").modulus().fallback("defaultNode", 0).ranges() },
	"PartitionByPrefixPattern":      (*function).prefixPattern,
	"PartitionByLong":               (*function).long,
	"PartitionByString":             (*function).slice,
	"PartitionByFileMap":            (*function).fileMap,
	"PartitionDirectBySubString":    (*function).substring,
	"PartitionByMurmurHash":         (*function).murmur,
	"PartitionByCRC32PreSlot":       (*function).crc32,
	"PartitionByDate":               (*function).date,
	"PartitionByHotDate":            (*function).hotDate,
	"PartitionByRangeDateHash":      func(f *function) { f.days("days_hash").copy("group", "groupPartionSize") },
	// Older releases refused keys before the start, so none has rows that this would move.
	"PartitionByMonth":           func(f *function) { f.months(!f.before(1, 6, 7, 5)) },
	"PartitionByMonthAndHistory": func(f *function) { f.months(false) },
}

func (f *function) set(key string, value any) *function {
	f.keys.add(key, value)
	return f
}

func (f *function) is(typ string) *function { return f.set("type", typ) }

func (f *function) ofText(typ string) *function {
	f.readsText = true
	return f.is(typ)
}

func (f *function) has(property string) bool { return f.properties[property] != "" }

func (f *function) required(property string) string {
	if !f.has(property) {
		f.fail("%s: lacks the property %s; add it", f.subject, property)
	}
	return f.properties[property]
}

func (f *function) int(property string, fallback int64) int64 {
	return f.number(f.subject+": "+property, f.properties[property], fallback)
}

// copy sets a key to a number that the function must have.
func (f *function) copy(key, property string) *function {
	f.required(property)
	return f.set(key, f.int(property, 0))
}

func (f *function) fallback(property string, unset int64) *function {
	if shard := f.int(property, unset); shard >= 0 {
		f.set("default", shard)
	}
	return f
}

func (f *function) modulus() *function { return f.set("modulus", f.int("patternValue", 1024)) }

func (f *function) prefixPattern() {
	f.ofText("prefix_map").set("length", f.int("prefixLength", 0)).modulus().ranges()
}

func (f *function) slots() *function {
	const total = 1024
	counts, lengths := commaList(f.required("partitionCount")), commaList(f.required("partitionLength"))
	if len(counts) != len(lengths) {
		f.fail("%s: partitionCount and partitionLength differ in length; correct one", f.subject)
		return f
	}
	slots := []int64{}
	for i := range counts {
		count, length := f.number(f.subject, counts[i], 0), f.number(f.subject, lengths[i], 0)
		if count < 0 || int64(len(slots))+count > total {
			f.fail("%s: partitionCount must add up to at most %d; correct it", f.subject, total)
			break
		}
		slots = append(slots, slices.Repeat([]int64{length}, int(count))...)
	}
	return f.set("slots", slots)
}

func (f *function) long() {
	f.is("number_slots").slots().set("fold_high_bits", f.since(f.subject, 1, 6, 7, 4))
	f.note("%s: release 1.6.7.4 moved the keys that are negative or above 2^32; if Mycat was upgraded past it, `caracal verify` finds the rows left behind", f.subject)
}

func (f *function) slice() {
	if f.has("hashSlice") && f.has("hashLength") {
		f.fail("%s: has both hashSlice and hashLength, of which either may have counted; keep the one that did", f.subject)
	}
	left, right, pair := strings.Cut(cmp.Or(f.properties["hashSlice"], f.properties["hashLength"], "8"), ":")
	from, to := f.number(f.subject, left, 0), f.number(f.subject, right, 0)
	if !pair && from >= 0 {
		from, to = 0, from
	}
	f.ofText("text_slots").slots().set("from", from).set("to", to)
}

func (f *function) substring() {
	f.ofText("substring").set("from", f.int("startIndex", 0)).copy("length", "size")
	if count := f.int("partitionCount", 0); count > 0 {
		f.set("count", count).fallback("defaultPartition", 0)
	}
}

func (f *function) murmur() {
	f.ofText("murmur_ring").copy("count", "count").set("seed", f.int("seed", 0)).set("points", f.int("virtualBucketTimes", 160))
	if name := f.properties["weightMapFile"]; name != "" {
		weights := slices.Repeat([]int64{1}, f.shards)
		for shard, weight := range f.readProperties(name) {
			if i := f.number(name, shard, -1); i >= 0 && i < int64(len(weights)) {
				weights[i] = max(f.number(name, weight, 1), 1)
			}
		}
		f.set("weights", weights)
	}
}

func (f *function) zone() *function {
	if f.TimeZone == "" {
		f.fail("%s depends on the time zone of Mycat's JVM, which wrapper.conf does not set; give that of its host, as in --time-zone Asia/Shanghai", f.subject)
	}
	return f.set("time_zone", f.TimeZone)
}

func (f *function) dates(typ string) *function {
	return f.is(typ).set("format", f.required("dateFormat"))
}

func (f *function) days(typ string) *function {
	return f.dates(typ).zone().set("start", f.required("sBeginDate")).copy("days", "sPartionDay")
}

func (f *function) date() {
	// With what the other form needs, a release that ignores sNaturalDay would have run too.
	natural := f.properties["sNaturalDay"] == "1" && !f.underFourWeeks() &&
		(!f.has("sBeginDate") || !f.has("sPartionDay") || f.since(f.subject, 1, 6, 7, 4))
	if natural {
		f.dates("day_of_month")
	} else if f.days("days"); f.has("sEndDate") {
		f.set("end", f.properties["sEndDate"])
	}
}

// underFourWeeks reports whether the dates span so few days that Mycat ignores sNaturalDay.
func (f *function) underFourWeeks() bool {
	if !f.has("sBeginDate") || !f.has("sEndDate") {
		return false
	}
	(&function{importer: f.importer, subject: f.subject}).zone()
	days, fault := partition.New(partition.Spec{Type: "days", Params: map[string]any{
		"format": f.properties["dateFormat"], "time_zone": f.TimeZone, "start": f.properties["sBeginDate"], "days": int64(1),
	}}, 27, time.Now)
	return fault != nil || days.Shard(partition.KeyOf([]byte(f.properties["sEndDate"]))) >= 0
}

func (f *function) hotDate() {
	f.dates("hot_days").zone().copy("hot", "sLastDay").copy("days", "sPartionDay")
	f.note("%s: only inserts go by the date, and all else reads every shard, since a row stays where it is as it ages", f.subject)
}

func (f *function) months(earlyToFirst bool) {
	f.is("months").set("format", cmp.Or(f.properties["dateFormat"], "yyyy-MM-dd"))
	if f.has("sBeginDate") {
		f.set("start", f.properties["sBeginDate"])
	}
	if f.has("sEndDate") {
		f.set("end", f.properties["sEndDate"])
	} else if earlyToFirst && f.has("sBeginDate") {
		f.set("before_start", "first")
	}
}
