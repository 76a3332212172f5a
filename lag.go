package levee

import "github.com/levee/levee/internal/clock"

// maxLagging writes in each generation of each shard make 262,144 in a cache.
const maxLagging = 4096

// lag is until when replicas may lack a key's last write.
type lag struct {
	until clock.Time
	// vague says that the true time may be any earlier one, so a result from before until cannot be kept at all.
	vague bool
}

// lagTable remembers a shard's recent writes, by hash. A generation is dropped whole once all of it has run out.
type lagTable struct {
	newer, older map[uint64]clock.Time
	olderUntil   clock.Time
	newerUntil   clock.Time
	all          clock.Time // of the last Clear
	overflow     clock.Time // of the last write that found no room
}

func (t *lagTable) age(now clock.Time) {
	if now >= t.olderUntil {
		t.older, t.olderUntil, t.newer = t.newer, t.newerUntil, nil
	}
}

func (t *lagTable) mark(hash uint64, now, until clock.Time) {
	t.age(now)
	if t.newer == nil {
		t.newer = map[uint64]clock.Time{}
	}
	if _, known := t.newer[hash]; !known && len(t.newer) == maxLagging {
		t.overflow = until
		return
	}
	t.newer[hash], t.newerUntil = until, until
}

func (t *lagTable) of(hash uint64, now clock.Time) lag {
	t.age(now)
	until := max(t.all, t.newer[hash], t.older[hash])
	return lag{max(until, t.overflow), t.overflow > until}
}
