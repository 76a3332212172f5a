package redistier

import (
	"errors"

	"github.com/levee/levee/internal/safe"
)

var errKeyTooLong = errors.New("redistier: an encoded key is longer than 16 KiB")

// eachGuarded calls a codec for 0 to n-1, in order, and failed for each call that errs, panics or ends its goroutine.
// The calls run on a goroutine that can be lost, and is then replaced.
func eachGuarded(n int, call func(i int) error, failed func(i int, err error)) {
	stopped := make(chan error)
	for next := 0; next < n; next++ {
		go safe.Finally("a codec", func() error {
			for ; next < n; next++ {
				if err := call(next); err != nil {
					return err
				}
			}
			return nil
		}, func(err error) { stopped <- err })
		if err := <-stopped; err != nil {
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
	eachGuarded(len(keys), func(i int) (err error) {
		ch.names[i], err = c.nameOf(keys[i])
		return err
	}, func(_ int, err error) {
		s.codecFailed("encode a written key, and clears the fleet instead", err)
		ch.all = true
	})
	return ch
}
