package safe_test

import (
	"errors"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/safe"
)

var errOwn = errors.New("the hook's own error")

func panics() error { panic(errOwn) }

func exits() error {
	runtime.Goexit()
	return nil
}

func TestCallReturnsTheErrorOrThePanic(t *testing.T) {
	assert.NoError(t, safe.Call("hook", func() error { return nil }))
	assert.Same(t, errOwn, safe.Call("hook", func() error { return errOwn }))
	assert.ErrorContains(t, safe.Call("hook", func() error { panic(nil) }), "hook panicked")

	err := safe.Call("hook", panics)
	assert.ErrorContains(t, err, "hook panicked: "+errOwn.Error())
	assert.ErrorContains(t, err, "safe_test.panics")
	assert.NotErrorIs(t, err, errOwn)
}

// finally returns what done was given, and whether Finally returned.
func finally(t *testing.T, fn func() error) (returned bool, err error) {
	var errs []error
	var ended sync.WaitGroup
	ended.Go(func() {
		safe.Finally("hook", fn, func(err error) { errs = append(errs, err) })
		returned = true
	})
	ended.Wait()
	require.Len(t, errs, 1)
	return returned, errs[0]
}

func TestFinallyReportsOnceHoweverTheFunctionEnds(t *testing.T) {
	for _, want := range []error{nil, errOwn} {
		returned, err := finally(t, func() error { return want })
		assert.True(t, returned)
		assert.Equal(t, want, err)
	}

	returned, err := finally(t, panics)
	assert.True(t, returned)
	assert.ErrorContains(t, err, "safe_test.panics")
	assert.NotErrorIs(t, err, errOwn)

	returned, err = finally(t, exits)
	assert.False(t, returned)
	assert.ErrorContains(t, err, "hook called runtime.Goexit")
	assert.ErrorContains(t, err, "safe_test.exits")
}
