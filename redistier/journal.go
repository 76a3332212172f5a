package redistier

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// maxUnlogged bounds the lines that wait for a slow handler. Further ones are dropped.
const maxUnlogged = 64

// journal writes log lines in order from another goroutine, so that a handler which blocks or panics holds nothing up.
type journal struct {
	logger  *slog.Logger
	lines   lane[func()]
	waiting atomic.Int64

	// Faults that may recur on every call are logged once a minute.
	refusals, codecFaults rate.Sometimes
}

func newJournal(logger *slog.Logger) *journal {
	j := &journal{logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
	j.refusals.Interval, j.codecFaults.Interval = time.Minute, time.Minute
	j.lines.width, j.lines.fit = 1, fitAll
	j.lines.run = func(lines []func()) {
		eachGuarded(len(lines), func(i int) error {
			defer j.waiting.Add(-1)
			lines[i]()
			return nil
		}, func(int, error) {})
	}
	return j
}

func (j *journal) log(level slog.Level, message string, attrs ...any) {
	if j.waiting.Add(1) > maxUnlogged {
		j.waiting.Add(-1)
		return
	}
	j.lines.push(func() { j.logger.Log(context.Background(), level, message, attrs...) })
}

func (j *journal) warn(limit *rate.Sometimes, message, cause string) {
	limit.Do(func() { j.log(slog.LevelWarn, message, "error", cause) })
}

// closeJournal waits, no longer than limit, for the lines so far.
func (j *journal) closeJournal(limit time.Duration) {
	flushed := make(chan struct{})
	go func() {
		j.lines.close()
		close(flushed)
	}()
	select {
	case <-flushed:
	case <-time.After(limit):
	}
}
