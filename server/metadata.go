package server

import (
	"github.com/caracal-proxy/caracal/codec"
	"github.com/caracal-proxy/caracal/server/meta"
	"github.com/caracal-proxy/caracal/server/session"
)

// fieldList answers COM_FIELD_LIST, which the mariadb client uses to complete names.
func (c *client) fieldList(j *session.Job, payload []byte) error {
	table, pattern, err := codec.ParseFieldList(payload)
	if err != nil {
		return err
	}
	columns, err := meta.FieldList(j, string(table), string(pattern))
	if err = j.Finish(err); err != nil {
		return err
	}
	for _, column := range columns {
		c.out.Packet(codec.AppendFieldListColumn(nil, column))
	}
	c.out.End(codec.OK{Status: c.session.Status()})
	return nil
}
