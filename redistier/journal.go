package redistier

import (
	"cmp"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/levee/levee/internal/statelog"
)

// journal is the tier's log.
type journal struct {
	log *statelog.Log
	// Faults that may recur on every call are logged once a minute.
	refusals, codecFaults rate.Sometimes
}

func newJournal(logger *slog.Logger) *journal {
	j := &journal{log: statelog.New(cmp.Or(logger, slog.New(slog.DiscardHandler)))}
	j.refusals.Interval, j.codecFaults.Interval = time.Minute, time.Minute
	return j
}

func (j *journal) warn(limit *rate.Sometimes, message, cause string) {
	limit.Do(func() { j.log.Write(slog.LevelWarn, message, slog.String("error", cause)) })
}

// closeJournal waits, no longer than limit, for the lines so far.
func (j *journal) closeJournal(limit time.Duration) {
	select {
	case <-j.log.Flushed():
	case <-time.After(limit):
	}
}
