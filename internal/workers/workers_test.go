package workers_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/levee/levee/internal/workers"
)

// A worker that is left over makes synctest.Test panic, which is how these tests see a leak.

func newPool() (*workers.Pool[func()], func(func())) {
	pool := workers.New(func(task *func()) { (*task)() })
	return pool, func(task func()) { pool.Go(&task) }
}

func TestTasksNeverWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, start := newPool()
		defer pool.Close()
		for range 2 {
			var running atomic.Int32
			release := make(chan struct{})
			for range 100 {
				start(func() { running.Add(1); <-release })
			}
			synctest.Wait()
			assert.EqualValues(t, 100, running.Load())
			close(release)
			synctest.Wait()
		}
	})
}

func TestIdleWorkersLeaveWithoutClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, start := newPool()
		var ran atomic.Int32
		for range 3 {
			start(func() { ran.Add(1) })
			time.Sleep(time.Second)
		}
		assert.EqualValues(t, 3, ran.Load())
	})
}

func TestPoolOutlivesGoexitAndCloseEndsBusyWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, start := newPool()
		var wg sync.WaitGroup
		var ran atomic.Int32
		for i := range 200 {
			wg.Add(1)
			start(func() {
				defer wg.Done()
				if ran.Add(1); i%3 == 0 {
					runtime.Goexit()
				}
			})
			if i == 150 {
				pool.Close()
			}
		}
		wg.Wait()
		assert.EqualValues(t, 200, ran.Load())
	})
}
