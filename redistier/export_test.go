package redistier

import (
	"testing"
	"time"
)

// WithoutPolling leaves the links that t makes nothing but the bell to wake them.
func WithoutPolling(t *testing.T) {
	before := polling
	polling.heartbeat, polling.least, polling.most = time.Hour, time.Hour, time.Hour
	t.Cleanup(func() { polling = before })
}
