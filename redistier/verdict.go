package redistier

import "time"

// The answers of the acquire script, by their first byte. A record begins with a digit.
const (
	verdictRecord = 0
	verdictLeased = 'L'
	verdictHeld   = 'H'
	verdictBehind = 'B' // the entry is of a later generation than the asker's
	verdictFull   = 'F' // the server has no memory for a lease
	verdictAgain  = 'A' // the call had read enough
)

// verdict is the acquire script's answer about one entry.
type verdict struct {
	reading
	entrySize int
	kind      byte
	grant     string    // leased: tells this grant from any other with the same token
	written   time.Time // leased: the key's last write at the latest, or zero
	holder    string    // held: the other's token
	lapses    time.Time // held: when the other's lease ends at the latest
}

// parseVerdict calls whatever it does not understand a record, which then fails its checksum.
func parseVerdict(a answer) verdict {
	v := verdict{reading: *a.reading, entrySize: a.entrySize, kind: verdictRecord}
	if a.text == "" {
		return v
	}
	switch kind, rest := a.text[0], a.text[1:]; {
	case kind == verdictLeased && len(rest) >= microsWidth:
		v.kind, v.grant = kind, rest[:microsWidth]
		if mark := rest[microsWidth:]; mark != "" {
			micros, ok := parseDigits(mark[min(millisWidth, len(mark)):], microsWidth)
			if !ok {
				micros = a.micros
			}
			v.written = a.latest(min(micros, a.micros))
		}
	case kind == verdictHeld && len(rest) >= tokenWidth:
		if millis, ok := parseDigits(rest[tokenWidth:], millisWidth); ok {
			v.kind, v.holder, v.lapses = kind, rest[:tokenWidth], a.latest(millis*1000)
		}
	case kind == verdictBehind || kind == verdictFull || kind == verdictAgain:
		v.kind = kind
	}
	return v
}
