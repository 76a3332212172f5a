package keyhash

import (
	"reflect"
	"unsafe"
)

// method is a way to hash a type. Each later one is slower and serves more types.
type method uint8

const (
	byWord           method = iota // at most 8 bytes, all of which take part in ==
	byText                         // one string
	bySpans                        // integers and strings
	byRuntime                      // pointers too
	byCheckedRuntime               // floats and interfaces too, which can make a key unusable
)

// maxSpans is where the runtime's compiled hash of a type overtakes a loop over its spans.
const maxSpans = 6

// span is a part of a key that takes part in ==: a run of plain bytes, or a string. Padding is in no span.
type span struct {
	offset, size uintptr
	isString     bool
}

func (s span) of(key unsafe.Pointer) string {
	field := unsafe.Add(key, s.offset)
	if s.isString {
		return *(*string)(field)
	}
	return unsafe.String((*byte)(field), s.size)
}

func chooseMethod(t reflect.Type) (method, []span) {
	l := layout{method: bySpans}
	l.add(t, 0)
	switch {
	case l.method != bySpans:
		return l.method, nil
	case len(l.spans) > maxSpans:
		return byRuntime, nil
	case len(l.spans) == 1 && t.Size() <= 8 && l.spans[0] == span{size: t.Size()}:
		return byWord, nil
	case len(l.spans) == 1 && l.spans[0].isString && t.Size() == unsafe.Sizeof(""):
		return byText, l.spans
	default:
		return bySpans, l.spans
	}
}

type layout struct {
	method method
	spans  []span
}

func (l *layout) add(t reflect.Type, offset uintptr) {
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Name != "_" {
				l.add(field.Type, offset+field.Offset)
			}
		}
	case reflect.Array:
		for i := range uintptr(t.Len()) {
			l.add(t.Elem(), offset+i*t.Elem().Size())
		}
	case reflect.Float32, reflect.Float64, reflect.Complex64, reflect.Complex128, reflect.Interface:
		l.method = byCheckedRuntime
	case reflect.Pointer, reflect.UnsafePointer, reflect.Chan:
		l.method = max(l.method, byRuntime)
	case reflect.String:
		l.spans = append(l.spans, span{offset: offset, isString: true})
	default:
		l.addPlain(offset, t.Size())
	}
}

func (l *layout) addPlain(offset, size uintptr) {
	if n := len(l.spans); n > 0 {
		if last := &l.spans[n-1]; !last.isString && last.offset+last.size == offset {
			last.size += size
			return
		}
	}
	l.spans = append(l.spans, span{offset: offset, size: size})
}
