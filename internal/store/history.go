package store

import "math/bits"

// tick is the policy's time. It counts evictions, and wraps round.
type tick uint32

// fate is how far a key got before it was evicted.
type fate uint8

const (
	failedOnce  fate = iota // on probation
	failedAgain             // on probation, when the history knew it already
	neverRead               // protected, and not read there
	wentCold                // protected, and read there
	fates
)

func (f fate) wasProtected() bool { return f >= neverRead }

// A record is, from the top: a fingerprint of the key that is never zero, its fate, and the time of its eviction.
const (
	fateShift        = 16
	fingerprintShift = 18
	timeMask         = 1<<fateShift - 1
)

const (
	setRecords = 8
	// recordsPerEntry costs 8 bytes an entry. Twice as many would save about one miss in a thousand.
	recordsPerEntry = 2
	// timeStepBits sets the step of a record's time to 1/1024 of the entries at most, so that the time wraps round
	// long after the record is pushed out.
	timeStepBits = 11
	// scatter makes a coin toss of the top bit of a product. It is the fraction of the golden ratio.
	scatter = 0x9e3779b9
)

// history remembers evicted keys, approximately. Each set holds its newest record first.
type history struct {
	sets     [][setRecords]uint32
	entries  int64 // the size of store that it was made for; 0 until something is evicted
	timeStep int   // as a power of two
}

func newHistory(entries int64) history {
	return history{
		sets:     make([][setRecords]uint32, entries*recordsPerEntry/setRecords+1),
		entries:  entries,
		timeStep: max(bits.Len64(uint64(entries))-timeStepBits, 0),
	}
}

func (h *history) locate(c code) (set *[setRecords]uint32, fingerprint uint32) {
	return &h.sets[uint64(c)*uint64(len(h.sets))>>32], max(uint32(c)&(1<<(32-fingerprintShift)-1), 1)
}

func (h *history) add(c code, f fate, now tick) {
	set, fingerprint := h.locate(c)
	record := fingerprint<<fingerprintShift | uint32(f)<<fateShift | uint32(now>>h.timeStep)&timeMask
	// A strict FIFO would forget every key of a loop that is just too long for the set, so by chance the oldest stays.
	moved := set[:]
	if set[setRecords-1] != 0 && uint32(now)*scatter>>31 != 0 {
		moved = set[:setRecords-1]
	}
	for i := range moved {
		moved[i], record = record, moved[i]
	}
}

// take removes the record of a key, and returns its fate and how long ago it was evicted.
func (h *history) take(c code, now tick) (f fate, away tick, ok bool) {
	set, fingerprint := h.locate(c)
	for i, record := range set {
		if record>>fingerprintShift == fingerprint {
			copy(set[i:], set[i+1:])
			set[setRecords-1] = 0
			return fate(record>>fateShift) % fates, (now>>h.timeStep - tick(record)) & timeMask << h.timeStep, true
		}
	}
	return 0, 0, false
}
