package redistier

import (
	"crypto/rand"
	"encoding/hex"
	"hash/crc32"
	"strconv"
	"strings"
	"time"
)

// layoutMark follows the prefix in every name, and carries the layout's version. No prefix may contain it, so the
// names of two prefixes never meet.
const layoutMark = ":levee1:"

// Widths, in bytes, of what the scripts cut out of fields and notices.
const (
	millisWidth     = 14
	microsWidth     = 16
	saltWidth       = 8
	generationWidth = microsWidth + saltWidth
	tokenWidth      = 24
	checksumWidth   = 4
)

// Limits on encoded keys and values. Redis serves one client at a time, so larger ones would hold up the others.
const (
	maxKeySize   = 16 << 10
	maxValueSize = 1 << 20
)

// layout is the names that one prefix uses in Redis.
type layout struct {
	entryPrefix string // and the encoded key: an entry's name
	log         string
	channel     string
	shape       string // ends the names of this process's fields in an entry
}

func newLayout(prefix, shape string) layout {
	base := prefix + layoutMark
	return layout{entryPrefix: base + "k:", log: base + "log", channel: base + "bell", shape: shape}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// randomHex returns an even number of hexadecimal digits.
func randomHex(width int) string {
	raw := make([]byte, width/2)
	_, _ = rand.Read(raw) // never fails
	return hex.EncodeToString(raw)
}

// fieldOf returns the content of one field of an entry, or nothing. Each is "name:size:content", and garbage ends them.
func fieldOf(entry, wanted string) string {
	for entry != "" {
		name, rest, _ := strings.Cut(entry, ":")
		digits, rest, _ := strings.Cut(rest, ":")
		size, ok := parseDigits(digits, len(digits))
		if !ok || size > int64(len(rest)) {
			break
		}
		if name == wanted {
			return rest[:size]
		}
		entry = rest[size:]
	}
	return ""
}

// parseDigits reads a number that fills exactly width bytes.
func parseDigits(text string, width int) (int64, bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	return int64(n), err == nil && len(text) == width //nolint:gosec // 63 bits
}

// reading ties the server's clock to ours: the server's showed micros at some moment between sent and received.
// Conversions take the end of that span which is safe for their use.
type reading struct {
	micros         int64
	sent, received time.Time
}

// farthest keeps conversions clear of overflow. A record that would live longer than a century ends then.
const farthest = 100 * 365 * 24 * time.Hour

func (r reading) until(micros int64) time.Duration {
	return time.Duration(max(-farthest.Microseconds(), min(micros-r.micros, farthest.Microseconds()))) * time.Microsecond
}

// earliest is the soonest that the server's clock can show micros.
func (r reading) earliest(micros int64) time.Time {
	return r.sent.Add(r.until(micros) - time.Microsecond)
}

// latest is the latest that the server's clock can show micros.
func (r reading) latest(micros int64) time.Time { return r.received.Add(r.until(micros)) }

// millisBy returns a time that the server's clock will have reached by t.
func (r reading) millisBy(t time.Time) int64 {
	return max(0, r.micros+min(t.Sub(r.received), farthest).Microseconds()) / 1000
}
