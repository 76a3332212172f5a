package codec

import (
	"bytes"
	"reflect"
	"strconv"
)

// Key encodes keys of type K, so that two keys have the same bytes exactly when they are ==. It is safe for concurrent
// use.
//
// A string is its own bytes, which may be none, and an integer is its decimal digits. Other keys are MessagePack. The
// bytes depend on the names of a struct's fields, but not on their order, the names of types or the width of integers.
type Key[K comparable] struct{ root }

// NewKey fails, naming the field, if K holds a pointer, a channel, an interface, a complex number or a time.Time.
func NewKey[K comparable]() (*Key[K], error) {
	c, err := build(reflect.TypeFor[K](), forKeys)
	if err != nil {
		return nil, err
	}
	return &Key[K]{c}, nil
}

// Marshal fails for a key that holds NaN, or that takes more than 64 MiB.
func (c *Key[K]) Marshal(key K) ([]byte, error) {
	const longestInteger = len("-9223372036854775808")
	switch v := reflect.ValueOf(key); {
	case v.Kind() == reflect.String:
		return []byte(v.String()), nil
	case v.CanInt():
		return strconv.AppendInt(make([]byte, 0, longestInteger), v.Int(), 10), nil
	case v.CanUint():
		return strconv.AppendUint(make([]byte, 0, longestInteger), v.Uint(), 10), nil
	default:
		escaping := key
		return c.coder.marshal(reflect.ValueOf(&escaping).Elem())
	}
}

// Unmarshal accepts only what Marshal returns for some key.
func (c *Key[K]) Unmarshal(data []byte) (K, error) {
	// Bytes that fail to parse, overflow or spell a key in a second way all yield a key with other bytes.
	key := c.parse(data)
	if again, err := c.Marshal(key); err != nil || !bytes.Equal(again, data) {
		var zero K
		return zero, errCorrupt
	}
	return key, nil
}

func (c *Key[K]) parse(data []byte) (key K) {
	switch v := reflect.ValueOf(&key).Elem(); {
	case v.Kind() == reflect.String:
		v.SetString(string(data))
	case v.CanInt():
		n, _ := strconv.ParseInt(string(data), 10, 64)
		v.SetInt(n)
	case v.CanUint():
		n, _ := strconv.ParseUint(string(data), 10, 64)
		v.SetUint(n)
	default:
		var escaping K
		_ = c.coder.unmarshal(new(decoder), data, reflect.ValueOf(&escaping).Elem())
		return escaping
	}
	return key
}
