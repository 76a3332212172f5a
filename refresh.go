package levee

import "time"

// refresh reloads a claimed entry in the background. slack is the time until its readers would have to wait.
func (c *Cache[K, V]) refresh(by *starter, m *miss[K, V], slack time.Duration) {
	e := c.lock(m.key, m.hash)
	var started *flight[K, V]
	if c.values.Find(m.hash, m.key) == m.entry {
		started = e.reload(by, slack)
	}
	e.unlock()
	if started != nil {
		c.launch(started)
	}
}

// reload makes sure that the key has a flight which runs with nobody waiting, and returns it if it is to be launched.
func (e *edit[K, V]) reload(by *starter, slack time.Duration) *flight[K, V] {
	if e.c.closing.Load() {
		return nil
	}
	f, isNew := e.flight(by, true)
	f.wanted = true
	if !isNew {
		return nil
	}
	e.c.counts.Inc(countRefreshes)
	f.refresh, f.ticket.Slack = true, slack
	if f.parked {
		return nil
	}
	return f
}

// witness loads a key for the breaker, which wants the origin's answer and not the tier's.
func (c *Cache[K, V]) witness(key K, hash uint64) {
	e := c.lock(key, hash)
	started := e.reload(nil, 0)
	f, _ := e.current()
	e.unlock()
	if f != nil {
		c.lane.Summon(&f.ticket)
	}
	if started != nil {
		c.lane.Submit(&started.ticket)
	}
}
