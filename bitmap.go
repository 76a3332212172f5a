package levee

import (
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
)

// Integer is any integer type.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Bitmap returns a gate that is an exact allow-list of ids, so it ignores FalsePositiveRate. Dense ids take a bit each
// or less; sparse, negative and 64-bit ones work too, at up to 8 bytes each. For scan, see Bloom.
func Bitmap[K Integer](scan func(ctx context.Context, add func(K)) error, o GateOptions) Gate[K] {
	return &gateSpec[K]{scan: scan, options: o, sets: bitmapMaker{}, exactID: func(key K) uint64 { return uint64(key) }}
}

type bitmapMaker struct{}

// allowList keeps each dense run of ids that share their upper half in a compressed bitmap. The others are in a sorted
// list: a bitmap would spend some hundred bytes on each.
type allowList struct {
	dense  map[uint32]*roaring.Bitmap
	sparse []uint64
}

const (
	minDenseIDs = 256
	// maxDenseGap gives a bitmap's containers, which span 65,536 ids, enough to be smaller than the list.
	maxDenseGap = 4096
)

func (bitmapMaker) fixed(chunks [][]uint64, _ int) idSet {
	ids := slices.Concat(chunks...)
	slices.Sort(ids)
	ids = slices.Compact(ids)
	list := &allowList{dense: map[uint32]*roaring.Bitmap{}}
	sparse := ids[:0]
	for len(ids) > 0 {
		n := slices.IndexFunc(ids, func(id uint64) bool { return id>>32 != ids[0]>>32 })
		if n < 0 {
			n = len(ids)
		}
		if group := ids[:n]; n >= minDenseIDs && (group[n-1]-group[0])/uint64(n) <= maxDenseGap {
			list.dense[uint32(group[0]>>32)] = lowerHalves(group)
		} else {
			sparse = append(sparse, group...)
		}
		ids = ids[n:]
	}
	list.sparse = append([]uint64(nil), sparse...)
	return list
}

func lowerHalves(ids []uint64) *roaring.Bitmap {
	bitmap := roaring.New()
	for _, id := range ids {
		bitmap.Add(uint32(id))
	}
	bitmap.RunOptimize()
	return bitmap
}

func (l *allowList) has(id uint64) bool {
	if bitmap := l.dense[uint32(id>>32)]; bitmap != nil {
		return bitmap.Contains(uint32(id))
	}
	_, found := slices.BinarySearch(l.sparse, id)
	return found
}

func (bitmapMaker) growing(int) growingSet { return &exactSet{ids: map[uint64]struct{}{}} }

type exactSet struct {
	mu  sync.RWMutex
	ids map[uint64]struct{}
}

func (s *exactSet) add(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ids[id] = struct{}{}
}

func (s *exactSet) has(id uint64) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, found := s.ids[id]
	return found
}
