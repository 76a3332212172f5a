package store

// Steps are divided by the number of entries, so that a store of any size adapts within a few turnovers.
const (
	minShare  = 1.0 / 512
	maxShare  = 0.8
	shareStep = 4 // entries of room that one near miss moves
	// shareDecay shrinks a probation that keys fail again and again. A loop has no near misses to do that.
	shareDecay = 0.25

	// A margin is one to two times 1/marginParts of the entries. A wide one would take a loop for a near miss.
	marginParts = 50
	minMargin   = 3

	minReach  = 0.4
	maxReach  = 3
	reachStep = 4
	caution   = 1.3 // how much better than the victims the trusted entries must do; a loop makes the two equal
)

// merit scales the reach by what a key has shown before.
var merit = [fates]float64{failedOnce: 1, failedAgain: 1.5, neverRead: 0.5, wentCold: 1.5}

// tuning is what the policy has learnt of the workload.
type tuning struct {
	share  float64 // of the weight, for probation
	reach  float64 // how long a returning key may have been away and be trusted, in laps of the protected queue
	regret float64 // the part of the protected queue's victims that returned within a lap, lately

	probation, protected margin
}

// margin marks the last few evictions of an area: those that a little more room would have prevented.
type margin struct {
	since   tick  // when it begins
	next    tick  // when it will begin, once enough evictions have followed
	evicted int64 // after next
}

func newTuning() tuning { return tuning{share: minShare, reach: 1} }

// evicted notes an eviction from a store of n entries.
func (t *tuning) evicted(f fate, now tick, n int64) {
	m := &t.probation
	if f.wasProtected() {
		m = &t.protected
		t.regret -= t.regret / float64(n)
	} else if f == failedAgain {
		t.share = max(t.share-t.share*shareDecay/float64(n), minShare)
	}
	if m.evicted++; m.evicted >= max(n/marginParts, minMargin) {
		*m = margin{since: m.next, next: now}
	}
}

// returned notes a miss on an evicted key, and reports whether to trust the key. lap is the time that the protected
// queue takes to go round.
func (t *tuning) returned(f fate, now, away, lap tick, n int64) (trust bool) {
	m, step := &t.probation, shareStep/float64(n)
	if f.wasProtected() {
		m, step = &t.protected, -step
		if away <= lap {
			t.regret += 1 / float64(n)
		}
	}
	if away <= now-m.since {
		t.share = min(max(t.share+step, minShare), maxShare)
	}
	return float64(away) < t.reach*merit[f]*(float64(lap)+1)
}

// judged notes whether a trusted entry was read in its first lap.
func (t *tuning) judged(read bool, n int64) {
	gain := -caution * t.regret
	if read {
		gain++
	}
	t.reach = min(max(t.reach*(1+gain*reachStep/float64(n)), minReach), maxReach)
}
