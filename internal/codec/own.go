package codec

import (
	"encoding"
	"encoding/gob"
	"fmt"
	"reflect"

	"github.com/tinylib/msgp/msgp"

	"github.com/levee/levee/internal/safe"
)

// ownEncoding returns a coder that uses the struct's own marshaling methods, if it has a pair.
func ownEncoding(t reflect.Type) (coder, bool) {
	if c, ok := byMethods(t, encoding.BinaryMarshaler.MarshalBinary, encoding.BinaryUnmarshaler.UnmarshalBinary); ok {
		return c, true
	}
	if c, ok := byMethods(t, gob.GobEncoder.GobEncode, gob.GobDecoder.GobDecode); ok {
		return c, true
	}
	return byMethods(t, encoding.TextMarshaler.MarshalText, encoding.TextUnmarshaler.UnmarshalText)
}

func byMethods[M, U any](
	t reflect.Type, marshal func(M) ([]byte, error), unmarshal func(U, []byte) error,
) (coder, bool) {
	if !declares(t, reflect.TypeFor[M]()) || !declares(t, reflect.TypeFor[U]()) {
		return coder{}, false
	}
	failed := fmt.Errorf("the marshaling method of %s failed", t) // Its own error may quote the value.
	return coder{
		encode: func(e *encoder, v reflect.Value) {
			receiver, _ := reflect.TypeAssert[M](v.Addr())
			if safe.Call("marshal", func() error {
				data, err := marshal(receiver)
				e.out = msgp.AppendBytes(e.out, data)
				return err
			}) != nil {
				e.fail(failed)
			}
		},
		decode: func(d *decoder, v reflect.Value) {
			receiver, _ := reflect.TypeAssert[U](v.Addr())
			data := append([]byte{}, read(d, msgp.ReadBytesZC)...) // The method may keep it.
			d.require(d.err == nil && safe.Call("unmarshal", func() error { return unmarshal(receiver, data) }) == nil)
		},
	}, true
}

// declares reports whether the struct has the methods and cannot owe them to an embedded field, whose methods would
// know nothing of the other fields.
func declares(t, methods reflect.Type) bool {
	for f := range t.Fields() {
		if f.Anonymous && (f.Type.Implements(methods) || reflect.PointerTo(f.Type).Implements(methods)) {
			return false
		}
	}
	return reflect.PointerTo(t).Implements(methods)
}

// lossless checks a type's own encoding at every value.
func lossless(t reflect.Type, own coder) coder {
	deepEqual := func(a, b reflect.Value) bool { return reflect.DeepEqual(a.Interface(), b.Interface()) }
	return orNil(verified(&own, deepEqual, fmt.Errorf("the marshaling methods of %s do not preserve the value", t)))
}
