// Package codec turns keys and values into bytes that another process can turn back into equal ones.
//
// The bytes are MessagePack, written and read by tinylib/msgp. The mapping from Go types is this package's, because
// general-purpose encoders obey struct tags and promoted methods, and so drop parts of ordinary rows.
//
// Errors name types and fields, never their contents.
package codec

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
)

const (
	// maxDepth bounds the nesting of pointers, slices and maps, and so ends a cycle.
	maxDepth = 1000
	// maxBytes ends a cycle through large rows sooner, and a value whose shared parts multiply when copied.
	maxBytes = 64 << 20
)

var (
	errCorrupt  = errors.New("the bytes are not an encoding of this type")
	errTooDeep  = fmt.Errorf("the value has a cycle or nests more than %d deep", maxDepth)
	errTooLarge = fmt.Errorf("the value has a cycle or takes more than %d MiB", maxBytes>>20)
)

// Value encodes values of type V. It is safe for concurrent use.
//
// Every field is kept, exported or not, whatever its tags. A copy differs from its original only in that pointers
// which shared a target no longer do, and that times lose their monotonic reading. The bytes hold no field names, so
// only a type of the same Shape may read them.
type Value[V any] struct {
	root
	scratch sync.Pool
}

// decoding is what Unmarshal would otherwise allocate each time.
type decoding[V any] struct {
	decoder
	value V
}

// NewValue fails, naming the field, if V holds something that means nothing in another process: a function, a channel,
// a lock, an interface outside a map or slice, or an unexported pointer. A struct that holds one is accepted if it
// has binary, gob or text marshaling methods of its own.
func NewValue[V any]() (*Value[V], error) {
	c, err := build(reflect.TypeFor[V](), forValues)
	if err != nil {
		return nil, err
	}
	return &Value[V]{root: c, scratch: sync.Pool{New: func() any { return new(decoding[V]) }}}, nil
}

// Marshal fails if Unmarshal could not return an equal value.
func (c *Value[V]) Marshal(value V) ([]byte, error) {
	return c.coder.marshal(reflect.ValueOf(&value).Elem())
}

// Unmarshal returns a value that shares no memory with data, or the zero value and an error.
func (c *Value[V]) Unmarshal(data []byte) (value V, err error) {
	d := c.scratch.Get().(*decoding[V])
	if err = c.coder.unmarshal(&d.decoder, data, reflect.ValueOf(&d.value).Elem()); err == nil {
		value = d.value
	}
	if c.callsMethods {
		d.in = nil // a method may have left a pointer into its receiver, which then keeps d alive
	} else {
		*d = decoding[V]{}
		c.scratch.Put(d)
	}
	return value, err
}
