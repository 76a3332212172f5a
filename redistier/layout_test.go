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
	require.NoError(t, admin.Del(t.Context(), o.Prefix+":levee1:log").Err())
	require.NoError(t, a.caughtUp().Clear())
	b.caughtUp().put("filled", "v")
	b.ask("leased", tier.Leased)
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
		assert.LessOrEqual(t, left, 30*24*time.Hour, name)
	}
	assert.Zero(t, a.Stats().Errors)
}

func TestFillDropsWhatOtherShapesLeft(t *testing.T) {
	addr := redistest.NewAddr(t)
	a, admin := join(t, addr), dial(t, addr)
	require.NoError(t, admin.HSet(t.Context(), entryName("k"),
		"rLapsed", "01700000000000", "lLapsed", "01700000000000", "rLive", "09999999999999").Err())
	a.put("k", "v")
	assert.Len(t, admin.HKeys(t.Context(), entryName("k")).Val(), 2)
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
