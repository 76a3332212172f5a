package codec

import (
	"fmt"
	"reflect"

	"github.com/tinylib/msgp/msgp"
)

// trustedBytes is the most that is allocated on the word of a length. Beyond it, memory follows what really decodes.
const trustedBytes = 4 << 10

func trustedLength(claimed uint32, itemSize uintptr) int {
	return int(min(claimed, uint32(trustedBytes/max(itemSize, 1))))
}

// pointer wraps the target in an array of one, which tells a pointer to nil from a nil pointer.
func (b *builder) pointer(t reflect.Type, path string) (coder, error) {
	if b.purpose == forKeys {
		return coder{}, b.refuse(t, path, byAddress)
	}
	target, err := b.coder(t.Elem(), path)
	return orNil(coder{
		encode: func(e *encoder, v reflect.Value) {
			e.arrayHeader(1)
			target.encode(e, v.Elem())
		},
		decode: func(d *decoder, v reflect.Value) {
			d.arrayHeader(1)
			v.Set(reflect.New(t.Elem()))
			target.decode(d, v.Elem())
		},
	}), err
}

func encodeItems(item *coder) func(*encoder, reflect.Value) {
	return func(e *encoder, v reflect.Value) {
		e.arrayHeader(v.Len())
		for i := 0; i < v.Len() && e.ok(); i++ {
			item.encode(e, v.Index(i))
		}
	}
}

func (b *builder) array(t reflect.Type, path string) (coder, error) {
	if t.Elem().Kind() == reflect.Uint8 {
		return byteArrayCoder, nil
	}
	item, err := b.coder(t.Elem(), path+"[]")
	return coder{
		encode: encodeItems(item),
		decode: func(d *decoder, v reflect.Value) {
			d.arrayHeader(v.Len())
			for i := 0; i < v.Len() && d.err == nil; i++ {
				item.decode(d, v.Index(i))
			}
		},
	}, err
}

func (b *builder) slice(t reflect.Type, path string) (coder, error) {
	if t.Elem().Kind() == reflect.Uint8 {
		return byteSliceCoder, nil
	}
	item, err := b.element(t, path)
	empty := reflect.MakeSlice(t, 0, 0)
	return orNil(coder{
		encode: encodeItems(item),
		decode: func(d *decoder, v reflect.Value) {
			n := read(d, msgp.ReadArrayHeaderBytes)
			v.Set(empty)
			v.Grow(trustedLength(n, t.Elem().Size()))
			for i := 0; uint32(i) < n && d.err == nil; i++ {
				v.Grow(1)
				v.SetLen(i + 1)
				item.decode(d, v.Index(i))
			}
		},
	}), err
}

func (b *builder) mapping(t reflect.Type, path string) (coder, error) {
	key, err := b.mapKey(t.Key(), path+"[key]")
	if err != nil {
		return coder{}, err
	}
	item, err := b.element(t, path)
	return orNil(coder{
		encode: func(e *encoder, m reflect.Value) {
			e.out = msgp.AppendMapHeader(e.out, uint32(m.Len()))
			k, v := zeroOf(t.Key()), zeroOf(t.Elem())
			for entries := m.MapRange(); e.ok() && entries.Next(); {
				k.SetIterKey(entries)
				v.SetIterValue(entries)
				key.encode(e, k)
				item.encode(e, v)
			}
		},
		decode: func(d *decoder, m reflect.Value) {
			n := read(d, msgp.ReadMapHeaderBytes)
			m.Set(reflect.MakeMapWithSize(t, trustedLength(n, t.Key().Size()+t.Elem().Size())))
			k, v := zeroOf(t.Key()), zeroOf(t.Elem())
			for i := uint32(0); i < n && d.err == nil; i++ {
				k.SetZero()
				v.SetZero()
				key.decode(d, k)
				item.decode(d, v)
				m.SetMapIndex(k, v)
			}
			d.require(uint32(m.Len()) == n)
		},
	}), err
}

// mapKey returns a coder whose copies still find their entries.
func (b *builder) mapKey(t reflect.Type, path string) (*coder, error) {
	if t.Kind() == reflect.Pointer {
		return nil, b.refuse(t, path, byAddress)
	}
	c, err := b.coder(t, path)
	if _, notPlain := build(t, forKeys); notPlain == nil {
		return c, err
	}
	// Such a key survives or not by its value: a time.Time does in UTC.
	checked := verified(c, reflect.Value.Equal, fmt.Errorf("a copy of %s (%s) would not be == to it", path, t))
	return &checked, err
}

// verified decodes whatever c encodes, and fails with mismatch unless the copy is equal.
func verified(c *coder, equal func(a, b reflect.Value) bool, mismatch error) coder {
	return coder{
		encode: func(e *encoder, v reflect.Value) {
			start, duplicate := len(e.out), zeroOf(v.Type())
			c.encode(e, v)
			if e.ok() && (c.unmarshal(new(decoder), e.out[start:], duplicate) != nil || !equal(v, duplicate)) {
				e.fail(mismatch)
			}
		},
		decode: func(d *decoder, v reflect.Value) { c.decode(d, v) }, // c may still be under construction.
	}
}

// zeroOf returns an addressable zero value.
func zeroOf(t reflect.Type) reflect.Value { return reflect.New(t).Elem() }
