package codec

import (
	"fmt"
	"reflect"
)

// purpose says which equality an encoding must keep.
type purpose string

const (
	forValues purpose = "value" // reflect.DeepEqual
	forKeys   purpose = "key"   // ==
)

// builder makes the coders of a type and of all its parts.
type builder struct {
	purpose purpose
	// coders also holds those under construction, which recursive types refer to.
	coders map[reflect.Type]*coder
	// callsMethods says that a coder may call a type's own marshaling methods.
	callsMethods bool
}

// root is the coder of a whole key or value.
type root struct {
	coder        *coder
	callsMethods bool
}

// CallsMethods reports whether the encoding may run code of the user's: the marshaling methods of a part of the type.
func (r root) CallsMethods() bool { return r.callsMethods }

func build(t reflect.Type, p purpose) (root, error) {
	b := builder{purpose: p, coders: map[reflect.Type]*coder{}}
	c, err := b.coder(t, t.String())
	return root{c, b.callsMethods}, err
}

// coder returns the coder of t, which errors call path.
func (b *builder) coder(t reflect.Type, path string) (*coder, error) {
	if c, ok := b.coders[t]; ok {
		return c, nil
	}
	c := new(coder)
	b.coders[t] = c
	var err error
	*c, err = b.construct(t, path)
	return c, err
}

func (b *builder) construct(t reflect.Type, path string) (coder, error) {
	switch t.Kind() {
	case reflect.Bool:
		return boolCoder, nil
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return intCoder, nil
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return uintCoder, nil
	case reflect.Float32, reflect.Float64:
		if b.purpose == forKeys {
			return floatKeyCoder, nil
		}
		return floatCoder, nil
	case reflect.Complex64, reflect.Complex128:
		if b.purpose == forKeys {
			return coder{}, b.refuse(t, path, "complex numbers are not supported")
		}
		return complexCoder, nil
	case reflect.String:
		return stringCoder, nil
	case reflect.Array:
		return b.array(t, path)
	case reflect.Slice:
		return b.slice(t, path)
	case reflect.Map:
		return b.mapping(t, path)
	case reflect.Pointer:
		return b.pointer(t, path)
	case reflect.Struct:
		return b.structure(t, path)
	case reflect.Interface:
		return coder{}, b.refuse(t, path, "an interface may hold any type")
	default:
		return coder{}, b.refuse(t, path, processLocal)
	}
}

const (
	processLocal = "it means nothing in another process"
	byAddress    = "it is compared by address"
)

func (b *builder) refuse(t reflect.Type, path, reason string) error {
	return fmt.Errorf("the default %s encoding cannot preserve %s (%s): %s", b.purpose, path, t, reason)
}
