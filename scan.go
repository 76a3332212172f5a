package levee

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/levee/levee/internal/safe"
)

const (
	// scanSilence is how long a scan may go without naming a key before it is taken to hang.
	scanSilence = 10 * time.Minute
	// maxStrangers is enough that the rows inserted during a scan seldom crowd out one that nobody announced.
	maxStrangers = 1024
	minScanChunk = 256
	maxScanChunk = 1 << 16
)

var errScanHung = errors.New("levee: the scan named no key for ten minutes")

// findings are what a scan named.
type findings struct {
	// ids is in chunks, so that growing never copies them.
	ids   [][]uint64
	count int
	// strangers are some of the ids that the gate was rejecting.
	strangers []uint64
}

func (f *findings) add(id uint64) {
	last := len(f.ids) - 1
	if last < 0 || len(f.ids[last]) == cap(f.ids[last]) {
		f.ids = append(f.ids, make([]uint64, 0, min(max(f.count, minScanChunk), maxScanChunk)))
		last++
	}
	f.ids[last] = append(f.ids[last], id)
	f.count++
}

// collector takes ids from a scan, which may call it from several goroutines, or after it was given up.
type collector struct {
	mu    sync.Mutex
	found *findings // nil once taken
}

func (c *collector) add(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.found != nil {
		c.found.add(id)
	}
}

func (c *collector) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.found.count
}

func (c *collector) take() *findings {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.found
	c.found = nil
	return found
}

// runScan returns all that the user's scan names, or an error.
func (g *gate) runScan(era context.Context) (*findings, error) {
	ids := collector{found: new(findings)}
	err := g.superviseScan(era, &ids)
	found := ids.take()
	if err != nil {
		return nil, err
	}
	if g.rechecks.eager.Load() || g.usable() == nil {
		return found, nil
	}
	for _, chunk := range found.ids {
		for _, id := range chunk {
			if len(found.strangers) < maxStrangers && g.judge(id) == rejected {
				found.strangers = append(found.strangers, id)
			}
		}
	}
	return found, nil
}

func (g *gate) superviseScan(era context.Context, ids *collector) error {
	ctx, cancel := context.WithCancel(era)
	defer cancel()
	done := make(chan error, 1)
	go safe.Finally("the gate's scan", func() error { return g.scan(ctx, ids.add) }, func(err error) { done <- err })

	watchdog := time.NewTicker(scanSilence)
	defer watchdog.Stop()
	for named := 0; ; {
		select {
		case err := <-done:
			return err
		case <-era.Done():
			// A scan that heeds its context ends before the next begins, and before Close returns.
			select {
			case err := <-done:
				return errors.Join(era.Err(), err)
			case <-time.After(closePatience):
				return era.Err()
			}
		case <-watchdog.C:
			before := named
			if named = ids.count(); named == before {
				return errScanHung
			}
		}
	}
}
