package levee

import "github.com/levee/levee/internal/clock"

// lagSlots in each shard make 65,536 in a cache: with 1,000 writes within ReplicaLag, 1.5% of other keys share a slot.
const lagSlots = 1024

// lagTable remembers, for one shard, until when replicas may lack a write. Keys share slots, which keep the latest
// time, so a crowded table errs only towards shorter lives.
type lagTable struct {
	slots *[lagSlots]clock.Time // made by the first write
	all   clock.Time
}

func (t *lagTable) mark(hash uint64, until clock.Time) {
	if t.slots == nil {
		t.slots = new([lagSlots]clock.Time)
	}
	slot := &t.slots[lagSlot(hash)]
	*slot = max(*slot, until)
}

// until returns zero for a key that was never written.
func (t *lagTable) until(hash uint64) clock.Time {
	if t.slots == nil {
		return t.all
	}
	return max(t.all, t.slots[lagSlot(hash)])
}

// lagSlot takes bits from the middle, which do not choose the shard.
func lagSlot(hash uint64) uint64 { return hash >> 24 % lagSlots }
