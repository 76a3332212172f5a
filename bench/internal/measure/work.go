package measure

import (
	"sync/atomic"

	"github.com/levee/levee/bench/internal/workload"
)

// Over makes Work that hands run successive pieces of a stream, one operation for each key.
func Over[K any](stream []K, run func(keys []K) error) Work {
	return func(goroutine, goroutines int) Step {
		cursor := workload.NewCursor(stream, goroutine, goroutines)
		return func(n int) (int, error) {
			keys := cursor.Next(n)
			return len(keys), run(keys)
		}
	}
}

// Gets makes Work that reads the keys of a stream.
func Gets[K, V any](stream []K, get func(K) (V, error)) Work {
	return Over(stream, func(keys []K) error {
		for _, key := range keys {
			if _, err := get(key); err != nil {
				return err
			}
		}
		return nil
	})
}

// Misses makes Work that reads keys which never repeat, starting at the first-th key.
func Misses[V any](first int, get func(int64) (V, error)) Work {
	var taken atomic.Int64 // touched once a step
	return func(int, int) Step {
		return func(n int) (int, error) {
			end := first + int(taken.Add(int64(n)))
			for i := end - n; i < end; i++ {
				if _, err := get(workload.ID(i)); err != nil {
					return 0, err
				}
			}
			return n, nil
		}
	}
}
