package router

import (
	"slices"
	"strings"

	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/router/catalog"
	"github.com/caracal-proxy/caracal/router/resolve"
	"github.com/caracal-proxy/caracal/router/scan"
	"github.com/caracal-proxy/caracal/router/syntax"
)

// Triggers and foreign keys that need another shard cannot be created through
// the proxy, but may be found on the shards. The writes that set them off are refused.

var triggerEvents = map[string]config.Rights{"INSERT": config.Insert, "UPDATE": config.Update, "DELETE": config.Delete}

// TriggerFault says why a trigger that is on the shards cannot be allowed to run, or returns nil.
func TriggerFault(t *catalog.Table, trigger *catalog.Trigger) *codec.Error {
	if strings.HasPrefix(trigger.Name, "pt_osc_") { // pt-online-schema-change, filling each shard's own copy
		return nil
	}
	body, _ := scan.Stored(trigger.Body, trigger.SQLMode)
	return resolve.TriggerFault(t.Database, t, body, 0)
}

func (b *builder) checkFound() *codec.Error {
	for _, s := range b.a.Sources {
		t := s.Table
		if !s.Written || t == nil || len(t.Database.Shards) == 1 {
			continue
		}
		for _, trigger := range t.Triggers {
			if s.Rights&triggerEvents[trigger.Event] == 0 {
				continue
			}
			if err := TriggerFault(t, trigger); err != nil {
				return codec.Refuse("table %s has the trigger %s, which must be dropped or changed: %s", t.Name, trigger.Name, err.Message)
			}
		}
		if fk := b.brokenKey(s); fk != nil {
			return codec.Refuse("the foreign key %s from %s to %s needs rows of another shard, or would move them; "+
				"drop it, make the parent global, or shard both tables by the key's columns", fk.Name, fk.Table.Name, fk.RefTable)
		}
	}
	return nil
}

// brokenKey returns a foreign key that the servers could not enforce for a write, or nil.
func (b *builder) brokenKey(s *resolve.Source) *catalog.ForeignKey {
	changes := func(column string) bool {
		return s.Rights&config.Update != 0 &&
			slices.ContainsFunc(b.a.Tree.Set, func(a syntax.Assignment) bool { return strings.EqualFold(a.Column.Name.Column, column) })
	}
	for _, fk := range s.Table.ForeignKeys {
		if !fk.Local() && (s.Rights&config.Insert != 0 || slices.ContainsFunc(fk.Columns, changes)) {
			return fk
		}
	}
	for _, fk := range s.Table.ReferencedBy {
		if slices.ContainsFunc(fk.RefColumns, changes) && (!fk.Local() || fk.Moves(fk.OnUpdate)) {
			return fk
		}
	}
	// A deletion reaches every table that it cascades to.
	deleted := []*catalog.Table{s.Table}
	for i := 0; i < len(deleted) && s.Rights&config.Delete != 0; i++ {
		for _, fk := range deleted[i].ReferencedBy {
			switch cascades := fk.OnDelete == "CASCADE"; {
			case !fk.Local(), !cascades && fk.Moves(fk.OnDelete):
				return fk
			case cascades && !slices.Contains(deleted, fk.Table):
				deleted = append(deleted, fk.Table)
			}
		}
	}
	return nil
}
