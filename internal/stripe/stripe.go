// Package stripe spreads goroutines over the copies of something that they would otherwise contend for.
package stripe

import "unsafe"

// Golden is 2^32 divided by the golden ratio. Its multiples spread as evenly as any sequence can.
const Golden = 0x9E3779B9

// Index returns a number that seldom changes for one goroutine, and is likely to differ between two.
func Index() uint8 {
	// The address of a local tells goroutines apart for free; a random or pooled index would double a hit's cost.
	var local byte
	return uint8(uint32(uintptr(unsafe.Pointer(&local))>>11) * Golden >> 24)
}
