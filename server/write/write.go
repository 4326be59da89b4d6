// Package write runs the INSERT, REPLACE, UPDATE and DELETE statements that no
// single shard can run as they stand. Each has the effect, counts, warnings and
// errors that it would have on one server, and takes effect everywhere or nowhere.
package write

import (
	"slices"

	"github.com/caracal-proxy/caracal/router"
	"github.com/caracal-proxy/caracal/router/resolve"
	"github.com/caracal-proxy/caracal/router/syntax"
	"github.com/caracal-proxy/caracal/server/session"
)

// Takes reports whether a write with the given route is for Run.
func Takes(j *session.Job, route router.Route) bool {
	switch route.Way {
	case router.Scatter, router.Broadcast, router.Split, router.Other:
		return true
	}
	return route.Way == router.Relay && insertsParents(j)
}

// insertsParents reports whether the statement inserts rows that must look for their children.
func insertsParents(j *session.Job) bool {
	a := j.Plan.Analysis
	return a != nil && a.Tree.Rows != nil && a.Root.Sources[0].Kind == resolve.Sharded && adopts(j, a.Root.Sources[0].Table)
}

// Run runs a write.
func Run(j *session.Job, route router.Route) error {
	switch a := j.Plan.Analysis; {
	case route.Way == router.Scatter && !insertsParents(j):
		return runAsWritten(j, route)
	case (route.Way == router.Broadcast || len(a.Sources) > 1) && !locksGaps(j):
		// Each copy of a global table could be met in another state.
	case route.Way == router.Broadcast:
		return runAsWritten(j, route)
	case route.Way == router.Split:
		return runInsert(j)
	}
	return runGeneral(j)
}

// runAsWritten gives each shard the statement itself.
func runAsWritten(j *session.Job, route router.Route) error {
	j.Atomic(true)
	if err := j.FixClock(); err != nil {
		return err
	}
	var replies []reply
	var err error
	if route.Way == router.Broadcast {
		sources := j.Plan.Analysis.Root.Sources
		target := slices.IndexFunc(sources, func(s *resolve.Source) bool { return s.Written && s.Kind == resolve.Global })
		replies, err = onCopies(j, sources[target].Table, j.Step)
	} else {
		j.Divide()
		defer j.Binding.Undivide()
		replies, err = fanOut(j, j.Plan.Database, slices.Collect(route.Shards.Shards()), inTurn, j.Step)
	}
	if err == nil {
		err = firstError(replies)
	}
	if err != nil {
		return err
	}
	var t tally
	for _, r := range replies {
		t.add(r.OK)
	}
	dropRepeats(j, replies)
	warn(j, replies, asTheyCome)
	if j.Plan.SetsLastInsertID && t.insertID != 0 {
		j.Values.LastInsertID = t.insertID
	}
	switch {
	case len(replies[0].Info) == 0:
		return t.answer(j, "")
	case j.Plan.Analysis.Tree.Verb == syntax.Update:
		return t.answer(j, updateInfo)
	}
	return t.answer(j, insertInfo)
}
