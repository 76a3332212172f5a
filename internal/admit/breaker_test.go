package admit

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func drawBreakerConfig(t *rapid.T) Config {
	return Config{
		MaxLoads: pick(t, "MaxLoads", 1, 2, 8, 32),
		MaxWait:  pick(t, "MaxWait", 5*time.Second, 20*ms),
		Timeout:  pick(t, "Timeout", 10*time.Second, 20*ms),
		Cooldown: pick(t, "Cooldown", 50*ms, 200*ms),
	}
}

// stream plays the script every few milliseconds for a while, in each lane in turn, and waits for the jobs.
func (r *rig) stream(s script, every, lasting time.Duration) {
	var playing sync.WaitGroup
	for end := r.now() + lasting; r.now() < end; time.Sleep(every) {
		s.Lane = (s.Lane + 1) % len(r.lanes)
		next := s
		playing.Go(func() { _ = r.play(next) })
	}
	playing.Wait()
}

func TestBadKeysNeverOpenTheBreaker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg, maxBatches := drawBreakerConfig(t), drawMaxBatches(t)
		bad := script{Takes: millis(t, "Takes", 30), Outcome: Failed, Background: rapid.Bool().Draw(t, "Background")}
		every := ms + millis(t, "every", 10)
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(cfg, maxBatches)
			first := r.play(script{Takes: ms})
			r.stream(bad, every, 500*ms)
			r.finish(t)
			require.NoError(t, first)
			require.Zero(t, r.opened)
		})
	})
}

func TestBreakerOpensInAnOutageAndClosesAfterIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg, maxBatches := drawBreakerConfig(t), drawMaxBatches(t)
		load, every := script{Takes: millis(t, "Takes", 10)}, 2*ms+millis(t, "every", 8)
		everWorked := rapid.Bool().Draw(t, "the origin ever worked")
		// Only a witness can close the breaker if nothing but bad keys is asked for.
		later := load
		if everWorked {
			later.Outcome = pick(t, "later keys", Succeeded, Failed)
		}
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(cfg, maxBatches)
			if everWorked {
				r.stream(load, every, 20*ms)
			}
			r.locked(func() { r.outage = true })
			r.stream(load, every, time.Second)
			opened, from := r.lanes[0].Stats().BreakerOpen, r.now()
			r.stream(load, every, 4*cfg.Cooldown)
			r.locked(func() { r.outage = false })
			healed := r.now()
			r.stream(later, every, (witnessEvery+2)*cfg.Cooldown)
			stillOpen := r.lanes[0].Stats().BreakerOpen
			r.finish(t)

			require.True(t, opened, "the breaker stayed closed")
			require.False(t, stillOpen, "the breaker stayed open")
			probes := slices.DeleteFunc(r.records,
				func(c *callRecord) bool { return c.began < from || c.began >= healed })
			require.GreaterOrEqual(t, len(probes), 2)
			for i, probe := range probes[1:] {
				require.GreaterOrEqual(t, probe.began-probes[i].ended, cfg.Cooldown, "the time between probes")
			}
		})
	})
}

// The witness must get its turn though the queue is full of callers who are about to be shed.
func TestBreakerOpensWhenTheOriginHangsUnderOverload(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg := Config{
			MaxLoads: pick(t, "MaxLoads", 32, 4, 1), MaxWait: 5 * time.Second,
			Timeout: pick(t, "Timeout", 10*time.Second, time.Second), Cooldown: time.Second,
		}
		every := cfg.Timeout/time.Duration(4*cfg.MaxLoads) + millis(t, "every", 7)
		hang := pick(t, "a call fails after", time.Hour, 7*cfg.Timeout/10)
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRig(cfg, []int{1})
			first := r.play(script{})
			r.locked(func() { r.outage, r.hang = true, hang })
			// Time for a suspicious streak, for the witness, and to spare.
			r.stream(script{}, every, time.Duration(suspiciousStreak/cfg.MaxLoads+4)*cfg.Timeout)
			r.finish(t)
			require.NoError(t, first)
			require.Positive(t, r.opened)
		})
	})
}
