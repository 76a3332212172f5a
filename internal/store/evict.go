package store

// This file moves entries through probation and the protected queue. docs/eviction.md gives the reasons.

const (
	oneCredit = 1 << creditShift
	maxCredit = 4 * oneCredit

	// The newest entries are this part of probation and this part of the store, but at most half of probation.
	burstOfShare = 1.0 / 16
	burstOfStore = 1.0 / 256

	// These bound the entries that one eviction passes over, and so the time that it holds the lock. After the first
	// only a hit saves an entry, and after the second nothing does.
	maxSparedUnread = 256
	maxSpared       = 1024
)

// sizeLocked returns the number of entries that compete for room, and at least 1.
func (p *policy) sizeLocked() int64 { return max(p.total.count-p.loads[pinnedArea].count, 1) }

// admitLocked puts a new entry on probation.
func (p *policy) admitLocked(r ref) {
	p.newest.push(r, p.now)
	p.matureLocked()
	if p.history.entries > 0 {
		p.recallLocked(r)
	} else if q := &p.queues[probationArea]; q.len > 0 && !p.overLocked() && p.probationFullLocked() {
		p.moveLocked(q.pop(), probationArea, protectedArea) // until the store is full, protection is free
	}
}

// matureLocked passes on the entries that are no longer among the newest. It forgets their hits, since reads that come
// in a burst with the first one say nothing of the future.
func (p *policy) matureLocked() {
	share := p.tuning.share
	burst := int64(min(share/2, share*burstOfShare+burstOfStore) * float64(p.sizeLocked()))
	for range min(p.newest.len-burst, 2) {
		r := p.newest.pop()
		if h := p.residents.peek(r); h != nil {
			if h.marks()&hitBit != 0 {
				h.set(hitBit, 0)
			}
			p.queues[probationArea].push(r, p.now)
		}
	}
}

// recallLocked marks a new entry with what the history knows of its key.
func (p *policy) recallLocked(r ref) {
	f, away, ok := p.history.take(r.code, p.now)
	if !ok {
		return
	}
	marks := uint32(returnedBit)
	if p.tuning.returned(f, p.now, away, p.queues[protectedArea].wait(p.now), p.sizeLocked()) {
		marks |= trustedBit
		if f.wasProtected() {
			marks |= 2 * oneCredit
		}
	}
	if h := p.residents.peek(r); h != nil {
		h.set(marksMask&^hitBit, marks)
	}
}

// probationFullLocked is false while probation has only its newest entry, however heavy that is.
func (p *policy) probationFullLocked() bool {
	weight := p.loads[probationArea].weight
	return p.queues[probationArea].len+p.newest.len > 1 &&
		float64(weight) > p.tuning.share*float64(weight+p.loads[protectedArea].weight)
}

// nextLocked pops the next entry to examine. It returns nowhere if all the queues are empty.
func (p *policy) nextLocked() (ref, area) {
	switch {
	case p.queues[protectedArea].len > 0 && !p.probationFullLocked():
		return p.queues[protectedArea].pop(), protectedArea
	case p.queues[probationArea].len > 0:
		return p.queues[probationArea].pop(), probationArea
	case p.newest.len > 0:
		return p.newest.pop(), probationArea
	default:
		return ref{}, nowhere
	}
}

// evictUnpinnedLocked evicts one entry, and reports false if there is none.
func (p *policy) evictUnpinnedLocked() bool {
	for spared := 0; ; {
		r, from := p.nextLocked()
		if from == nowhere {
			return false
		}
		h := p.residents.peek(r)
		if h == nil {
			continue
		}
		marks := h.marks()
		if from == protectedArea && marks&trustedBit != 0 {
			p.tuning.judged(marks&hitBit != 0, p.sizeLocked())
		}
		next, keep := examine(marks, from)
		if !keep || spared >= maxSparedUnread && marks&hitBit == 0 || spared == maxSpared {
			p.rememberLocked(r.code, fateOf(marks, from))
			p.moveLocked(r, from, nowhere)
			return true
		}
		spared++
		h.set(marksMask, next)
		if from == protectedArea {
			p.queues[from].push(r, p.now)
		} else {
			p.moveLocked(r, from, protectedArea)
		}
	}
}

// examine reports whether an entry at the head of its queue goes to the tail of the protected one, and with what marks.
func examine(marks uint32, in area) (next uint32, keep bool) {
	credit, read := marks&creditMask, marks&hitBit != 0
	switch {
	case in == probationArea && !read:
		return marks, marks&trustedBit != 0
	case in == probationArea && marks&returnedBit != 0:
		return credit + oneCredit, true
	case in == probationArea:
		return 0, true
	case read && marks&provenBit == 0:
		return provenBit | min(credit+oneCredit, maxCredit), true
	case read:
		return provenBit | min(credit+2*oneCredit, maxCredit), true
	default:
		return marks&provenBit | (credit - oneCredit), credit > 0
	}
}

func fateOf(marks uint32, in area) fate {
	switch {
	case in == probationArea && marks&returnedBit == 0:
		return failedOnce
	case in == probationArea:
		return failedAgain
	case marks&provenBit == 0:
		return neverRead
	default:
		return wentCold
	}
}

func (p *policy) rememberLocked(c code, f fate) {
	if n := max(p.total.count, 1); n > 2*p.history.entries {
		p.history = newHistory(n)
	}
	p.now++
	p.history.add(c, f, p.now)
	p.tuning.evicted(f, p.now, p.sizeLocked())
}
