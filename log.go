package levee

import (
	"context"
	"log/slog"

	"github.com/levee/levee/internal/safe"
)

func (c *Cache[K, V]) logBreaker(open bool) {
	if open {
		logSafely(c.opts.Logger, slog.LevelWarn, "levee: the origin is failing; the breaker is open")
	} else {
		logSafely(c.opts.Logger, slog.LevelInfo, "levee: the origin has recovered; the breaker is closed")
	}
}

// logSafely survives a handler that panics or ends its goroutine.
func logSafely(logger *slog.Logger, level slog.Level, message string, attrs ...slog.Attr) {
	done := make(chan struct{})
	go safe.Finally("Logger", func() error {
		logger.LogAttrs(context.Background(), level, message, attrs...)
		return nil
	}, func(error) { close(done) })
	<-done
}
