package main

import "context"

// The ways of sending a statement.
const (
	text     = "text"
	prepared = "prepared"
)

// workload is a kind of load. To add one, add a line to workloads and its name to a suite.
type workload struct {
	name, title string
	drive       driver
	data        *dataset

	// It is run with each mode, each number of clients and each size. nil if one does not apply.
	modes   []string
	clients []int
	sizes   []int
	share   bool // sizes are percentages of -stream-rows
	growth  bool // its cases grow tenfold, and each is compared with the one before

	spoils  bool // it leaves its data unfit for another run
	memory  bool // it measures a proxy's memory, so it starts on a new process
	pooling bool // it has more clients than a server takes
}

// A driver puts load on a target. It returns what it measured itself, and the
// number of operations among which CPU time is divided, or 0.
type driver func(ctx context.Context, t *trial) (s sample, operations float64, err error)

// oltp returns a workload with 32 clients on sysbench's table.
func oltp(name, title string, drive driver) *workload {
	return &workload{name: name, title: title, drive: drive, data: sysbenchData, clients: []int{32}}
}

// stock returns the workload for a script of sysbench's.
func stock(name, file string) *workload {
	w := oltp(name, "`"+file+"`", script(file))
	w.modes = []string{text}
	return w
}

// writing makes a workload one that needs its data anew for each run.
func (w *workload) writing(data *dataset) *workload {
	w.data, w.spoils = data, true
	return w
}

var workloads = []*workload{
	{
		name: "point_select", title: "Point select", drive: script("oltp_point_select"), data: sysbenchData,
		modes: []string{text, prepared}, clients: []int{1, 64, 512},
	},
	stock("read_only", "oltp_read_only"),
	stock("read_write", "oltp_read_write"),
	stock("write_only", "oltp_write_only"),
	stock("update_index", "oltp_update_index"),
	stock("update_non_index", "oltp_update_non_index"),
	stock("random_points", "select_random_points"),
	stock("random_ranges", "select_random_ranges"),
	stock("delete", "oltp_delete").writing(sysbenchData),
	stock("insert", "oltp_insert").writing(preparedBy("oltp_insert")),
	oltp("generated_ids", "`oltp_insert`, generated ids", script("oltp_insert", "--auto_inc=on")).
		writing(preparedBy("oltp_insert", "--auto_inc=on", "--table-size=0")),
	{name: "bulk_insert", title: "`bulk_insert`, per row", drive: bulkInsert, data: preparedBy("bulk_insert"), spoils: true},

	oltp("go_select", "Point select from Go", pattern{operation: pointRead}.drive),
	oltp("connect_each", "A connection per query", connectEach.drive),
	oltp("prepare_each", "Prepare, execute, close", prepareEach.drive),
	oltp("autocommit_off", "`autocommit = 0`", autocommitOff.drive),
	oltp("orm_text", "2 kB ORM statement", ormText.drive),
	oltp("in_lists", "`IN` lists of 1 to 100 keys", inLists.drive),
	oltp("many_shapes", "10,000 shapes", manyShapes.drive),
	oltp("beside_merge", "Beside a large merge", besideMerge.drive),
	oltp("beside_gather", "Beside a gather", besideGather.drive),
	oltp("beside_large", "Beside 16 MB statements", besideLarge.drive),
	oltp("beside_idle", "Beside mostly idle clients", besideIdle),

	{name: "stream_one_shard", title: "Streaming one shard", drive: streamOneShard, data: unshardedStreamData},
	{name: "stream", title: "Streaming four shards", drive: stream(""), data: streamData},
	{name: "stream_ordered", title: "Streaming four shards in order", drive: stream(" ORDER BY id"), data: streamData},

	{name: "scale_merge", title: "Ordered merge, rows", drive: mergeRows, data: streamData, sizes: []int{10, 100}, share: true, growth: true},
	{name: "scale_gather", title: "Join across shards, rows", drive: gatherRows, data: streamData, sizes: []int{1, 10}, share: true, growth: true},
	{name: "scale_in_list", title: "`IN` list, keys", drive: longInList.drive, data: sysbenchData, sizes: []int{100, 1000, 10_000}, growth: true},
	{name: "scale_statement", title: "ORM statement, kB", drive: longOrmText.drive, data: sysbenchData, sizes: []int{2, 20, 200}, growth: true},
	{name: "scale_insert", title: "`INSERT`, rows", drive: loadOf(byInserts), data: loadData, spoils: true, sizes: []int{1000, 10_000}, growth: true},
	{name: "scale_clients", title: "Point select", drive: script("oltp_point_select"), data: sysbenchData, clients: []int{200, 2000}, growth: true},

	{name: "load_insert", title: "1,000-row `INSERT`s, per row", drive: loadOf(byInserts), data: loadData, spoils: true, memory: true},
	{name: "load_data", title: "`LOAD DATA LOCAL`, per row", drive: loadOf(byLoadData), data: loadData, spoils: true, memory: true},

	{name: "top_n", title: "Top N", drive: reportOf(topN), data: reportData},
	{name: "grouped_report", title: "Grouped report", drive: reportOf(groupedReport), data: reportData},
	{name: "count_distinct", title: "`COUNT(DISTINCT)`", drive: reportOf(countDistinct), data: reportData},
	{name: "deep_offset", title: "Deep `OFFSET`", drive: reportOf(deepOffset), data: reportData},
	{name: "selective_join", title: "Selective join across shards", drive: reportOf(selectiveJoin), data: reportData},
	{name: "correlated_subquery", title: "Correlated subquery", drive: reportOf(correlated), data: reportData},

	{name: "pause_one_shard", title: "A pause in 700 MiB from one shard", drive: pause(shardCount), data: sysbenchData, memory: true},
	{name: "pause_all_shards", title: "A pause in 700 MiB from four shards", drive: pause(1), data: sysbenchData, memory: true},
	{name: "idle", title: "Idle clients", drive: idle, data: sysbenchData, memory: true, pooling: true},
}
