// Package safe turns a panic or a runtime.Goexit in user code into an error that carries the stack.
package safe

import (
	"fmt"
	"runtime/debug"
)

// Call runs fn, which the error calls what, and returns its error or its panic. A Goexit still ends the goroutine.
func Call(what string, fn func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = crash(what, r)
		}
	}()
	return fn()
}

// Finally runs fn and then done, however fn ends. After a Goexit the goroutine ends when done returns.
func Finally(what string, fn func() error, done func(error)) {
	var err error
	returned := false
	defer func() {
		if !returned {
			err = crash(what, recover())
		}
		done(err)
	}()
	err = fn()
	returned = true
}

// crash does not wrap the panic's value: a panic with a not-found error must not pass for not-found.
func crash(what string, recovered any) error {
	if recovered == nil {
		return fmt.Errorf("levee: %s called runtime.Goexit\n%s", what, debug.Stack())
	}
	return fmt.Errorf("levee: %s panicked: %v\n%s", what, recovered, debug.Stack())
}
