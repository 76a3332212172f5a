package redistier

import (
	"errors"
	"time"

	"github.com/levee/levee/internal/tier"
)

var errCorrupt = errors.New("redistier: a record is corrupt")

// foundRecord is an ask and the record that Redis had for it.
type foundRecord[K comparable, V any] struct {
	*ask[K, V]
	answer answer
}

// accept decodes records. One that is of no use is passed over in a second ask, which leads to a lease.
func (x *exchange[K, V]) accept(found []foundRecord[K, V]) {
	x.eachGuarded(x.server, len(found), func(i int) error { return x.decode(found[i]) },
		func(_ int, err error) { x.server.codecFailed("decode a value", err) })
	for _, f := range found {
		switch {
		case f.Outcome == tier.Shared && f.Record.Absent:
			x.unsure = append(x.unsure, f.ask)
		case f.Outcome == tier.Shared:
			x.settled = append(x.settled, f.ask)
		case f.useless == "" && f.answer.text != "":
			f.useless = f.answer.text[:min(len(f.answer.text), recordHeaderWidth)]
			x.again = append(x.again, f.ask)
		default:
			x.bypass(f.ask)
		}
	}
}

// decode makes the outcome Shared if the record is sound and, by this process's clock, still of use.
func (x *exchange[K, V]) decode(f foundRecord[K, V]) error {
	stored, ok := decodeRecord(f.name, f.answer.text, &x.scratch)
	if !ok {
		return errCorrupt
	}
	r := tier.Record[V]{
		Absent:  stored.flags&flagAbsent != 0,
		Strict:  stored.flags&flagStrict != 0,
		Expires: f.answer.earliest(stored.expires * 1000),
		Lead:    time.Duration(min(stored.expires-stored.due, farthest.Milliseconds())) * time.Millisecond,
	}
	if left := r.Expires.Sub(f.answer.received); left <= 0 || f.Refresh && left <= r.Lead {
		return nil
	}
	if !r.Absent {
		var err error
		if r.Value, err = x.Codec.Unmarshal(stored.payload); err != nil {
			return err
		}
	}
	f.Outcome, f.Record = tier.Shared, r
	return nil
}

// Fill implements tier.Link.
func (l *link[K, V]) Fill(requests []*tier.Request[K, V]) {
	records := make([][]byte, len(requests))
	l.eachGuarded(l.server, len(requests), func(i int) (err error) {
		if held, ok := requests[i].Lease.(*lease); ok {
			records[i], err = l.encode(held, &requests[i].Record)
		}
		return err
	}, func(_ int, err error) { l.server.codecFailed("encode a value", err) })

	var fills []*order
	var filled []*tier.Request[K, V]
	for i, r := range requests {
		if held, ok := r.Lease.(*lease); ok && records[i] != nil {
			fills, filled = append(fills, held.fill(records[i])), append(filled, r)
		} else {
			l.Release(r)
		}
	}
	l.leases.fill(fills)
	for i, r := range filled {
		r.Refused = fills[i].refused
	}
}

// encode returns nil for a record that is to stay local.
func (l *link[K, V]) encode(held *lease, r *tier.Record[V]) ([]byte, error) {
	if l.server.down() != nil || l.writer.awaitsReplay(held.name) {
		return nil, nil
	}
	stored := record{generation: held.generation, expires: held.millisBy(r.Expires)}
	stored.due = max(0, stored.expires-max(0, r.Lead.Milliseconds()))
	if r.Strict {
		stored.flags |= flagStrict
	}
	if r.Absent {
		stored.flags |= flagAbsent
		return stored.encode(held.name), nil
	}
	var err error
	if stored.payload, err = l.Codec.Marshal(r.Value); err != nil {
		return nil, err
	}
	if len(stored.payload) > maxValueSize {
		l.oversized.Add(1)
		return nil, nil
	}
	return stored.encode(held.name), nil
}

// Release implements tier.Link.
func (l *link[K, V]) Release(request *tier.Request[K, V]) {
	if held, ok := request.Lease.(*lease); ok {
		l.leases.release(held)
	}
}
