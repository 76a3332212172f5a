package redistest

import (
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
)

// NewNode is StartNode for a test.
func NewNode(t testing.TB, config ...string) *Node {
	t.Helper()
	n, err := StartNode(config...)
	return adopt(t, "a real Redis server", n, err)
}

// NewSentinel is StartSentinel for a test.
func NewSentinel(t testing.TB) *Sentinel {
	t.Helper()
	s, err := StartSentinel()
	return adopt(t, "Redis Sentinel", s, err)
}

// NewCluster is StartCluster for a test.
func NewCluster(t testing.TB) *Cluster {
	t.Helper()
	c, err := StartCluster()
	return adopt(t, "Redis Cluster", c, err)
}

// NewProxy is StartProxy for a test.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p, err := StartProxy(target)
	return adopt(t, "a fault proxy", p, err)
}

// NewAddr returns the address of an empty server for a test that needs only the protocol: a real node, or embedded
// miniredis where the program is missing.
func NewAddr(t testing.TB) string {
	t.Helper()
	n, err := StartNode()
	if excused(err) {
		t.Logf("running on miniredis in place of a real Redis server: %v", err)
		return newMiniredis(t)
	}
	return adopt(t, "a real Redis server", n, err).Addr
}

func excused(err error) bool {
	return errors.Is(err, ErrUnavailable) && os.Getenv("LEVEE_REQUIRE_SERVERS") != "1"
}

func adopt[S interface{ Close() }](t testing.TB, what string, server S, err error) S {
	t.Helper()
	if excused(err) {
		t.Skipf("skipped %s, which needs %s: %v", t.Name(), what, err)
	}
	if err != nil {
		t.Fatalf("cannot start %s: %v", what, err)
	}
	t.Cleanup(server.Close)
	return server
}

// newMiniredis also moves the server's time, without which nothing in it would expire.
func newMiniredis(t testing.TB) string {
	server := miniredis.RunT(t)
	stop := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for last := time.Now(); ; {
			select {
			case <-stop:
				return
			case now := <-time.After(2 * time.Millisecond):
				server.FastForward(now.Sub(last))
				last = now
			}
		}
	})
	t.Cleanup(func() {
		close(stop)
		ticking.Wait()
	})
	return server.Addr()
}
