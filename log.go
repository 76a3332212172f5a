package levee

import (
	"context"
	"log/slog"
	"sync"

	"github.com/levee/levee/internal/safe"
)

// stateLog writes a cache's rare log lines in order, from other goroutines, so that a handler which blocks, panics or
// exits holds no load up.
type stateLog struct {
	logger *slog.Logger

	mu      sync.Mutex
	written chan struct{} // closed once the latest line is out
}

func newStateLog(logger *slog.Logger) *stateLog {
	l := &stateLog{logger: logger, written: make(chan struct{})}
	close(l.written)
	return l
}

func (l *stateLog) write(level slog.Level, message string, attrs ...slog.Attr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	earlier, written := l.written, make(chan struct{})
	l.written = written
	go safe.Finally("Logger", func() error {
		<-earlier
		l.logger.LogAttrs(context.Background(), level, message, attrs...)
		return nil
	}, func(error) { close(written) })
}

// flushed is closed once the lines so far are out.
func (l *stateLog) flushed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.written
}

func (l *stateLog) breakerMoved(open bool) {
	if open {
		l.write(slog.LevelWarn, "levee: the origin is failing; the breaker is open")
	} else {
		l.write(slog.LevelInfo, "levee: the origin has recovered; the breaker is closed")
	}
}
