package redistier_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/internal/tier"
)

// exercise runs every script, and every command in them.
func exercise(t *testing.T, o tierOptions, admin *redis.Client) {
	t.Helper()
	a, b := attach(t, o).caughtUp(), attach(t, o).caughtUp()
	held := a.ask("k", tier.Leased)
	require.True(t, a.fill(held, "v"))
	require.False(t, a.fill(held, "too late"))
	b.ask("k", tier.Shared)
	require.NoError(t, b.Write([]string{"k", "written"}))
	a.Release(a.ask("k", tier.Leased))
	require.NoError(t, admin.Set(t.Context(), o.Prefix+":levee1:log", "garbage", 0).Err())
	require.NoError(t, a.caughtUp().Clear())
	b.caughtUp().put("filled", "v")
	b.ask("leased", tier.Leased)
	for range 2 { // the second run of hits is read plainly
		hits := make([]*request, 8)
		for i := range hits {
			hits[i] = &request{Key: "filled"}
		}
		a.startAll(hits)
		for _, hit := range hits {
			a.await(hit, tier.Shared)
		}
	}
	assert.Zero(t, a.Stats().Errors+b.Stats().Errors)
}

func TestDocumentedRightsAreEnoughAndNeeded(t *testing.T) {
	page, err := os.ReadFile("../docs/fleet.md")
	require.NoError(t, err)
	line := regexp.MustCompile(`ACL SETUSER .*`).Find(page)
	var grant []any
	for word := range strings.FieldsSeq(string(line)) {
		grant = append(grant, word)
	}
	node := redistest.NewNode(t)
	require.NoError(t, node.Do(grant...).Err())
	client := redis.NewClient(&redis.Options{Addr: node.Addr, Username: "levee", Password: "password"})
	t.Cleanup(func() { _ = client.Close() })
	admin, o := dial(t, node.Addr), optionsFor(t, node.Addr)
	o.Client, o.Prefix = client, "shop:users"
	o.Lease = 300 * time.Millisecond // so that one is renewed soon
	require.NoError(t, admin.ConfigResetStat(t.Context()).Err())

	exercise(t, o, admin)

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		used := admin.Info(t.Context(), "commandstats").Val()
		for _, right := range regexp.MustCompile(`\+(\w+)`).FindAllStringSubmatch(string(line), -1) {
			assert.Contains(c, used, "cmdstat_"+right[1]+":")
		}
	}, ages, tick)
	for _, denied := range admin.ACLLog(t.Context(), 100).Val() {
		assert.Regexp(t, `^client\b`, denied.Object, "only the client's optional greetings may be refused")
	}
}

func TestEveryKeyExpires(t *testing.T) {
	addr := redistest.NewAddr(t)
	o, admin := optionsFor(t, addr), dial(t, addr)
	exercise(t, o, admin)
	a := join(t, addr)
	for _, life := range []time.Duration{-time.Hour, 0, time.Microsecond, time.Millisecond, time.Second, 1<<63 - 1} {
		held := a.ask(life.String(), tier.Leased)
		held.Record.Expires = time.Now().Add(life)
		a.Fill([]*request{held})
	}
	names := admin.Keys(t.Context(), "*").Val()
	require.GreaterOrEqual(t, len(names), 5)
	for _, name := range names {
		left := admin.PTTL(t.Context(), name).Val()
		assert.NotEqual(t, time.Duration(-1), left, name)
		assert.LessOrEqual(t, left, 14*24*time.Hour, name)
	}
	assert.Zero(t, a.Stats().Errors)
}

func TestFillDropsWhatOtherShapesLeft(t *testing.T) {
	addr := redistest.NewAddr(t)
	a, admin := join(t, addr), dial(t, addr)
	require.NoError(t, setFields(admin, "k",
		"lLapsed", "01700000000000", "rLapsed", "01700000000000", "rLive", "09999999999999"))
	a.put("k", "v")
	assert.Len(t, fieldsOf(t, admin, "k"), 2)
	assert.Greater(t, admin.PTTL(t.Context(), entryName("k")).Val(), 24*time.Hour, "the live one keeps its time")
}

func TestLogIsBounded(t *testing.T) {
	node := redistest.NewNode(t)
	a, admin := join(t, node.Addr), dial(t, node.Addr)
	require.NoError(t, admin.Eval(t.Context(), `
		local last = redis.call('XRANGE', KEYS[1], '-', '+')[1][2][2]
		for i = 1, 12000 do redis.call('XADD', KEYS[1], '*', 'n', last) end
		return 1`, []string{logName}).Err())
	require.NoError(t, a.Write([]string{"k"}))
	assert.InDelta(t, 10_100, admin.XLen(t.Context(), logName).Val(), 100)
}

// These bytes were stored by the first release. If they become unreadable, the layout needs a new version.
func TestLayoutVersion1(t *testing.T) {
	type user struct {
		ID   int64
		Name string
	}
	const (
		generation = "17988734325709421dd03406"
		field      = "r32588c164db77491"
		beginning  = generation + "f0d376016535515262d1286c\xb4\xd7\xa2n"
		writeOf9   = generation + "f0d37601653551523e73c906\x019\xd27{\xe2"
	)
	addr, ctx := redistest.NewAddr(t), t.Context()
	admin := dial(t, addr)
	for _, command := range [][]any{
		{"XADD", "p:levee1:log", "1-0", "n", beginning},
		{"SET", "p:levee1:k:42", field + ":63:04952473432576" + generation + "04952473432576\x00F\xfc\xaaO\x92*\xa3Ada"},
		{"SET", "p:levee1:k:7", field + ":57:04952473432577" + generation + "04952473432577\x01F\x89L\xba"},
	} {
		require.NoError(t, admin.Do(ctx, command...).Err())
	}
	c, loads := cacheOf(t, addr, "", func(id int64) user { return user{ID: id} })
	assert.Equal(t, user{42, "Ada"}, mustGet(t, c, 42))
	_, err := c.Get(ctx, 7)
	require.ErrorIs(t, err, levee.ErrNotFound)
	assert.Zero(t, loads.Load())

	mustGet(t, c, 9)
	require.NoError(t, admin.Do(ctx, "XADD", "p:levee1:log", "2-0", "n", writeOf9).Err())
	awaitDrop(t, c, 9)
	_, kept := c.Peek(42)
	assert.True(t, kept, "the notice was understood")
}

// Processes of other releases read these fields while they are in use.
func TestLayoutVersion1OfLeasesAndWrites(t *testing.T) {
	addr := redistest.NewAddr(t)
	a, admin := join(t, addr), dial(t, addr)
	require.NoError(t, a.Write([]string{"k"}))
	a.ask("k", tier.Leased)
	assert.Regexp(t, `^l[0-9a-f]{16}:79:\d{14}\d{16}[0-9a-f]{8}[0-9a-f]{24}\d{16}-w:30:\d{14}\d{16}$`,
		admin.Get(t.Context(), entryName("k")).Val())
}
