package store

import (
	"reflect"
	"sync/atomic"
	"unsafe"
)

const wordSize = unsafe.Sizeof(uintptr(0))

// word says whether a store's values can be written atomically, and as what.
type word uint8

const (
	noWord word = iota
	integerWord
	pointerWord
)

func wordOf(t reflect.Type) word {
	switch {
	case t.Size() != wordSize || uintptr(t.Align()) != wordSize:
		return noWord
	case isPointer(t):
		return pointerWord
	default:
		return integerWord
	}
}

// isPointer reports whether a type of one word is a pointer to the garbage collector.
func isPointer(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.UnsafePointer, reflect.Map, reflect.Chan, reflect.Func:
		return true
	case reflect.Array:
		return isPointer(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Type.Size() > 0 {
				return isPointer(field.Type)
			}
		}
	}
	return false
}

// Value returns the entry's value. A caller that checks the entry's life does so first.
func (e *Entry[K, V]) Value() V {
	if unsafe.Sizeof(e.value) != wordSize || unsafe.Alignof(e.value) != wordSize {
		return e.value
	}
	if atomic.LoadUint32(&e.state)&pointerBit != 0 {
		pointer := atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(&e.value)))
		return *(*V)(unsafe.Pointer(&pointer))
	}
	integer := atomic.LoadUintptr((*uintptr)(unsafe.Pointer(&e.value)))
	return *(*V)(unsafe.Pointer(&integer))
}

// OverwriteLocked gives the entry of key a new value and life without replacing it, and reports whether it could. That
// takes a store without weights, a value of one word, and an entry that is not due: a reader that has found an entry
// due looks for another entry to learn of a newer value. At worst, one that it finds due during the call is loaded once
// too often.
//
// A reader takes the due time, then the rest of the life, then the value, and these are written in the opposite order.
// So an old value never gets a new life.
func (s *Store[K, V]) OverwriteLocked(hash uint64, key K, value V, life Life) bool {
	if s.word == noWord || s.weighted() {
		return false
	}
	e := s.Find(hash, key)
	if e == nil || !s.cfg.Clock.Before(e.Due()) {
		return false
	}
	if s.word == pointerWord {
		atomic.StorePointer((*unsafe.Pointer)(unsafe.Pointer(&e.value)), *(*unsafe.Pointer)(unsafe.Pointer(&value)))
	} else {
		atomic.StoreUintptr((*uintptr)(unsafe.Pointer(&e.value)), *(*uintptr)(unsafe.Pointer(&value)))
	}
	due, state := life.pack()
	e.set(lifeMask|claimedBit, state)
	atomic.StoreInt64((*int64)(&e.due), int64(due))
	s.expectLocked(ShardOf(hash), e.end(s.cfg.Grace))
	return true
}
