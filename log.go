package levee

import "log/slog"

func (c *Cache[K, V]) logBreaker(open bool) {
	if open {
		c.log.Write(slog.LevelWarn, "levee: the origin is failing; the breaker is open")
	} else {
		c.log.Write(slog.LevelInfo, "levee: the origin has recovered; the breaker is closed")
	}
}
