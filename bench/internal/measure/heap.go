package measure

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

// LiveHeap collects garbage and returns the bytes of the objects that remain.
func LiveHeap() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool keeps its contents for one more cycle
	return heapObjects()
}

// PeakHeap runs work and returns the most bytes that heap objects took meanwhile, uncollected garbage included. It
// looks once a millisecond.
func PeakHeap(work func()) (peak float64) {
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for tick := time.Tick(time.Millisecond); ; {
			select {
			case <-tick:
				peak = max(peak, heapObjects())
			case <-done:
				return
			}
		}
	})
	work()
	close(done)
	sampler.Wait()
	return max(peak, heapObjects())
}

func heapObjects() float64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}
