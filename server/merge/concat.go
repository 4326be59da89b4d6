package merge

import "github.com/caracal-proxy/caracal/server/fanout"

// concatenate gives the shards' rows one after the other. With a LIMIT the first
// shard is asked alone, as it often has enough. A locking read goes on one shard
// at a time, and so locks no more rows than it returns.
func (r *run) concatenate() error {
	limited := r.out.last < all || r.out.offset > 0
	r.open(fanout.Options{More: limited})
	for read := 0; read < len(r.parts) && (read == 0 || !r.out.full()); read++ {
		if read == r.fan.Len() {
			parts := r.parts[read:]
			if limited && (read == 0 || r.j.Plan.Locking) {
				parts = parts[:1]
			}
			for _, part := range parts {
				r.fan.Add(r.step(part, 0), 0)
			}
			if err := r.fan.Send(); err != nil {
				return err
			}
		}
		_, err := r.columns(read)
		if err != nil {
			return err
		}
		if limited {
			err = r.passSome(read)
		} else if err = r.out.begin(); err == nil {
			err = r.fan.Forward(read)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) passSome(read int) error {
	for !r.out.full() {
		row, err := r.fan.Row(read)
		if row == nil || err != nil {
			return err
		}
		if r.out.take() {
			if err := r.out.row(row); err != nil {
				return err
			}
		}
	}
	return nil
}
