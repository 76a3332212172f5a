package admit

import (
	"errors"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// millis draws whole milliseconds, so that events often share an instant.
func millis(t *rapid.T, label string, most int) time.Duration {
	return time.Duration(rapid.IntRange(0, most).Draw(t, label)) * ms
}

func drawConfig(t *rapid.T) Config {
	return Config{
		MaxLoads:       pick(t, "MaxLoads", 1, 2, 3, 8, math.MaxInt),
		LoadsPerSecond: pick(t, "LoadsPerSecond", 0, 0, 0, 0.5, 3, 20, 250, math.MaxFloat64),
		MaxWait:        pick(t, "MaxWait", 5*time.Second, 1, 5*ms, 100*ms, math.MaxInt64),
		Timeout:        pick(t, "Timeout", 10*time.Second, 1, 10*ms, 50*ms, math.MaxInt64),
		Cooldown:       pick(t, "Cooldown", 0, 5*ms, time.Second),
	}
}

func drawMaxBatches(t *rapid.T) []int {
	return rapid.SliceOfN(rapid.SampledFrom([]int{1, 2, 5, 100}), 1, 3).Draw(t, "MaxBatch")
}

func drawLoader(t *rapid.T, lane int) script {
	return script{
		Lane:    lane,
		Takes:   pick(t, "Takes", 0, ms, 5*ms, 10*ms, 30*ms, 2*time.Second),
		Deaf:    rapid.Bool().Draw(t, "Deaf"),
		Outcome: pick(t, "Outcome", Succeeded, Succeeded, Succeeded, Failed, Failed, Entangled, Blameless),
	}
}

func scripts(lanes int) *rapid.Generator[script] {
	lane := rapid.IntRange(0, lanes-1)
	return rapid.Custom(func(t *rapid.T) script {
		s := drawLoader(t, lane.Draw(t, "Lane"))
		s.Arrives = millis(t, "Arrives", 60)
		s.Superseded = pick(t, "Superseded", false, false, true)
		s.Withdrawn = pick(t, "Withdrawn", 0, 0, 0, ms, 20*ms)
		if s.Background = rapid.Bool().Draw(t, "Background"); s.Background {
			s.Slack, s.Urged = pick(t, "Slack", 0, 20*ms, time.Hour), pick(t, "Urged", 0, 0, ms, 20*ms)
		}
		for last, nestedLane := &s, lane.Draw(t, "nested lane"); pick(t, "nests", false, false, false, true); {
			nested := drawLoader(t, nestedLane)
			last.Nested, last = &nested, &nested
		}
		return s
	})
}

func TestGuardModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg, maxBatches := drawConfig(t), drawMaxBatches(t)
		jobs := rapid.SliceOfN(scripts(len(maxBatches)), pick(t, "fewest jobs", 1, 20, 60), 100).Draw(t, "jobs")
		closeAt := pick(t, "first lane closes", never, never, 10*ms, 35*ms)
		outage := pick(t, "outage", false, false, true)
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(cfg, maxBatches)
			r.outage = outage
			var playing sync.WaitGroup
			for _, s := range jobs {
				playing.Go(func() { _ = r.play(s) })
			}
			var disorder error
			for r.now() < 100*ms {
				if r.now() == closeAt {
					r.closeLane(0)
				}
				synctest.Wait()
				disorder = errors.Join(disorder, r.inOrder(), r.keepsBusy())
				time.Sleep(ms)
			}
			playing.Wait()
			recovered := closeAt != never || r.recovers()
			r.finish(t)

			require.NoError(t, disorder)
			require.True(t, recovered, "the guard stays shut though the origin is well")
			r.checkCalls(t)
			for _, j := range r.jobs {
				r.checkJob(t, j)
			}
		})
	})
}

// keepsBusy finds a caller who waits for no reason.
func (r *rig) keepsBusy() error {
	r.Guard.mu.Lock()
	defer r.Guard.mu.Unlock()
	for _, lane := range r.waiting {
		head := lane.callers.head()
		if head != nil && r.limiter == nil && !r.breaker.open && r.busy < r.cfg.MaxLoads &&
			(lane.running == 0 || r.clock.Now().Sub(head.at) >= maxGather) {
			return errors.New("a caller waits while a slot is free")
		}
	}
	return nil
}

// recovers lets the loaders return and the origin heal, and reports whether a load then gets through in a few tries.
func (r *rig) recovers() bool {
	r.locked(func() { r.outage = false })
	time.Sleep(time.Hour)
	for range witnessEvery + 1 {
		if r.play(script{}) == nil {
			return !r.lanes[0].Stats().BreakerOpen
		}
		time.Sleep(max(r.cfg.Cooldown, 2*time.Second)) // the lowest rate allows one call in two seconds
	}
	return false
}

// counts reports whether the call had neither timed out nor been closed by then.
func (r *rig) counts(c *callRecord, at time.Duration) bool {
	return at-c.began < r.cfg.Timeout && at < r.closed[c.lane]
}

func (r *rig) checkCalls(t *rapid.T) {
	for _, c := range r.records {
		working, lately := 0, 0.0
		for _, other := range r.records {
			if other.worked <= c.worked && c.worked < other.ended && r.counts(other, c.worked) {
				working++
			}
			if other.began <= c.began && c.began-other.began < time.Second {
				lately++
			}
		}
		require.LessOrEqual(t, working, r.cfg.MaxLoads, "calls at the origin at %v", c.worked)
		if r.cfg.LoadsPerSecond > 0 {
			require.LessOrEqual(t, lately, math.Ceil(r.cfg.LoadsPerSecond), "calls in the second up to %v", c.began)
		}
		require.LessOrEqual(t, len(c.jobs), r.lanes[c.lane].cfg.MaxBatch)
		require.LessOrEqual(t, c.began, r.closed[c.lane], "a call began in a closed lane")
		if first := c.jobs[0]; first.Background && first.Urged == 0 && !first.ticket.witness {
			r.checkNoCallerWaits(t, c.began)
		}
	}
}

func (r *rig) checkNoCallerWaits(t *rapid.T, at time.Duration) {
	for _, j := range r.jobs {
		if !j.Background && j.parent == nil && j.submitted+maxGather < at && at < min(j.started, j.ended) {
			t.Fatalf("background work began at %v, before a caller who came at %v", at, j.submitted)
		}
	}
}

func (r *rig) checkJob(t *rapid.T, j *job) {
	queued := min(j.started, j.ended) - j.submitted
	if j.Background {
		queued -= maxBackgroundGather
	}
	if j.ticket.witness && !j.ticket.forCaller() {
		require.NotErrorIs(t, j.err, errNoRoom, "the witness was shed")
	} else {
		require.LessOrEqual(t, queued, r.cfg.MaxWait, "the time that job %d was queued", j.ticket.ID)
	}

	if j.parent != nil && r.limiter == nil && r.closed[0] > j.submitted && r.counts(j.parent, j.submitted) {
		require.Equal(t, j.submitted, j.started, "a nested load waited for a slot")
	}
	var last *callRecord
	for _, c := range r.records {
		for _, member := range c.jobs {
			if member == j {
				last = c
			}
		}
	}
	switch {
	case errors.Is(j.err, errTimeout):
		require.Equal(t, r.cfg.Timeout, j.ended-last.began, "the time after which a call was given up")
	case errors.Is(j.err, ErrClosed):
		require.GreaterOrEqual(t, j.ended, r.closed[j.Lane])
	case errors.Is(j.err, errBreakerOpen):
		require.NotZero(t, r.cfg.Cooldown, "there is no breaker")
	case errors.Is(j.err, ErrSuperseded):
		require.True(t, j.Superseded)
	case errors.Is(j.err, errNoRoom), errors.Is(j.err, errWithdrawn):
	default:
		require.Contains(t, []error{nil, errLoader}, j.err)
		require.Less(t, j.ended-last.began, r.cfg.Timeout, "a late result was kept")
	}
}

// Up to MaxLoads calls that never return give their slots back, and further ones keep them.
func TestAbandonedCalls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		slots := rapid.IntRange(1, 6).Draw(t, "MaxLoads")
		hung := rapid.IntRange(1, 3*slots).Draw(t, "hung")
		cfg := Config{MaxLoads: slots, MaxWait: time.Minute, Timeout: ms + millis(t, "Timeout", 5000)}
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(cfg, []int{1})
			for range hung {
				go r.play(script{Takes: time.Hour, Deaf: true}) //nolint:errcheck // finish checks how they end
			}
			time.Sleep(2 * time.Minute)
			held, whileHung := r.SlotsInUse(), r.play(script{})
			time.Sleep(time.Hour)
			afterwards := r.play(script{})
			r.finish(t)

			require.Equal(t, min(max(hung-slots, 0), slots), held)
			require.Equal(t, held == slots, errors.Is(whileHung, ErrOverloaded))
			require.NoError(t, afterwards)
		})
	})
}
