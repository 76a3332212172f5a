package redistier

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

// Flags of a record.
const (
	flagAbsent = 1 << iota
	flagStrict
)

// recordHeaderWidth covers the expiry, the generation, the time of refresh, the flags and the checksum.
const recordHeaderWidth = millisWidth + generationWidth + millisWidth + 1 + checksumWidth

// record is the result of a load as Redis holds it. Its times are milliseconds on the server's clock.
type record struct {
	expires, due int64
	generation   string
	flags        byte
	payload      []byte
}

// encode returns the bytes of the record for the entry called name.
func (r record) encode(name string) []byte {
	data := make([]byte, 0, recordHeaderWidth+len(r.payload))
	data = fmt.Appendf(data, "%0*d%s%0*d", millisWidth, r.expires, r.generation, millisWidth, r.due)
	data = append(data, r.flags)
	data = binary.BigEndian.AppendUint32(data, recordChecksum([]byte(name), data, r.payload))
	return append(data, r.payload...)
}

// decodeRecord is the inverse of encode. It fails if any byte was changed, or the record is another entry's.
// The payload lies in scratch.
func decodeRecord(name, text string, scratch *[]byte) (record, bool) {
	const generationAt, dueAt, flagsAt = millisWidth, millisWidth + generationWidth, 2*millisWidth + generationWidth
	if len(text) < recordHeaderWidth {
		return record{}, false
	}
	both := append(append((*scratch)[:0], name...), text...)
	*scratch = both
	data := both[len(name):]
	r := record{generation: generationOfRecord(text), flags: data[flagsAt], payload: data[recordHeaderWidth:]}
	var expiresOK, dueOK bool
	r.expires, expiresOK = parseDigits(text[:generationAt], millisWidth)
	r.due, dueOK = parseDigits(text[dueAt:flagsAt], millisWidth)
	intact := binary.BigEndian.Uint32(data[flagsAt+1:]) == recordChecksum(both[:len(name)], data[:flagsAt+1], r.payload)
	return r, intact && expiresOK && dueOK && r.due <= r.expires && r.flags&^(flagAbsent|flagStrict) == 0
}

// generationOfRecord checks nothing else.
func generationOfRecord(text string) string {
	return text[min(len(text), millisWidth):min(len(text), millisWidth+generationWidth)]
}

func recordChecksum(name, header, payload []byte) uint32 {
	return crc32.Update(crc32.Update(crc32.Checksum(name, castagnoli), castagnoli, header), castagnoli, payload)
}
