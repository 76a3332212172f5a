// Package keyhash hashes any comparable key to 64 well-mixed bits, under a random seed.
package keyhash

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"unsafe"
)

var (
	errNaN        = errors.New("key is not equal to itself: it holds a NaN")
	errUnhashable = errors.New("key is not hashable: it holds a slice, a map or a function")
)

// Odd multipliers with no pattern in their bits: the fractions of the golden ratio and of the square root of three.
const (
	golden = 0x9e3779b97f4a7c15
	root3  = 0xbb67ae8584caa73b
)

// shortBytes is the longest run that is hashed here; past it maphash's vector code is faster.
const shortBytes = 32

// Hasher hashes keys of one type. Copies hash alike.
type Hasher[K comparable] struct {
	seeds
	method method
	spans  []span // for byText and bySpans
}

type seeds struct {
	secret [2]uint64
	seed   maphash.Seed
}

// New returns a Hasher with a random seed.
func New[K comparable]() Hasher[K] {
	h := Hasher[K]{seeds: seeds{secret: [2]uint64{rand.Uint64(), rand.Uint64()}, seed: maphash.MakeSeed()}}
	h.method, h.spans = chooseMethod(reflect.TypeFor[K]())
	return h
}

// IsWord reports whether keys are integers that Word can hash. Unlike Hash, this pair and the next two are
// small enough to be inlined.
func (h *Hasher[K]) IsWord() bool {
	var key K
	return unsafe.Sizeof(key) <= 8 && h.method == byWord
}

// Word is Hash for when IsWord holds.
func (h *Hasher[K]) Word(key K) uint64 {
	var word uint64
	*(*K)(unsafe.Pointer(&word)) = key
	hi, lo := bits.Mul64(word^h.secret[0], golden)
	hi, lo = bits.Mul64(hi^lo, root3)
	return hi ^ lo
}

// IsText reports whether keys are strings that Text can hash.
func (h *Hasher[K]) IsText() bool {
	var key K
	return unsafe.Sizeof(key) == unsafe.Sizeof("") && h.method == byText
}

// Text is Hash for when IsText holds.
func (h *Hasher[K]) Text(key K) uint64 {
	return h.absorb(h.secret[0], *(*string)(unsafe.Pointer(&key)))
}

// IsSpans reports whether keys are made of strings and integers that Spans can hash.
func (h *Hasher[K]) IsSpans() bool { return h.method == bySpans }

// Spans is Hash for when IsSpans holds.
func (h *Hasher[K]) Spans(key *K) uint64 { return h.sum(unsafe.Pointer(key), h.spans) }

// Hash returns the hash of key, or an error if key could never be found again in a table.
func (h *Hasher[K]) Hash(key K) (uint64, error) {
	switch {
	case h.IsWord():
		return h.Word(key), nil
	case h.IsText():
		return h.Text(key), nil
	case h.IsSpans():
		return h.Spans(&key), nil
	case h.method == byCheckedRuntime:
		return h.checked(key)
	default:
		return maphash.Comparable(h.seed, key), nil
	}
}

func (h *Hasher[K]) checked(key K) (hash uint64, err error) {
	defer func() {
		if recover() != nil {
			hash, err = 0, errUnhashable
		}
	}()
	if same := key; same != key {
		return 0, errNaN
	}
	return maphash.Comparable(h.seed, key), nil
}

func (s *seeds) sum(key unsafe.Pointer, spans []span) uint64 {
	sum := s.secret[0]
	for _, part := range spans {
		if last := part.size - 8; last <= 8 { // ids and UUIDs are not worth a call
			sum = fold(fold(read64(key, part.offset)^s.secret[1], read64(key, part.offset+last)^sum), root3)
		} else {
			sum = s.absorb(sum, part.of(key))
		}
	}
	return sum
}

// absorb adds some bytes to a hash, in the manner of wyhash: both factors of each product hold a secret.
func (s *seeds) absorb(sum uint64, data string) uint64 {
	p, n := unsafe.Pointer(unsafe.StringData(data)), uintptr(len(data))
	var x, y uint64
	switch {
	case n-4 <= 12: // four overlapping reads cover 4 to 16 bytes, with no branch on the length to mispredict
		inner := n >> 3 << 2
		x, y = read32(p, 0)<<32|read32(p, inner), read32(p, n-4)<<32|read32(p, n-4-inner)
	case n > shortBytes:
		return fold(maphash.String(s.seed, data)^sum, root3)
	case n > 16:
		sum = fold(read64(p, 0)^s.secret[1], read64(p, 8)^sum)
		x, y = read64(p, n-16), read64(p, n-8)
	case n > 0:
		x = uint64(data[0]) | uint64(data[n/2])<<8 | uint64(data[n-1])<<16
	}
	return fold(fold(x^s.secret[1], y^sum)+uint64(n)*golden, root3)
}

func read32(p unsafe.Pointer, offset uintptr) uint64 {
	return uint64(binary.LittleEndian.Uint32((*[4]byte)(unsafe.Add(p, offset))[:]))
}

func read64(p unsafe.Pointer, offset uintptr) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(p, offset))[:])
}

func fold(x, y uint64) uint64 {
	hi, lo := bits.Mul64(x, y)
	return hi ^ lo
}
