// Package statelog writes rare log lines in order, from other goroutines, so that a handler which blocks, panics or
// exits holds no load up.
package statelog

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/levee/levee/internal/safe"
)

// maxWaiting bounds the lines that wait for a slow handler. Further ones are dropped.
const maxWaiting = 64

// Log has no goroutine while no line waits.
type Log struct {
	logger  *slog.Logger
	waiting atomic.Int32

	mu      sync.Mutex
	written chan struct{} // closed once the latest line is out
}

// New returns a Log that writes to logger.
func New(logger *slog.Logger) *Log {
	l := &Log{logger: logger, written: make(chan struct{})}
	close(l.written)
	return l
}

// Write does not block.
func (l *Log) Write(level slog.Level, message string, attrs ...slog.Attr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Load() == maxWaiting {
		return
	}
	l.waiting.Add(1)
	earlier, written := l.written, make(chan struct{})
	l.written = written
	go safe.Finally("Logger", func() error {
		<-earlier
		l.logger.LogAttrs(context.Background(), level, message, attrs...)
		return nil
	}, func(error) {
		l.waiting.Add(-1)
		close(written)
	})
}

// Flushed is closed once the lines so far are out.
func (l *Log) Flushed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.written
}
