package admit

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// link is a job whose loader waits for the next one, and submits it if nobody has.
type link struct {
	ticket    Ticket
	lane      *Lane
	next      *link
	submitted atomic.Bool
	done      chan struct{}
	err       error
}

func (l *link) Fail(err error) { l.err = err; close(l.done) }
func (l *link) Rewind() bool   { return true }
func (l *link) Rerun() func()  { return func() {} }

func (l *link) submit() {
	if !l.submitted.Swap(true) {
		l.lane.Submit(&l.ticket)
	}
}

func (l *link) load(call *Call) error {
	if l.next == nil {
		return nil
	}
	done, err := call.Await(l.next.lane, &l.next.ticket)
	if err != nil {
		return err
	}
	defer done()
	l.next.submit()
	<-l.next.done
	return l.next.err
}

func runLink(call *Call) {
	l := call.Tickets[0].Job.(*link)
	err := l.load(call)
	if _, settle := call.End(Blameless); settle {
		l.Fail(err)
	}
}

// Loaders that wait for one another, under guards with few slots, end at once: with ErrCycle if their chain loops.
func TestChainsOfNestedLoadsNeverWait(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, 8).Draw(t, "jobs")
		nexts := rapid.SliceOfN(rapid.IntRange(-1, count-1), count, count).Draw(t, "next job")
		guards := pick(t, "guards", 1, 2)
		guardOf := rapid.SliceOfN(rapid.IntRange(0, guards-1), count, count).Draw(t, "guard")
		// Loaders of two guards that start at once can hold each other's only slot, as with any two pools.
		starters := 1
		if guards == 1 {
			starters = rapid.IntRange(1, count).Draw(t, "starters")
		}
		cfg := Config{MaxLoads: pick(t, "MaxLoads", 1, 2), MaxWait: time.Second, Timeout: time.Minute}
		rapid.SyncTest(t, func(t *rapid.T) {
			lanes := make([]*Lane, guards)
			for i := range lanes {
				lanes[i] = New(cfg).Join(LaneConfig{MaxBatch: 1, Run: runLink})
				defer lanes[i].Close()
			}
			links := make([]link, count)
			for i := range links {
				l := &links[i]
				l.ticket.Job, l.lane, l.done = l, lanes[guardOf[i]], make(chan struct{})
				if nexts[i] >= 0 {
					l.next = &links[nexts[i]]
				}
			}
			began := time.Now()
			for i := range starters {
				go links[i].submit()
			}
			for i := range starters {
				<-links[i].done
			}
			synctest.Wait()

			require.Zero(t, time.Since(began))
			for i := range starters {
				end := &links[i]
				for steps := 0; end != nil && steps <= count; steps++ {
					end = end.next
				}
				require.Equal(t, end != nil, errors.Is(links[i].err, ErrCycle), "job %d: %v", i, links[i].err)
			}
			for _, lane := range lanes {
				require.NoError(t, lane.guard.inOrder())
				require.Zero(t, lane.guard.SlotsInUse())
			}
		})
	})
}
