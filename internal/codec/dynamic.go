package codec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"
)

// dynamicTypes are what an element of a map[string]any or []any may hold: what JSON decoders and SQL drivers put
// there. Their positions are part of the format.
var dynamicTypes = typesOf(
	false, "", float64(0), []any(nil), map[string]any(nil), json.Number(""), json.RawMessage(nil),
	int(0), int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0),
	[]byte(nil), time.Time{}, time.Duration(0),
	[]string(nil), []int(nil), []int64(nil), []float64(nil), map[string]string(nil), []map[string]any(nil),
)

func typesOf(samples ...any) []reflect.Type {
	types := make([]reflect.Type, len(samples))
	for i, sample := range samples {
		types[i] = reflect.TypeOf(sample)
	}
	return types
}

// element returns the coder of a slice's or map's elements. Only there is an empty interface accepted: elsewhere it
// mostly holds the user's own types, and it is better to refuse at once than at every value.
func (b *builder) element(container reflect.Type, path string) (*coder, error) {
	t := container.Elem()
	if t.Kind() != reflect.Interface || t.NumMethod() > 0 {
		return b.coder(t, path+"[]")
	}
	coders := make([]*coder, len(dynamicTypes))
	for i, dynamic := range dynamicTypes {
		var err error
		if coders[i], err = b.coder(dynamic, path); err != nil {
			return nil, err
		}
	}
	c := orNil(dynamicCoder(coders))
	return &c, nil
}

// dynamicCoder writes the position of the type, then the value.
func dynamicCoder(coders []*coder) coder {
	return coder{
		encode: func(e *encoder, v reflect.Value) {
			t := v.Elem().Type()
			i := slices.Index(dynamicTypes, t)
			if i < 0 {
				e.fail(fmt.Errorf("the default value encoding cannot preserve a %s inside an interface", t))
				return
			}
			held := zeroOf(t)
			held.Set(v.Elem())
			e.arrayHeader(2)
			e.integer(int64(i))
			coders[i].encode(e, held)
		},
		decode: func(d *decoder, v reflect.Value) {
			d.arrayHeader(2)
			i := int(read(d, msgp.ReadUint8Bytes))
			if d.require(i < len(coders)); d.err == nil {
				held := zeroOf(dynamicTypes[i])
				coders[i].decode(d, held)
				v.Set(held)
			}
		},
	}
}
