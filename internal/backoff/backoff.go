// Package backoff spaces out retries.
package backoff

import (
	"math/rand/v2"
	"time"
)

// After doubles first for each earlier failure, up to limit. It takes off a jitter of up to a quarter, so that those
// who failed together do not all return at once.
func After(failures int, first, limit time.Duration) time.Duration {
	wait := min(first<<min(failures, 20), limit)
	return wait - rand.N(wait/4+1)
}
