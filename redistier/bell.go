package redistier

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/levee/levee/internal/safe"
)

const (
	// quietLimit is how long the subscription may be silent before it is pinged, and then before it is replaced.
	quietLimit = 2 * time.Second
	// refusedPause spares a server that denies the right to subscribe a stream of new connections.
	refusedPause = 30 * time.Second
)

// polling covers bells that are lost, and a flush, which rings none. The log is read every heartbeat. A waiter asks
// again the less often the longer it has waited, within least and most.
var polling = struct{ heartbeat, least, most time.Duration }{
	heartbeat: 250 * time.Millisecond, least: 50 * time.Millisecond, most: time.Second,
}

// listen keeps a subscription until the link closes. Its messages only say "look now": an empty one at the log, any
// other at the entry that it names.
func (l *link[K, V]) listen() {
	ctx := l.server.ctx
	for failures := 0; ctx.Err() == nil; failures++ {
		began := time.Now()
		ended := make(chan error, 1)
		go safe.Finally("a hook of the Redis client", func() error { return l.subscribe(ctx) },
			func(err error) { ended <- err })
		var err error
		select {
		case err = <-ended:
		case <-ctx.Done():
			// A handshake with a frozen server cannot be interrupted.
			select {
			case err = <-ended:
			case <-time.After(l.Timeout):
			}
		}
		if time.Since(began) > quietLimit {
			failures = 0
		}
		pause := retryPause(failures)
		if redis.HasErrorPrefix(err, "NOPERM") {
			l.server.warn(&l.server.refusals, "levee: Redis refuses the subscription; the tier polls", err.Error())
			pause = refusedPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// subscribe listens on one connection, until that fails.
func (l *link[K, V]) subscribe(ctx context.Context) error {
	if err := l.server.down(); err != nil {
		return err
	}
	subscription := l.Client.Subscribe(ctx, l.channel)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = subscription.Close() })
	for pinged := false; ; {
		received, err := subscription.ReceiveTimeout(ctx, quietLimit)
		if !pinged && errors.Is(err, os.ErrDeadlineExceeded) {
			pinged, err = true, subscription.Ping(ctx)
		} else {
			pinged = false
		}
		if err != nil {
			return err
		}
		switch received := received.(type) {
		case *redis.Subscription:
			nudge(l.follower.bell)
			l.waiters.wakeAll()
		case *redis.Message:
			if received.Payload == "" {
				nudge(l.follower.bell)
			} else {
				l.waiters.wake(received.Payload)
			}
		}
	}
}
