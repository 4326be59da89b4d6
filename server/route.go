package server

import (
	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/server/session"
)

// routeOf returns the route of a planned statement.
func routeOf(j *session.Job) (router.Route, error) {
	route, err := routeByKeys(j)
	if err == nil && namesNodes(j) {
		return followHint(j, route)
	}
	return route, err
}

// routeByKeys is routeOf without hints. Where a key is compared with
// a constant expression, it first has a server say what that is.
func routeByKeys(j *session.Job) (router.Route, error) {
	route := routeOnce(j)
	if !j.Plan.Computes(route) {
		return route, nil
	}
	if err := j.FixClock(); err != nil {
		return route, err
	}
	conn, err := j.Conn(j.AnyShard().Host)
	if err != nil {
		return route, err
	}
	j.SQL = j.Plan.AppendComputing(j.SQL[:0], &j.Binding)
	conn.Query(j.SQL)
	// What fails or warns here is for the statement itself to report.
	if result, err := conn.Read(j.Task); err == nil && result.Warnings == 0 {
		j.Plan.SetComputed(&j.Binding, result.Columns, result.Rows[0])
	}
	return routeOnce(j), conn.Err()
}

func routeOnce(j *session.Job) router.Route {
	if !j.Heavy() {
		return j.Plan.Route(&j.Binding)
	}
	var route router.Route
	j.OffLoop(func() { route = j.Plan.Route(&j.Binding) })
	return route
}
