package redistier

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	someGeneration = "1700000000000000abcdef01"
	someOrigin     = "0123456789abcdef"
	someMicros     = 1_700_000_000_500_000
)

func someReading() reading {
	now := time.Now()
	return reading{micros: someMicros, sent: now, received: now.Add(time.Millisecond)}
}

func FuzzRecord(f *testing.F) {
	sound := record{expires: 1_700_000_060_000, due: 1, generation: someGeneration, payload: []byte("value")}
	f.Add(string(sound.encode("name")), uint(0), byte(1))
	f.Add(strings.Repeat("9", recordHeaderWidth), uint(60), byte(0x80))
	f.Add("", uint(0), byte(0))
	f.Fuzz(func(t *testing.T, text string, at uint, flip byte) {
		if r, ok := decodeRecord("name", text, new([]byte)); ok {
			require.Equal(t, text, string(r.encode("name")))
		}

		r := sound
		r.payload = []byte(text)
		data := r.encode("name")
		_, elsewhere := decodeRecord("mane", string(data), new([]byte))
		require.False(t, elsewhere)
		data[at%uint(len(data))] ^= flip
		_, ok := decodeRecord("name", string(data), new([]byte))
		require.Equal(t, flip == 0, ok)
	})
}

func FuzzEntry(f *testing.F) {
	f.Add("lA:3:a:bw:0:", "r:1:x")
	f.Add("w:99999999999999999999:", "")
	f.Fuzz(func(t *testing.T, garbage, content string) {
		require.Contains(t, garbage, fieldOf(garbage, "rA"))
		entry := fmt.Sprintf("lA:%d:%srA:%d:%s%s", len(garbage), garbage, len(content), content, garbage)
		require.Equal(t, content, fieldOf(entry, "rA"))
	})
}

func FuzzNotice(f *testing.F) {
	f.Add(someGeneration + noticeBodies(someOrigin, []string{"a", ""})[0])
	f.Add(strings.Repeat("a,", noticeSize))
	f.Add("")
	f.Fuzz(func(t *testing.T, text string) {
		n, _ := decodeNotice(text)
		require.LessOrEqual(t, len(n.keys), len(text))

		keys := strings.Split(text[:min(len(text), maxKeySize)], ",")
		var decoded []string
		for _, body := range noticeBodies(someOrigin, keys) {
			n, ok := decodeNotice(someGeneration + body)
			require.True(t, ok)
			decoded = append(decoded, n.keys...)
		}
		require.Equal(t, keys, decoded)
	})
}

// FuzzNoticeKeys reaches the key list behind a valid checksum.
func FuzzNoticeKeys(f *testing.F) {
	f.Add([]byte("\x01a\x00"))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, list []byte) {
		n, _ := decodeNotice(someGeneration + sealNotice(append([]byte(someOrigin+"00000000"), list...)))
		require.LessOrEqual(t, len(n.keys)+len(strings.Join(n.keys, "")), len(list))
	})
}

func FuzzPage(f *testing.F) {
	f.Add("next", someGeneration+noticeBodies("fedcba9876543210", []string{"a"})[0], true)
	f.Add("gap", "9999999999999999abcdef01", false)
	f.Add("next", "garbage", true)
	f.Fuzz(func(t *testing.T, status, text string, started bool) {
		r := reply{reading: someReading(), texts: []string{status, "1-0", text}}
		var current *generation
		if started {
			current = &generation{id: someGeneration}
		}
		p, ok := parsePage(r, someOrigin, current)
		if !ok {
			return
		}
		require.Len(t, p.generation.id, generationWidth)
		require.False(t, p.generation.began.After(r.received))
		if _, intact := decodeNotice(text); !intact || status != "next" {
			require.True(t, p.reset)
		}
	})
}

func FuzzVerdict(f *testing.F) {
	for _, text := range []string{
		"", "B", "F", "L1700000000000000",
		"H" + someGeneration + "01700000003000", "H" + someGeneration + "99999999999999",
		"L1700000000000000017000000600009999999999999999", "L1700000000000000garbage",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v := parseVerdict(answer{reading: new(someReading()), text: text})
		require.False(t, v.written.After(v.received))
		require.Equal(t, v.kind == verdictLeased, len(v.grant) == microsWidth)
	})
}
