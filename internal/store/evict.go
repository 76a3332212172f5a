package store

// maxSpared bounds the entries that one eviction passes over, and so the time that it holds the lock.
const maxSpared = 256

// chooser is the state of S3-FIFO.
type chooser struct {
	ghosts []code
}

func (p *policy) ghostLocked(c code) *code {
	if want := int(p.total.count); len(p.ghosts) <= want/2 {
		p.ghosts = make([]code, want+1)
	}
	return &p.ghosts[uint64(c)*uint64(len(p.ghosts))>>32]
}

func (p *policy) admitLocked(r ref) {
	if p.ghosts != nil && *p.ghostLocked(r.code) == r.code {
		p.moveLocked(r, probationArea, protectedArea)
		return
	}
	p.queues[probationArea].push(r)
}

func (p *policy) evictUnpinnedLocked() bool {
	for spared := 0; ; spared++ {
		from := protectedArea
		if p.queues[from].len == 0 || p.queues[probationArea].len > 0 && p.loads[probationArea].weight > p.total.weight/10 {
			from = probationArea
		}
		if p.queues[from].len == 0 {
			return false
		}
		r := p.queues[from].pop()
		switch h := p.residents.peek(r); {
		case h == nil:
		case h.hits() == 0 || spared >= maxSpared:
			if from == probationArea {
				*p.ghostLocked(r.code) = r.code
			}
			p.moveLocked(r, from, nowhere)
			return true
		case from == probationArea:
			h.set(hitsMask, 0)
			p.moveLocked(r, from, protectedArea)
		default:
			h.set(hitsMask, h.hits()-1)
			p.queues[from].push(r)
		}
	}
}
