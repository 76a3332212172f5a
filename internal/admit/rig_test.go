package admit

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const (
	ms = time.Millisecond
	// never is the time of what did not happen.
	never time.Duration = 1 << 62
)

var (
	errWithdrawn = errors.New("withdrawn")
	errLoader    = errors.New("the loader failed")
)

// script is how a job is submitted and what its loader does. A batch does the worst of its jobs.
type script struct {
	Lane       int
	Arrives    time.Duration
	Background bool
	Slack      time.Duration
	// Urged and Withdrawn count from the job's arrival; zero is never.
	Urged, Withdrawn time.Duration

	Takes      time.Duration
	Deaf       bool // the loader ignores its context
	Outcome    Outcome
	Superseded bool    // the job cannot be tried again
	Nested     *script // what the loader loads first
}

// job is a script as it was played. Its times are under rig.mu.
type job struct {
	script
	rig    *rig
	ticket Ticket
	done   chan struct{}
	// parent is the call that waits for the job.
	parent *callRecord

	submitted, started, ended time.Duration
	endings                   int
	err                       error
}

func (j *job) Fail(err error) {
	j.rig.mu.Lock()
	defer j.rig.mu.Unlock()
	if j.endings++; j.endings == 1 {
		j.ended, j.err = j.rig.now(), err
		close(j.done)
	}
}

func (j *job) Rewind() bool { return !j.Superseded }

func (j *job) Rerun() func() {
	return func() {
		witness := j.rig.newJob(script{Lane: j.Lane, Takes: j.Takes, Background: true})
		witness.ticket.ID = j.ticket.ID
		j.rig.lanes[j.Lane].Summon(&witness.ticket)
		j.rig.lanes[j.Lane].Submit(&witness.ticket)
	}
}

// callRecord is one loader call. It is at the origin from worked, when its nested loads are over, until ended.
type callRecord struct {
	lane                 int
	jobs                 []*job
	began, worked, ended time.Duration
}

// rig is a guard with scripted loaders, inside a synctest bubble.
type rig struct {
	*Guard
	lanes   []*Lane
	drained []<-chan struct{}
	closed  []time.Duration

	mu      sync.Mutex
	jobs    []*job
	records []*callRecord
	outage  bool          // every call fails
	hang    time.Duration // the least that every call takes
	opened  int           // times that the breaker told a lane so
}

func newRig(cfg Config, maxBatches []int) *rig {
	r := &rig{Guard: New(cfg), drained: make([]<-chan struct{}, len(maxBatches))}
	for _, maxBatch := range maxBatches {
		r.lanes = append(r.lanes, r.Join(LaneConfig{MaxBatch: maxBatch, Run: r.run, BreakerMoved: r.breakerMoved}))
		r.closed = append(r.closed, never)
	}
	return r
}

func (r *rig) now() time.Duration { return time.Since(r.Epoch()) }

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *rig) breakerMoved(open bool) {
	if open {
		r.locked(func() { r.opened++ })
	}
}

func (r *rig) newJob(s script) *job {
	j := &job{script: s, rig: r, done: make(chan struct{}), submitted: r.now(), started: never, ended: never}
	j.ticket.Job, j.ticket.Background, j.ticket.Slack = j, s.Background, s.Slack
	r.locked(func() {
		r.jobs = append(r.jobs, j)
		j.ticket.ID = uint64(len(r.jobs))
	})
	return j
}

// play submits a job and waits for its end.
func (r *rig) play(s script) error {
	time.Sleep(s.Arrives)
	j, lane := r.newJob(s), r.lanes[s.Lane]
	lane.Submit(&j.ticket)
	if s.Urged > 0 {
		defer time.AfterFunc(s.Urged, func() { lane.Urge(&j.ticket) }).Stop()
	}
	if s.Withdrawn > 0 {
		defer time.AfterFunc(s.Withdrawn, func() {
			if lane.Withdraw(&j.ticket) {
				j.Fail(errWithdrawn)
			}
		}).Stop()
	}
	<-j.done
	return j.err
}

func (r *rig) run(call *Call) {
	record := &callRecord{began: r.now(), worked: never, ended: never}
	var all script
	r.locked(func() {
		r.records = append(r.records, record)
		for _, ticket := range call.Tickets {
			j := ticket.Job.(*job)
			j.started, record.lane, record.jobs = min(j.started, record.began), j.Lane, append(record.jobs, j)
			all.Takes, all.Deaf, all.Outcome = max(all.Takes, j.Takes), all.Deaf || j.Deaf, max(all.Outcome, j.Outcome)
		}
		all.Takes = max(all.Takes, r.hang)
		if r.outage {
			all.Outcome = Failed
		}
	})
	for _, j := range record.jobs {
		if j.Nested != nil && call.Err() == nil {
			r.nest(call, record, *j.Nested)
		}
	}
	heeded := call.Done()
	if all.Deaf {
		heeded = nil
	}
	r.locked(func() { record.worked = r.now() })
	select {
	case <-time.After(all.Takes):
	case <-heeded:
		all.Outcome = Failed
	}
	r.locked(func() { record.ended = r.now() })
	var err error
	if all.Outcome != Succeeded {
		err = errLoader
	}
	if _, settle := call.End(all.Outcome); settle {
		for _, j := range record.jobs {
			j.Fail(err)
		}
	}
}

func (r *rig) nest(call *Call, record *callRecord, s script) {
	j, lane := r.newJob(s), r.lanes[s.Lane]
	r.locked(func() { j.parent = record })
	done, err := call.Await(lane, &j.ticket)
	if err != nil {
		j.Fail(err)
		return
	}
	defer done()
	lane.Submit(&j.ticket)
	select {
	case <-j.done:
	case <-call.Done():
	}
}

func (r *rig) closeLane(i int) {
	if r.drained[i] == nil {
		r.closed[i], r.drained[i] = r.now(), r.lanes[i].Close()
	}
}

// finish closes the lanes, and checks that nothing is left and that every job ended once.
func (r *rig) finish(t *rapid.T) {
	for i := range r.lanes {
		r.closeLane(i)
	}
	for _, drained := range r.drained {
		<-drained
	}
	synctest.Wait()
	require.NoError(t, r.inOrder())
	require.Zero(t, r.busy+r.abandoned+len(r.calls)+len(r.waiting)+len(r.lenders), "something is left in the guard")
	require.False(t, r.timer != nil && r.timer.Stop(), "the timer outlives the lanes")
	for _, j := range r.jobs {
		require.Equal(t, 1, j.endings, "endings of job %d", j.ticket.ID)
	}
}

// inOrder checks the guard's books.
func (g *Guard) inOrder() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	holders := 0
	for _, call := range g.calls {
		if call.lender == nil {
			holders++
		}
	}
	if holders != g.busy || g.busy > g.cfg.MaxLoads || g.abandoned < 0 || g.abandoned > g.cfg.MaxLoads {
		return fmt.Errorf("%d calls hold slots, %d are counted and %d abandoned", holders, g.busy, g.abandoned)
	}
	for _, lane := range g.lanes {
		if lane.queued() > 0 != slices.Contains(g.waiting, lane) {
			return errors.New("the list of waiting lanes is wrong")
		}
		for _, q := range []*queue{&lane.witnesses, &lane.callers, &lane.background} {
			for i, ticket := range q.tickets {
				if ticket.queue != q || int(ticket.index) != i || ticket.before(q.head()) {
					return errors.New("a queue is out of order")
				}
			}
		}
	}
	return nil
}
