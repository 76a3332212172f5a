package codec

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"reflect"
)

// Shape returns 16 hexadecimal digits that change when the kinds, field names, field order or tags in V do. Tags count
// because a user's codec may obey them. The names of types and the machine do not count.
func Shape[V any]() string {
	hash := sha256.New()
	describe(hash, reflect.TypeFor[V](), map[reflect.Type]int{})
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// describe writes out t. seen numbers the types that could recur, so that each is written once.
func describe(w io.Writer, t reflect.Type, seen map[reflect.Type]int) {
	write := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }
	if isTime(t) { // Its fields are not encoded, and may change with Go's version.
		write("time;")
		return
	}
	if n, ok := seen[t]; ok {
		write("#%d;", n)
		return
	}
	write("%s(", t.Kind())
	switch t.Kind() {
	case reflect.Struct:
		seen[t] = len(seen)
		for f := range t.Fields() {
			write("%s %t %q ", f.Name, f.Anonymous, f.Tag)
			describe(w, f.Type, seen)
		}
	case reflect.Array, reflect.Map, reflect.Pointer, reflect.Slice:
		seen[t] = len(seen)
		if t.Kind() == reflect.Array {
			write("%d ", t.Len())
		} else if t.Kind() == reflect.Map {
			describe(w, t.Key(), seen)
		}
		describe(w, t.Elem(), seen)
	default:
	}
	write(");")
}
