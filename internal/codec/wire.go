package codec

import (
	"reflect"

	"github.com/tinylib/msgp/msgp"
)

// coder handles one type. Both functions take an addressable value, which for decode is zero.
type coder struct {
	encode func(*encoder, reflect.Value)
	decode func(*decoder, reflect.Value)
}

func (c *coder) marshal(v reflect.Value) ([]byte, error) {
	e := encoder{out: make([]byte, 0, 128)}
	if c.encode(&e, v); !e.ok() {
		return nil, e.err
	}
	return e.out, nil
}

func (c *coder) unmarshal(d *decoder, data []byte, v reflect.Value) error {
	*d = decoder{in: data}
	c.decode(d, v)
	d.require(len(d.in) == 0)
	return d.err
}

// progress keeps the first error of a walk over a value, so that coders check only where they loop or descend.
type progress struct {
	err   error
	depth int
}

func (p *progress) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// descend reports whether to go one level down. If so, the caller calls ascend afterwards.
func (p *progress) descend() bool {
	if p.depth++; p.depth > maxDepth {
		p.fail(errTooDeep)
	}
	return p.err == nil
}

func (p *progress) ascend() { p.depth-- }

type encoder struct {
	progress
	out []byte
}

func (e *encoder) ok() bool {
	if len(e.out) > maxBytes {
		e.fail(errTooLarge)
	}
	return e.err == nil
}

func (e *encoder) arrayHeader(n int) { e.out = msgp.AppendArrayHeader(e.out, uint32(n)) }

// integer writes a number in one way, whether or not its type is signed.
func (e *encoder) integer(n int64) {
	if n < 0 {
		e.out = msgp.AppendInt64(e.out, n)
	} else {
		e.out = msgp.AppendUint64(e.out, uint64(n))
	}
}

type decoder struct {
	progress
	in []byte
}

func (d *decoder) require(valid bool) {
	if !valid {
		d.fail(errCorrupt)
	}
}

func (d *decoder) arrayHeader(want int) {
	d.require(read(d, msgp.ReadArrayHeaderBytes) == uint32(want))
}

// read takes one item with a function of msgp's. After a failure it returns zero.
func read[T any](d *decoder, next func([]byte) (T, []byte, error)) T {
	if d.err == nil && !claimsGigabytes(d.in) {
		if item, rest, err := next(d.in); err == nil {
			d.in = rest
			return item
		}
	}
	d.fail(errCorrupt)
	var zero T
	return zero
}

// claimsGigabytes finds a string or bytes of 2 GiB or more, whose length makes msgp panic on a 32-bit machine.
func claimsGigabytes(in []byte) bool {
	const str32, bin32 = 0xdb, 0xc6
	return len(in) > 1 && (in[0] == str32 || in[0] == bin32) && in[1] >= 0x80
}

// orNil writes the zero value as nil, and leaves every other value to c, one level down.
func orNil(c coder) coder {
	return coder{
		encode: func(e *encoder, v reflect.Value) {
			if v.IsZero() {
				e.out = msgp.AppendNil(e.out)
			} else if e.ok() && e.descend() {
				c.encode(e, v)
				e.ascend()
			}
		},
		decode: func(d *decoder, v reflect.Value) {
			if msgp.IsNil(d.in) {
				d.in = d.in[msgp.NilSize:]
			} else if d.descend() {
				c.decode(d, v)
				d.ascend()
			}
		},
	}
}
