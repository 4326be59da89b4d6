package admin

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caracal-proxy/caracal/backend/group"
	"github.com/caracal-proxy/caracal/internal/version"
	"github.com/caracal-proxy/caracal/server/stats"
)

// collector reads the loops' figures when Prometheus asks. Every label's values
// come from the configuration or from a short list.
type collector struct{ *Service }

// Describe leaves the collector unchecked, since a reload changes its series.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	all, err := c.snapshot()
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	e := emitter(out)
	e.gauge("build_info", "Always 1.", "version")(1, version.String())
	e.gauge("ready", "Whether /readyz passes.")(one(all.State == "ready"))
	e.gauge("config_loaded_timestamp_seconds", "When the configuration in force was read.")(float64(c.proxy.Loaded().Unix()))
	e.gauge("clients", "Client connections.")(float64(all.Clients))
	e.gauge("clients_max", "The setting max_clients.")(float64(all.Cluster.Config.Server.MaxClients))
	e.counter("logins_total", "Clients that have logged in.")(float64(all.Totals.Logins))
	e.statements(all)
	e.servers(all)
	e.transactions(all)
}

type emitter chan<- prometheus.Metric

// series sends one value of a metric, with the values of its labels.
type series func(value float64, labels ...string)

func (e emitter) family(kind prometheus.ValueType, name, help string, labels []string) series {
	desc := prometheus.NewDesc("caracal_"+name, help, labels, nil)
	return func(value float64, labels ...string) {
		e <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
}

func (e emitter) gauge(name, help string, labels ...string) series {
	return e.family(prometheus.GaugeValue, name, help, labels)
}

func (e emitter) counter(name, help string, labels ...string) series {
	return e.family(prometheus.CounterValue, name, help, labels)
}

func one(is bool) float64 {
	if is {
		return 1
	}
	return 0
}

func (e emitter) statements(all *snapshot) {
	totals := &all.Totals
	count := e.counter("statements_total", "Statements that have ended.", "kind", "way")
	duration := prometheus.NewDesc("caracal_statement_duration_seconds", "From a statement's arrival to its last result.", []string{"way"}, nil)
	for way := range stats.Ways {
		for kind := range stats.Kinds {
			count(float64(totals.Statements[kind][way]), kind.String(), way.String())
		}
		h, buckets, below := &totals.Latency[way], map[float64]uint64{}, uint64(0)
		for i, bound := range stats.Bounds {
			below += h.Buckets[i]
			buckets[bound.Seconds()] = below
		}
		e <- prometheus.MustNewConstHistogram(duration, h.Count, h.Seconds, buckets, way.String())
	}
	failed := e.counter("statement_errors_total", "Statements that failed, by MySQL's error code.", "code")
	failed(float64(totals.Errors[0]), "other")
	for code, n := range totals.Errors {
		if code != 0 {
			failed(float64(n), strconv.Itoa(int(code)))
		}
	}
	e.gauge("statements_running", "Statements that are running.")(float64(all.Running))
	e.counter("slow_statements_total", "Statements that took slow_statement or longer.")(float64(totals.Slow))

	used := e.counter("shard_statements_total", "Statements that used a shard.", "database", "shard")
	took := e.counter("shard_seconds_total", "The time of the statements that used a shard.", "database", "shard")
	for _, s := range all.Shards {
		used(float64(s.Statements), s.Logical, s.Host+"/"+s.Database)
		took(s.Time.Seconds(), s.Logical, s.Host+"/"+s.Database)
	}

	lookups := e.counter("plan_cache_lookups_total", "Looks into the plan cache.", "result")
	lookups(float64(totals.PlanLookups-totals.PlanMisses), "hit")
	lookups(float64(totals.PlanMisses), "miss")
	e.gauge("plan_cache_shapes", "Shapes in the plan caches of all loops.")(float64(all.Plans))
}

func (e emitter) servers(all *snapshot) {
	for _, m := range []struct {
		family     func(name, help string, labels ...string) series
		name, help string
		value      func(server) float64
	}{
		{e.gauge, "server_up", "Whether a server answers its heartbeats.", func(s server) float64 { return one(s.Health == group.Up) }},
		{e.gauge, "server_primary", "Whether a server is its host's primary.", func(s server) float64 { return one(s.Primary) }},
		{e.gauge, "server_reads", "Whether a server is in the read pool.", func(s server) float64 { return one(s.Reads) }},
		{e.gauge, "server_lag_seconds", "How far a replica is behind.", func(s server) float64 { return s.Lag.Seconds() }},
		{e.gauge, "server_round_trip_seconds", "The time of the latest heartbeat.", func(s server) float64 { return s.RoundTrip.Seconds() }},
		{e.gauge, "pool_busy_connections", "Connections that are lent.", func(s server) float64 { return float64(s.Busy) }},
		{e.gauge, "pool_idle_connections", "Connections that are free.", func(s server) float64 { return float64(s.Idle) }},
		{e.gauge, "pool_max_connections", "The setting max_connections.", func(s server) float64 { return float64(s.Host.MaxConnections) }},
		{e.gauge, "pool_waiting", "Statements that wait for a connection.", func(s server) float64 { return float64(s.Waiting) }},
		{e.counter, "pool_commands_total", "Commands that a server has answered.", func(s server) float64 { return float64(s.Commands) }},
		{e.counter, "pool_waits_total", "Borrowers that found no free connection.", func(s server) float64 { return float64(s.Waits) }},
		{e.counter, "pool_refusals_total", "Borrowers turned away by max_waiting or pool_timeout.", func(s server) float64 { return float64(s.Refusals) }},
		{e.counter, "batches_total", "Writes to a server that carried a batch.", func(s server) float64 { return float64(s.Batches) }},
		{e.counter, "batched_statements_total", "Statements sent in batches.", func(s server) float64 { return float64(s.Batched) }},
	} {
		send := m.family(m.name, m.help, "host", "server")
		for _, s := range all.Servers {
			send(m.value(s), s.Host.Name, s.Address)
		}
	}
}

func (e emitter) transactions(all *snapshot) {
	c := all.Cluster.Coordinator
	ended := e.counter("transactions_total", "Transactions that have ended, but for lone statements on one shard.", "outcome")
	ended(float64(c.Commits.Load()), "commit")
	ended(float64(c.TwoPhaseCommits.Load()), "two_phase_commit")
	ended(float64(c.Rollbacks.Load()), "rollback")
	e.gauge("transactions_open", "Clients that are in a transaction.")(float64(all.Transactions))
	e.gauge("branches_in_doubt", "Prepared branches that wait for recovery.")(float64(len(all.Doubts)))
	committed, rolledBack := c.Book().Recovered()
	recovered := e.counter("branches_recovered_total", "Prepared branches that this instance's recovery has finished.", "outcome")
	recovered(float64(committed), "commit")
	recovered(float64(rolledBack), "rollback")
}
