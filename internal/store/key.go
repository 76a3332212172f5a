package store

import "unsafe"

// withText is an entry and the bytes of its key's strings. A hit finds them there without waiting for memory once more,
// and a key that was cut from a large buffer does not keep the buffer alive.
type withText[Text [16]byte | [24]byte | [40]byte, K comparable, V any] struct {
	text Text
	Entry[K, V]
}

// allocate returns an entry that has only its key.
func (s *Store[K, V]) allocate(key K) (e *Entry[K, V]) {
	var room []byte
	switch size := s.hasher.TextSize(&key); {
	case size == 0 || size > 40:
		return &Entry[K, V]{key: key}
	case size <= 16:
		with := new(withText[[16]byte, K, V])
		e, room = &with.Entry, with.text[:]
	case size <= 24:
		with := new(withText[[24]byte, K, V])
		e, room = &with.Entry, with.text[:]
	default:
		with := new(withText[[40]byte, K, V])
		e, room = &with.Entry, with.text[:]
	}
	e.key = key
	s.hasher.MoveText(&e.key, room)
	return e
}

func keyOf[K comparable, V any](h *header) K { return (*Entry[K, V])(unsafe.Pointer(h)).key }

// Has reports whether the entry is that of key.
func (e *Entry[K, V]) Has(key K) bool { return e.key == key }

// HasText is Has for a K that is a string, but is false unless the key has 8 to 24 bytes. It makes no call, and has no
// branch on the length to mispredict.
func (e *Entry[K, V]) HasText(key K) bool {
	a, b := *(*text)(unsafe.Pointer(&e.key)), *(*text)(unsafe.Pointer(&key))
	last := b.size - 8
	return a.size == b.size && last <= 16 && *(*[8]byte)(a.data) == *(*[8]byte)(b.data) &&
		*(*[8]byte)(unsafe.Add(a.data, last/2)) == *(*[8]byte)(unsafe.Add(b.data, last/2)) &&
		*(*[8]byte)(unsafe.Add(a.data, last)) == *(*[8]byte)(unsafe.Add(b.data, last))
}

// text is the layout of a string.
type text struct {
	data unsafe.Pointer
	size uint
}
