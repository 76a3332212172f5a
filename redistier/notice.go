package redistier

import (
	"encoding/binary"
	"hash/crc32"
)

const (
	originWidth = 16
	nonceWidth  = 8
	// markWidth is enough of a notice to tell it from one that got the same id on another server.
	markWidth = generationWidth + originWidth + nonceWidth
	// noticeSize is where a notice takes no more keys. With the log's length, it bounds the log's memory.
	noticeSize = 2 << 10
)

// notice is one item of the log. It says that some keys were written, or, by its generation, that all were.
type notice struct {
	generation string
	origin     string   // the writer
	keys       []string // encoded
}

// noticeBodies packs encoded keys into one or more notices, less the generation, which the script puts in front.
func noticeBodies(origin string, keys []string) []string {
	var bodies []string
	for len(bodies) == 0 || len(keys) > 0 {
		body := []byte(origin + randomHex(nonceWidth))
		for ; len(keys) > 0 && len(body) < noticeSize; keys = keys[1:] {
			body = append(binary.AppendUvarint(body, uint64(len(keys[0]))), keys[0]...)
		}
		bodies = append(bodies, sealNotice(body))
	}
	return bodies
}

func sealNotice(body []byte) string {
	return string(binary.BigEndian.AppendUint32(body, crc32.Checksum(body, castagnoli)))
}

// decodeNotice fails if the body was changed. It still returns the generation, if there is one.
func decodeNotice(text string) (notice, bool) {
	var n notice
	if len(text) < generationWidth {
		return n, false
	}
	if _, ok := parseDigits(text[:microsWidth], microsWidth); !ok {
		return n, false
	}
	n.generation = text[:generationWidth]
	data, end := []byte(text), len(text)-checksumWidth
	if end < markWidth || binary.BigEndian.Uint32(data[end:]) != crc32.Checksum(data[generationWidth:end], castagnoli) {
		return n, false
	}
	n.origin = text[generationWidth : generationWidth+originWidth]
	for at := markWidth; at < end; {
		size, width := binary.Uvarint(data[at:end])
		if width <= 0 || size > maxKeySize || at+width+int(size) > end {
			return n, false
		}
		at += width
		n.keys = append(n.keys, text[at:at+int(size)])
		at += int(size)
	}
	return n, true
}
