package redistier

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/levee/levee/internal/admit"
	"github.com/levee/levee/internal/backoff"
	"github.com/levee/levee/internal/safe"
	"github.com/levee/levee/internal/workers"
)

var (
	errTimeout = errors.New("no reply within Options.Timeout")
	errClosed  = admit.ErrClosed
)

const (
	// firstCallFactor stretches the timeout of a call that has to resolve, dial and shake hands first.
	firstCallFactor = 10
	// probeGrace is how long a probe that timed out may go on, so that a slow handshake still leaves a connection.
	probeGrace = 5 * time.Second
	// turns is how often a waiting goroutine must get to run before a timeout counts.
	turns = 5

	minRetry, maxRetry = 20 * time.Millisecond, 500 * time.Millisecond
)

// urgency says how a call treats a server that is taken for dead.
type urgency uint8

const (
	routine   urgency = iota // fails at once
	probe                    // is sent, and its success revives the server
	firstCall                // a probe that may have to connect
)

// server is Redis as the tier sees it: every call is bounded in time, and none but probes go to a dead server.
type server struct {
	*journal
	client  redis.UniversalClient
	timeout time.Duration
	ctx     context.Context // ends calls that were given up
	cancel  context.CancelFunc

	// helpers run the calls and the codecs, whose deep stacks a new goroutine would have to grow each time.
	helpers *workers.Pool[func()]

	onChange func(down bool) // is told when the server dies or revives

	outage  atomic.Pointer[error] // why the server is taken for dead
	oneSlot atomic.Bool           // any keys may share a script
	replies atomic.Uint64
	errors  atomic.Uint64
}

func newServer(client redis.UniversalClient, timeout time.Duration, logger *slog.Logger) *server {
	s := &server{client: client, timeout: timeout, journal: newJournal(logger), onChange: func(bool) {}}
	s.helpers = workers.New(func(task *func()) { (*task)() })
	s.ctx, s.cancel = context.WithCancel(context.Background())
	_, single := client.(*redis.Client)
	s.oneSlot.Store(single)
	return s
}

// down returns the cause of the outage, or nil.
func (s *server) down() error {
	if cause := s.outage.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (s *server) markDown(cause error) {
	if s.ctx.Err() == nil && s.outage.Swap(&cause) == nil {
		s.onChange(true)
		s.log.Write(slog.LevelWarn, "levee: Redis is unavailable; reads go on without it", slog.Any("error", cause))
	}
}

func (s *server) markUp() {
	if s.outage.Swap(nil) != nil {
		s.onChange(false)
		s.log.Write(slog.LevelInfo, "levee: Redis is back")
	}
}

// codecFailed logs only the type of the error, whose text may quote a key or a value.
func (s *server) codecFailed(what string, err error) {
	s.errors.Add(1)
	cause := fmt.Sprintf("%T", err)
	if errors.Is(err, errKeyTooLong) || errors.Is(err, errCorrupt) {
		cause = err.Error()
	}
	s.warn(&s.codecFaults, "levee: the Redis tier cannot "+what, cause)
}

// call runs fn on a goroutine of its own, since go-redis lets no context interrupt a read. After an error fn may still
// be running, so the caller must not touch what fn writes.
func (s *server) call(u urgency, fn func(context.Context) error) error {
	if err := s.down(); err != nil && u == routine {
		return err
	}
	err := s.attempt(u, fn)
	if err == nil {
		s.replies.Add(1)
		if u != routine {
			s.markUp()
		}
		return nil
	}
	if s.ctx.Err() != nil {
		return errClosed
	}
	s.errors.Add(1)
	var refusal redis.Error
	if !errors.As(err, &refusal) {
		err = fmt.Errorf("redistier: Redis is unreachable: %w", err)
		s.markDown(err)
		return err
	}
	// The reply to an unknown command quotes its arguments.
	text, _, _ := strings.Cut(refusal.Error(), ", with args")
	err = errors.New("redistier: Redis refused a call: " + text)
	s.warn(&s.refusals, "levee: a Redis call failed", err.Error())
	return err
}

// aside is safe.Finally on another goroutine.
func (s *server) aside(what string, fn func() error, done func(error)) {
	task := func() { safe.Finally(what, fn, done) }
	s.helpers.Go(&task)
}

func (s *server) attempt(u urgency, fn func(context.Context) error) error {
	limit := s.timeout
	if u == firstCall {
		limit *= firstCallFactor
	}
	ctx, cancel := context.WithCancel(s.ctx)
	var err error
	done := make(chan struct{})
	replies := s.replies.Load()
	s.aside("a hook of the Redis client", func() error { return fn(ctx) }, func(result error) {
		err = result
		cancel()
		close(done)
	})
	// A server that answers other calls is alive: this one may have queued for a connection.
	if s.await(done, limit) || s.replies.Load() != replies && s.await(done, limit) {
		return err
	}
	if u == routine {
		cancel()
	} else {
		grace := time.AfterFunc(probeGrace, cancel)
		context.AfterFunc(ctx, func() { grace.Stop() })
	}
	return errTimeout
}

// await reports whether done was closed within limit. Time in which this process could not run is not the server's
// fault, so the limit is spent in parts, each followed by a trip to the back of the scheduler's queue, where the
// goroutine that reads the reply waits too.
func (s *server) await(done <-chan struct{}, limit time.Duration) bool {
	timer := time.NewTimer(limit / turns)
	defer timer.Stop()
	for range turns {
		select {
		case <-done:
			return true
		case <-s.ctx.Done():
			return false
		case <-timer.C:
		}
		runtime.Gosched()
		timer.Reset(limit / turns)
	}
	return isClosed(done)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// nudge wakes the reader of c, which has room for one signal.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func retryPause(failures int) time.Duration { return backoff.After(failures, minRetry, maxRetry) }
