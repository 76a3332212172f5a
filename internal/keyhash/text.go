package keyhash

import "unsafe"

// TextSize returns the total length of the strings in a key, or zero for a type whose strings MoveText cannot find.
func (h *Hasher[K]) TextSize(key *K) (size int) {
	for _, part := range h.spans {
		if part.isString {
			size += len(part.of(unsafe.Pointer(key)))
		}
	}
	return size
}

// MoveText points the strings in a key to copies of their bytes in room, which holds TextSize and must never
// change again.
func (h *Hasher[K]) MoveText(key *K, room []byte) {
	for _, part := range h.spans {
		if part.isString {
			text := (*string)(unsafe.Add(unsafe.Pointer(key), part.offset))
			n := copy(room, *text)
			*text, room = unsafe.String(unsafe.SliceData(room), n), room[n:]
		}
	}
}
