// Package tier is the contract between a cache and the store that it shares with other processes.
//
// Every time.Time here is a reading of this process's clock; clocks of different hosts are never compared.
package tier

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"
)

// ErrDeferred is levee.ErrDeferred.
var ErrDeferred = errors.New("levee: the shared tier is unreachable; the write will be replayed")

// Host is what a cache gives its tier. The tier calls its functions without holding a lock; they do not block, run no
// user code on the calling goroutine, and may be called before Attach returns.
type Host[K comparable, V any] struct {
	// Answer delivers requests whose Outcome is set, and takes over the slice. Those that were settled together should
	// arrive together, so that their loads can share a batch.
	Answer func([]*Request[K, V])
	// Changed says that another process, or the tier's own Invalidate, wrote these keys. It is not called for this
	// link's Write, which would drop a value that was just Set.
	Changed func([]K)
	// Reset says that any key may have changed: someone else called Clear, or notices were missed.
	Reset func()

	// ReplicaLag is the cache's option, or zero.
	ReplicaLag time.Duration
	// Patience bounds a request's wait for the holders of a lease. After it the request is answered Bypass.
	Patience time.Duration
	Logger   *slog.Logger
}

// Link is a tier that serves a cache. No method waits for an unresponsive server longer than the tier's timeout.
type Link[K comparable, V any] interface {
	// Acquire does not block. Each request comes back once through Host.Answer, possibly before Acquire returns. Two
	// requests for one key may be open at once. Nothing is shared or leased before the link follows notices.
	Acquire(requests []*Request[K, V])
	// Fill offers the Records of Leased requests, ends their leases, and sets Refused on those that lost the lease.
	// It runs the codec, so the caller's goroutine must be one that can be lost.
	Fill(requests []*Request[K, V])
	// Release ends the lease of a Leased request that has nothing to offer. It does not block, and does nothing if the
	// lease has ended.
	Release(request *Request[K, V])

	// Write removes keys from the tier and tells the other processes. After ErrDeferred the keys are answered Bypass
	// until the write has been replayed.
	Write(keys []K) error
	// Clear is Write for every key.
	Clear() error
	// Sync returns nil once Changed or Reset has returned for every write that any process finished before the call.
	// Concurrent calls share one read. It fails at once while the server is known to be down.
	Sync(ctx context.Context) error

	Stats() Stats
	// Close replays deferred writes, releases leases and stops the link's goroutines. Open requests are not answered.
	// Later calls of the other methods return promptly.
	Close() error
}

// Outcome is the tier's answer to a Request.
type Outcome uint8

const (
	// Bypass means that the tier cannot help: load the key and keep it locally.
	Bypass Outcome = iota
	// Shared means that Request.Record holds what some process loaded.
	Shared
	// Leased means that this process is to load the key, then Fill or Release. The tier renews the lease until then.
	Leased
)

// Request asks for one key.
type Request[K comparable, V any] struct {
	Key K
	// Refresh says that a record which is due for refresh is of no use.
	Refresh bool
	// Nested is set, at any time, once a loader waits for the key. The holder of its lease may in turn be waiting for
	// that loader, so the request should soon be answered Bypass. It is never nil.
	Nested *atomic.Bool
	// Owner is the cache's, and Lease is the tier's; neither looks at the other's.
	Owner, Lease any

	Outcome Outcome
	// LagUntil, with Leased, is when replicas will have the key's last write. It is zero if they have it already.
	LagUntil time.Time
	// Record is set by the tier with Shared, and by the cache before Fill.
	Record Record[V]
	// Refused says that a write or another holder overtook the lease, so the record must be cached nowhere. It stays
	// false if the server could not be asked or the value cannot be shared.
	Refused bool
}

// Record is the result of one load.
type Record[V any] struct {
	Value V
	// Absent says that the origin has no such row.
	Absent bool
	// Expires never moves later on the way through the tier. It may be centuries away.
	Expires time.Time
	// Lead is how long before Expires the record is due for refresh.
	Lead time.Duration
	// Strict forbids serving the record stale: it may have come from a lagging replica.
	Strict bool
}

// Stats is the tier's part of levee.Stats.
type Stats struct {
	// Down says that the tier has stopped asking the server, for now.
	Down bool
	// Errors counts calls that failed or timed out, and records that could not be encoded or decoded.
	Errors uint64
	// Oversized counts values that stayed local because of their size.
	Oversized uint64
	// Deferred is the number of writes that await replay.
	Deferred int
	// Lag is the time since the link last knew that it had seen every notice.
	Lag time.Duration
}
