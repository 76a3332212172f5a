package redistier_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/internal/tier"
	"github.com/levee/levee/redistier"
)

// moody is rawText that fails on the text "bad", in one direction or both.
type moody struct{ marshal, unmarshal func() error }

func (m moody) Marshal(s string) ([]byte, error) {
	if s == "bad" && m.marshal != nil {
		return nil, m.marshal()
	}
	return []byte(s), nil
}

func (m moody) Unmarshal(b []byte) (string, error) {
	if string(b) == "bad" && m.unmarshal != nil {
		return "half", m.unmarshal()
	}
	return string(b), nil
}

func TestFailingCodecWedgesNothing(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error":  func() error { return errors.New("no") },
		"panic":  func() error { panic("no") },
		"Goexit": func() error { runtime.Goexit(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			addr := redistest.NewAddr(t)
			with := func(prefix string, key, value moody) *peer {
				o := optionsFor(t, addr)
				o.Prefix, o.Key, o.Codec = prefix, key, value
				return attach(t, o).caughtUp()
			}

			a := with("value out", moody{}, moody{marshal: fail})
			assert.True(t, a.fill(a.ask("k", tier.Leased), "bad"))
			a.put("k", "good")
			assert.EqualValues(t, 1, a.Stats().Errors)

			a = with("value in", moody{}, moody{unmarshal: fail})
			a.put("k", "bad")
			a.put("k", "good")
			assert.Equal(t, "good", a.ask("k", tier.Shared).Record.Value)

			a, b := with("key out", moody{marshal: fail}, moody{}), with("key out", moody{}, moody{})
			batch := []*request{{Key: "bad"}, {Key: "good"}}
			a.startAll(batch)
			a.await(batch[0], tier.Bypass)
			a.await(batch[1], tier.Leased)
			require.NoError(t, a.Write([]string{"bad"}))
			assert.EqualValues(t, 1, b.caughtUp().resets.Load())

			a, b = with("key in", moody{}, moody{}), with("key in", moody{unmarshal: fail}, moody{})
			require.NoError(t, a.Write([]string{"bad"}))
			assert.EqualValues(t, 1, b.caughtUp().resets.Load())
		})
	}
}

func TestCodecThatReadsNothingDoesNotLoop(t *testing.T) {
	addr := redistest.NewAddr(t)
	o := optionsFor(t, addr)
	o.Codec = moody{}
	a := attach(t, o)
	a.put("k", "bad")
	var reads atomic.Int64
	o.Codec = moody{unmarshal: func() error {
		reads.Add(1)
		assert.NoError(t, a.Write([]string{"k"}))
		a.put("k", "bad")
		return errors.New("no")
	}}
	attach(t, o).ask("k", tier.Bypass)
	assert.EqualValues(t, 2, reads.Load())
}

func TestGarbageIsAMiss(t *testing.T) {
	ctx := context.Background()
	edit := func(change func(record string) string) func(*redis.Client, string, string) error {
		return func(c *redis.Client, field, record string) error {
			return setFields(c, "k", field, change(record))
		}
	}
	for name, spoil := range map[string]func(c *redis.Client, field, record string) error{
		"empty":         edit(func(string) string { return "" }),
		"text":          edit(func(string) string { return "garbage" }),
		"nines":         edit(func(string) string { return strings.Repeat("9", 100) }),
		"cut short":     edit(func(r string) string { return r[:len(r)-1] }),
		"cut in header": edit(func(r string) string { return r[:40] }),
		"changed value": edit(func(r string) string { return r[:len(r)-1] + "?" }),
		"longer life":   edit(func(r string) string { return "9" + r[1:] }),
		"another key's": func(c *redis.Client, _, _ string) error {
			return c.Rename(ctx, entryName("other"), entryName("k")).Err()
		},
		"no fields": func(c *redis.Client, _, _ string) error { return c.Set(ctx, entryName("k"), "x", 0).Err() },
		"wrong size": func(c *redis.Client, field, record string) error {
			return c.Set(ctx, entryName("k"), field+":"+strings.Repeat("9", 400)+":"+record, 0).Err()
		},
		"wrong type": func(c *redis.Client, _, _ string) error {
			return errors.Join(c.Del(ctx, entryName("k")).Err(), c.HSet(ctx, entryName("k"), "x", "y").Err())
		},
		"every field": func(c *redis.Client, field, _ string) error {
			nines := strings.Repeat("9", 79)
			return setFields(c, "k", "l"+field[1:], nines, field, nines, "w", nines)
		},
	} {
		t.Run(name, func(t *testing.T) {
			addr := redistest.NewAddr(t)
			o, admin := optionsFor(t, addr), dial(t, addr)
			o.Codec = rawText{} // accepts any bytes
			a := attach(t, o)
			a.put("k", "value")
			a.put("other", "other value")
			field, record := fieldOf(t, admin, "k", "r")
			require.NoError(t, spoil(admin, field, record))
			a.put("k", "reloaded")
			assert.Equal(t, "reloaded", a.ask("k", tier.Shared).Record.Value)
		})
	}
}

// rawBytes keeps the bytes that it is given, as a Codec may.
type rawBytes struct{}

func (rawBytes) Marshal(b []byte) ([]byte, error)   { return b, nil }
func (rawBytes) Unmarshal(b []byte) ([]byte, error) { return b, nil }

func TestCodecMayKeepItsBytes(t *testing.T) {
	addr, keys := redistest.NewAddr(t), numbered(50)
	for range 2 { // the second process reads what the first loaded
		c := ready(t, openCache(t, levee.Options[string, []byte]{
			TTL:  time.Hour,
			Load: func(_ context.Context, key string) ([]byte, error) { return []byte(key), nil },
			Tier: newTier(t, redistier.Options[string, []byte]{
				Client: dial(t, addr), Prefix: "p", Codec: rawBytes{}, Timeout: ages,
			}),
		}))
		values, err := c.GetMany(t.Context(), keys)
		require.NoError(t, err)
		for _, key := range keys {
			assert.Equal(t, key, string(values[key]))
		}
	}
}

// ticket is kept by the default codec through its own methods, which point into their receiver, or end the goroutine.
type ticket struct {
	room [8]byte
	text *[8]byte
	Used chan bool // rules out the walk over its fields
}

func (k ticket) MarshalBinary() ([]byte, error) {
	if k.room == [8]byte{'x'} {
		runtime.Goexit()
	}
	return k.room[:], nil
}

func (k *ticket) UnmarshalBinary(data []byte) error {
	k.room, k.text = [8]byte(data), &k.room
	return nil
}

func TestDefaultCodecTreatsMarshalingMethodsAsUserCode(t *testing.T) {
	addr := redistest.NewAddr(t)
	load := func(id byte) ticket { return ticket{room: [8]byte{id}, text: &[8]byte{id}} }
	a, _ := cacheOf(t, addr, "", load)
	b, loads := cacheOf(t, addr, "", load)
	for _, id := range []byte("abx") {
		assert.Equal(t, load(id), mustGet(t, a, id))
		assert.Equal(t, load(id), mustGet(t, b, id))
	}
	assert.EqualValues(t, 1, loads.Load(), "only the value that cannot be encoded is loaded again")
	assert.Positive(t, a.Stats().TierErrors)
}
