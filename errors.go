package levee

import (
	"errors"

	"github.com/levee/levee/internal/admit"
	"github.com/levee/levee/internal/tier"
)

// Test for these with errors.Is.
var (
	// ErrNotFound means that the key does not exist. A cache's not-found also matches Options.NotFound.
	ErrNotFound = errors.New("levee: not found")
	// ErrOverloaded means that the guard refused a load: it could not start within MaxWait, or the breaker is open.
	ErrOverloaded = admit.ErrOverloaded
	// ErrClosed means that the cache was closed.
	ErrClosed = admit.ErrClosed
	// ErrDeferred means that a write holds in this process but has not reached the tier. It is replayed when the tier
	// recovers, or at Close; there is no need to repeat it.
	ErrDeferred = tier.ErrDeferred
)

// notFoundError matches both ErrNotFound and the repository's own error.
type notFoundError struct{ own error }

func (e *notFoundError) Error() string   { return ErrNotFound.Error() }
func (e *notFoundError) Unwrap() []error { return []error{ErrNotFound, e.own} }

// matches reports whether a loader's error says not-found.
func (e *notFoundError) matches(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, e.own)
}
