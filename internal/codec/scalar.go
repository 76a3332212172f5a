package codec

import (
	"bytes"
	"errors"
	"math"
	"reflect"

	"github.com/tinylib/msgp/msgp"
)

var errNaN = errors.New("a key that holds NaN equals no key")

var boolCoder = coder{
	encode: func(e *encoder, v reflect.Value) { e.out = msgp.AppendBool(e.out, v.Bool()) },
	decode: func(d *decoder, v reflect.Value) { v.SetBool(read(d, msgp.ReadBoolBytes)) },
}

var intCoder = coder{
	encode: func(e *encoder, v reflect.Value) { e.integer(v.Int()) },
	decode: func(d *decoder, v reflect.Value) {
		n := read(d, msgp.ReadInt64Bytes)
		d.require(!v.OverflowInt(n))
		v.SetInt(n)
	},
}

var uintCoder = coder{
	encode: func(e *encoder, v reflect.Value) { e.out = msgp.AppendUint64(e.out, v.Uint()) },
	decode: func(d *decoder, v reflect.Value) {
		n := read(d, msgp.ReadUint64Bytes)
		d.require(!v.OverflowUint(n))
		v.SetUint(n)
	},
}

var floatCoder = coder{
	encode: func(e *encoder, v reflect.Value) { e.out = msgp.AppendFloat(e.out, v.Float()) },
	decode: func(d *decoder, v reflect.Value) { v.SetFloat(read(d, msgp.ReadFloat64Bytes)) },
}

// floatKeyCoder follows ==, under which the two zeros are one key.
var floatKeyCoder = coder{
	encode: func(e *encoder, v reflect.Value) {
		f := v.Float()
		if math.IsNaN(f) {
			e.fail(errNaN)
		} else if f == 0 {
			f = 0
		}
		e.out = msgp.AppendFloat(e.out, f)
	},
	decode: floatCoder.decode,
}

var complexCoder = coder{
	encode: func(e *encoder, v reflect.Value) { e.out = msgp.AppendComplex128(e.out, v.Complex()) },
	decode: func(d *decoder, v reflect.Value) { v.SetComplex(read(d, msgp.ReadComplex128Bytes)) },
}

var stringCoder = coder{
	encode: func(e *encoder, v reflect.Value) { e.out = msgp.AppendString(e.out, v.String()) },
	decode: func(d *decoder, v reflect.Value) { v.SetString(read(d, msgp.ReadStringBytes)) },
}

func encodeBytes(e *encoder, v reflect.Value) { e.out = msgp.AppendBytes(e.out, v.Bytes()) }

var byteSliceCoder = orNil(coder{
	encode: encodeBytes,
	decode: func(d *decoder, v reflect.Value) { v.SetBytes(bytes.Clone(read(d, msgp.ReadBytesZC))) },
})

var byteArrayCoder = coder{
	encode: encodeBytes,
	decode: func(d *decoder, v reflect.Value) {
		b := read(d, msgp.ReadBytesZC)
		d.require(len(b) == v.Len())
		copy(v.Bytes(), b)
	},
}
