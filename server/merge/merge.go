// Package merge answers a read from the results that each shard gives for its own rows.
package merge

import (
	"math"
	"strconv"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/server/fanout"
	"github.com/caracal-proxy/caracal/server/session"
)

// Run answers a read whose way is Scatter or Other, or declines it before the
// client has been sent anything.
func Run(j *session.Job, route router.Route) (done bool, err error) {
	limit, err := strconv.ParseUint(j.ConnState().Value("sql_select_limit"), 10, 64)
	if j.Plan.Writes || route.Way != router.Scatter || err == nil && limit < math.MaxUint64 {
		return false, nil
	}
	var f fanout.Fan
	f.Start(j, fanout.Options{})
	defer f.Release()
	for shard := range route.Shards.Shards() {
		f.Add(j.Step(shard), 0)
	}
	if err := f.Send(); err != nil {
		return true, err
	}
	for i := range f.Len() {
		columns, err := f.Columns(i)
		if err != nil {
			return true, err
		}
		if i == 0 {
			j.Columns(f.Host(0), columns)
		}
		if err := f.Forward(i); err != nil {
			return true, err
		}
	}
	if err := f.Finish(); err != nil {
		return true, err
	}
	if err := f.Settle(); err != nil {
		return true, err
	}
	j.End(codec.OK{Status: f.Status()})
	return true, nil
}
