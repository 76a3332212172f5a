package main

import (
	"slices"
	"sync"
	"time"
)

const window = 100 * time.Millisecond

// load is what the database had to bear.
type load struct {
	perWindow []int // queries that got a connection, in each window
	atOnce    int   // the most queries that held a connection or waited for one
}

func (l load) queries() (total int) {
	for _, n := range l.perWindow {
		total += n
	}
	return total
}

func (l load) peak() int { return slices.Max(l.perWindow) }

// meter measures a load. Queries that come before start, such as a gate's scan, count towards the first window.
type meter struct {
	mu      sync.Mutex
	started time.Time
	current int
	load    load
}

// forget drops the queries so far.
func (m *meter) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.load = load{}
}

func (m *meter) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.started = time.Now()
}

func (m *meter) enter() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current++
	m.load.atOnce = max(m.load.atOnce, m.current)
}

func (m *meter) leave() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current--
}

func (m *meter) count() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.windowLocked()
	m.load.perWindow[now]++
}

func (m *meter) read() load {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.windowLocked()
	return load{perWindow: slices.Clone(m.load.perWindow), atOnce: m.load.atOnce}
}

// windowLocked extends perWindow to the present window and returns its index.
func (m *meter) windowLocked() (now int) {
	if !m.started.IsZero() {
		now = int(time.Since(m.started) / window)
	}
	for len(m.load.perWindow) <= now {
		m.load.perWindow = append(m.load.perWindow, 0)
	}
	return now
}
