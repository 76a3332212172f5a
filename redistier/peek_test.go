package redistier_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/internal/tier"
)

// A run of hits moves a link to plain reads, which must judge a record as the script does.
func TestPlainReadsTakeOnlySoundRecords(t *testing.T) {
	addr, ctx := redistest.NewAddr(t), t.Context()
	o, admin := optionsFor(t, addr), dial(t, addr)
	hook := tapInto(o.Client)
	a := attach(t, o)
	a.put("cleared", "old")
	require.NoError(t, a.Clear())
	hits := numbered(8)
	for _, key := range append(hits, "corrupt", "wrong type") {
		a.put(key, "v"+key)
	}
	field, record := fieldOf(t, admin, "corrupt", "r")
	require.NoError(t, setFields(admin, "corrupt", field, record+"?"))
	require.NoError(t, admin.Del(ctx, entryName("wrong type")).Err())
	require.NoError(t, admin.HSet(ctx, entryName("wrong type"), "x", "y").Err())
	require.NoError(t, admin.Set(ctx, entryName("no fields"), field+":999:"+record, 0).Err())
	require.NoError(t, a.Write([]string{"expired"})) // keeps the entry for longer than its record
	for key, life := range map[string]time.Duration{"due": time.Hour, "expired": 20 * time.Millisecond} {
		held := a.ask(key, tier.Leased)
		held.Record = tier.Record[string]{Expires: time.Now().Add(life), Lead: 2 * time.Hour}
		a.Fill([]*request{held})
	}
	time.Sleep(20 * time.Millisecond)

	unsound := []string{"cleared", "corrupt", "wrong type", "no fields", "due", "expired", "missing"}
	for _, misses := range [][]string{nil, unsound} {
		var batch []*request
		for _, key := range append(hits, misses...) {
			batch = append(batch, &request{Key: key, Refresh: key == "due"})
		}
		a.startAll(batch)
		for _, r := range batch[:len(hits)] {
			assert.Equal(t, "v"+r.Key, a.await(r, tier.Shared).Record.Value)
			assert.WithinRange(t, r.Record.Expires, time.Now(), time.Now().Add(time.Hour))
		}
		for _, r := range batch[len(hits):] {
			a.await(r, tier.Leased)
		}
	}
	assert.EqualValues(t, 1, hook.plainReads.Load())
}
