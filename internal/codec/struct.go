package codec

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/tinylib/msgp/msgp"
)

// processPackages declare structs whose fields look like data and are the state of one process.
var processPackages = []string{"sync", "sync/atomic", "unique", "weak", "reflect", "os"}

// bigNumbers keep their digits in machine words, so only their own encoding is portable.
const bigNumbers = "math/big"

type field struct {
	name   string
	index  int
	hidden bool
	*coder
}

// of returns the field of v, settable even if it is unexported.
func (f *field) of(v reflect.Value) reflect.Value {
	v = v.Field(f.index)
	if f.hidden {
		return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
	}
	return v
}

// structure prefers a struct's fields to its marshaling methods, which often leave something out.
func (b *builder) structure(t reflect.Type, path string) (coder, error) {
	if slices.Contains(processPackages, t.PkgPath()) {
		return coder{}, b.refuse(t, path, processLocal)
	}
	if b.purpose == forKeys {
		return b.keyStructure(t, path)
	}
	if isTime(t) {
		return timeCoder, nil
	}
	own, hasOwn := ownEncoding(t)
	if hasOwn && t.PkgPath() == bigNumbers {
		return orNil(own), nil
	}
	sound := maps.Clone(b.coders)
	fields, err := b.fields(t, path)
	if err != nil && hasOwn {
		b.coders = sound // Those built since may refer to the one that failed.
		b.callsMethods = true
		return lossless(t, own), nil
	}
	return positional(fields), err
}

func (b *builder) keyStructure(t reflect.Type, path string) (coder, error) {
	if isTime(t) {
		return coder{}, b.refuse(t, path, "== on times compares the addresses of their zones; use Unix time")
	}
	if own, ok := ownEncoding(t); ok && t.PkgPath() == "net/netip" { // It interns its pointers, so == holds.
		return lossless(t, own), nil
	}
	fields, err := b.fields(t, path)
	return named(fields), err
}

func (b *builder) fields(t reflect.Type, path string) ([]field, error) {
	var fields []field
	for f := range t.Fields() {
		if f.Name == "_" {
			continue
		}
		path := path + "." + f.Name
		if b.purpose == forValues && !f.IsExported() && !f.Anonymous && mayBeIdentity(f.Type) {
			return nil, b.refuse(f.Type, path, "an unexported pointer may stand for its address")
		}
		if f.Type.Kind() == reflect.Slice && f.Type.Elem().PkgPath() == bigNumbers && !f.IsExported() {
			return nil, b.refuse(f.Type, path, "its digits depend on the machine; embed the big number")
		}
		c, err := b.coder(f.Type, path)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field{name: f.Name, index: f.Index[0], hidden: !f.IsExported(), coder: c})
	}
	return fields, nil
}

// mayBeIdentity reports whether t is a pointer to anything but a number, a string or a time. Types keep such pointers
// private to compare them with sentinels, or to share state.
func mayBeIdentity(t reflect.Type) bool {
	if t.Kind() != reflect.Pointer {
		return false
	}
	target := t.Elem()
	return target.Kind() == reflect.Struct && target.PkgPath() != bigNumbers && !isTime(target)
}

// positional writes a struct as an array.
func positional(fields []field) coder {
	return coder{
		encode: func(e *encoder, v reflect.Value) {
			e.arrayHeader(len(fields))
			for i := range fields {
				fields[i].encode(e, fields[i].of(v))
			}
		},
		decode: func(d *decoder, v reflect.Value) {
			d.arrayHeader(len(fields))
			for i := range fields {
				fields[i].decode(d, fields[i].of(v))
			}
		},
	}
}

// named writes a struct as a map in the order of its names. No Shape protects keys, and a service that reorders the
// fields of its key must not read another key's value.
func named(fields []field) coder {
	slices.SortFunc(fields, func(a, b field) int { return cmp.Compare(a.name, b.name) })
	return coder{
		encode: func(e *encoder, v reflect.Value) {
			e.out = msgp.AppendMapHeader(e.out, uint32(len(fields)))
			for _, f := range fields {
				e.out = msgp.AppendString(e.out, f.name)
				f.encode(e, f.of(v))
			}
		},
		decode: func(d *decoder, v reflect.Value) {
			d.require(read(d, msgp.ReadMapHeaderBytes) == uint32(len(fields)))
			for _, f := range fields {
				d.require(string(read(d, msgp.ReadStringZC)) == f.name)
				f.decode(d, f.of(v))
			}
		},
	}
}
