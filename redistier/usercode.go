package redistier

import (
	"errors"

	"github.com/levee/levee/internal/safe"
)

var errKeyTooLong = errors.New("redistier: an encoded key is longer than 16 KiB")

// eachGuarded calls a codec for 0 to n-1, in order, and failed for each call that errs, panics or ends its goroutine.
// Calls that may run the user's code do so on a goroutine that can be lost, and is then replaced.
func (c *config[K, V]) eachGuarded(s *server, n int, call func(i int) error, failed func(i int, err error)) {
	for next := 0; next < n; next++ {
		var err error
		rest := func() error {
			for ; next < n; next++ {
				if err := call(next); err != nil {
					return err
				}
			}
			return nil
		}
		if c.userCode {
			stopped := make(chan error, 1)
			s.aside("a codec", rest, func(err error) { stopped <- err })
			err = <-stopped
		} else {
			err = safe.Call("a codec", rest)
		}
		if err != nil {
			failed(next, err)
		}
	}
}

// nameOf returns the name of key's entry. It runs the user's code.
func (c *config[K, V]) nameOf(key K) (string, error) {
	encoded, err := c.Key.Marshal(key)
	if err != nil {
		return "", err
	}
	if len(encoded) > maxKeySize {
		return "", errKeyTooLong
	}
	return c.entryPrefix + string(encoded), nil
}

// changeOf describes a write of keys. Other processes may hold a key that has no name, and only Clear reaches it.
func (c *config[K, V]) changeOf(keys []K, s *server) change {
	ch := change{names: make([]string, len(keys))}
	c.eachGuarded(s, len(keys), func(i int) (err error) {
		ch.names[i], err = c.nameOf(keys[i])
		return err
	}, func(_ int, err error) {
		s.codecFailed("encode a written key, and clears the fleet instead", err)
		ch.all = true
	})
	return ch
}
