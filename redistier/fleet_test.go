package redistier_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/redistest"
)

func TestFleetLoadsEachKeyOnceAndAnnouncesNothing(t *testing.T) {
	addr, keys := redistest.NewAddr(t), numbered(120)
	db := newOrigin(keys[:100]...)
	var readers sync.WaitGroup
	for i, c := range db.fleet(t, addr, 4) {
		readers.Go(func() {
			if i == 0 {
				rows, err := c.GetMany(t.Context(), keys)
				assert.NoError(t, err)
				assert.Len(t, rows, 100)
			}
			for n, key := range keys {
				_, err := c.Get(t.Context(), key)
				assert.Equal(t, n >= 100, errors.Is(err, levee.ErrNotFound))
			}
		})
	}
	readers.Wait()
	assert.EqualValues(t, len(keys), db.loads.Load())
	assert.EqualValues(t, 1, dial(t, addr).XLen(t.Context(), logName).Val(), "only the log's beginning")
}

func TestFleetRefreshesOnce(t *testing.T) {
	db := newOrigin("k")
	caches := db.fleet(t, redistest.NewAddr(t), 10, func(o *cacheOptions) {
		o.RefreshAhead, o.StaleWhileRevalidate = 0.5, time.Hour
		o.TTLFor = func(_, value string) time.Duration {
			if value == "v1" {
				return 400 * time.Millisecond
			}
			return time.Hour
		}
	})
	for _, c := range caches {
		mustGet(t, c, "k")
	}
	db.set("k", "v2")
	before := db.loads.Load()
	for _, c := range caches {
		require.Eventually(t, func() bool { return mustGet(t, c, "k") == "v2" }, ages, tick)
	}
	assert.LessOrEqual(t, db.loads.Load()-before, int64(1))
}

func TestWriteDropsEveryCopy(t *testing.T) {
	for name, write := range writeWays(t) {
		t.Run(name, func(t *testing.T) {
			addr, db := redistest.NewAddr(t), newOrigin("k")
			caches := db.fleet(t, addr, 3)
			for _, c := range caches {
				mustGet(t, c, "k")
			}
			db.set("k", "v2")
			require.NoError(t, write(caches[0], addr))
			for _, c := range caches {
				assert.Equal(t, "v2", mustGet(t, ready(t, c), "k"))
			}
			assert.EqualValues(t, 2, db.loads.Load())
		})
	}
}

func TestOvertakenLoadIsCachedNowhere(t *testing.T) {
	for name, write := range writeWays(t) {
		t.Run(name, func(t *testing.T) {
			addr, db := redistest.NewAddr(t), newOrigin("k")
			o := optionsFor(t, addr)
			hook := tapInto(o.Client)
			loader, writer := ready(t, db.open(t, o)), db.fleet(t, addr, 1)[0]
			finish := db.blockedGet(t, loader, "k")
			hear := hook.holdLog(t)
			db.set("k", "v2")
			require.NoError(t, write(writer, addr))
			earlier, err := finish()
			require.NoError(t, err)
			assert.Equal(t, "v1", earlier)
			assert.Equal(t, "v2", mustGet(t, db.fleet(t, addr, 1)[0], "k"))
			hear()
			assert.Equal(t, "v2", mustGet(t, ready(t, loader), "k"))
		})
	}
}

func TestAnnouncedRowIsNeverDenied(t *testing.T) {
	for _, knowledge := range []string{"negative entry", "gate", "load under way"} {
		for name, write := range writeWays(t) {
			t.Run(knowledge+"/"+name, func(t *testing.T) {
				addr, db := redistest.NewAddr(t), newOrigin("other")
				o := optionsFor(t, addr)
				hook := tapInto(o.Client)
				reader := ready(t, db.open(t, o, func(o *cacheOptions) {
					if knowledge == "gate" {
						db.withGate(o)
					}
				}))
				finish := func() (string, error) { return reader.Get(t.Context(), "k") }
				if knowledge == "load under way" {
					finish = db.blockedGet(t, reader, "k")
				} else {
					_, err := finish()
					require.ErrorIs(t, err, levee.ErrNotFound)
				}

				hear := hook.holdLog(t)
				db.set("k", "v2")
				require.NoError(t, write(db.fleet(t, addr, 1)[0], addr))
				answer := getLater(t, reader, "k")
				if knowledge == "load under way" {
					require.Eventually(t, func() bool { return reader.Stats().JoinedLoads > 0 }, ages, tick)
					_, _ = finish()
				}
				time.AfterFunc(20*time.Millisecond, hear) // time enough to give the wrong answer
				value, err := answer()
				require.NoError(t, err)
				assert.Equal(t, "v2", value)
			})
		}
	}
}

func TestReplyOvertakenOnItsWayIsNotKept(t *testing.T) {
	addr, db := redistest.NewAddr(t), newOrigin("k")
	o := optionsFor(t, addr)
	hook := tapInto(o.Client)
	a, b := db.fleet(t, addr, 1)[0], ready(t, db.open(t, o))
	mustGet(t, a, "k")
	read, deliver := make(chan struct{}), make(chan struct{})
	hook.set(func(cmds []redis.Cmder, send func() error) error {
		err := send()
		if !onLog(cmds) {
			hook.heal()
			close(read)
			<-deliver
		}
		return err
	})
	answer := getLater(t, b, "k")
	<-read
	db.set("k", "v2")
	require.NoError(t, a.Invalidate(t.Context(), "k"))
	ready(t, b)
	close(deliver)
	_, err := answer()
	require.NoError(t, err)
	assert.Equal(t, "v2", mustGet(t, b, "k"))
}

func TestFailedLoadFreesItsLease(t *testing.T) {
	addr, db := redistest.NewAddr(t), newOrigin("k")
	failing := db.fleet(t, addr, 1, func(o *cacheOptions) {
		o.Load = func(context.Context, string) (string, error) { panic("the driver") }
	})[0]
	_, err := failing.Get(t.Context(), "k")
	require.Error(t, err)
	other := db.fleet(t, addr, 1)[0]
	mustGet(t, other, "k")
	_, record := fieldOf(t, dial(t, addr), "k", "r")
	assert.NotEmpty(t, record, "the load had the lease")
}

func TestReplicaLagHoldsAcrossProcesses(t *testing.T) {
	const lag = 300 * time.Millisecond
	for name, write := range writeWays(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			addr, replica := redistest.NewAddr(t), newOrigin("k")
			withLag := func(o *cacheOptions) { o.ReplicaLag = lag }
			writer := replica.fleet(t, addr, 1, withLag)[0]
			time.Sleep(lag) // the log's own beginning counts as a write
			before := time.Now()
			require.NoError(t, write(writer, addr))
			newcomer := replica.fleet(t, addr, 1, withLag)[0] // never sees the notice
			require.Equal(t, "v1", mustGet(t, newcomer, "k"))
			if time.Since(before) >= lag {
				t.Skip("the machine was too slow to load within the lag")
			}
			replica.set("k", "v2")
			require.Eventually(t, func() bool { return mustGet(t, newcomer, "k") == "v2" }, ages, tick)
		})
	}
}

func TestWritesOfAnAttachedTierReachItsCache(t *testing.T) {
	db, shared := newOrigin("k"), newTier(t, optionsFor(t, redistest.NewAddr(t)))
	c := openCache(t, cacheOptions{Load: db.load, TTL: time.Hour, Tier: shared})
	mustGet(t, c, "k")
	db.set("k", "v2")
	require.NoError(t, shared.Invalidate(t.Context(), "k"))
	assert.Equal(t, "v2", mustGet(t, c, "k"))
	db.set("k", "v3")
	require.NoError(t, shared.Clear(t.Context()))
	assert.Equal(t, "v3", mustGet(t, c, "k"))

	require.NoError(t, c.Close())
	assert.NoError(t, shared.Invalidate(t.Context(), "k"), "it goes on as a job's tier")
}

func TestKeysAcrossClusterSlots(t *testing.T) {
	cluster, keys := redistest.NewCluster(t), append(numbered(300), "", "}", "{}", "{a}b")
	db := newOrigin(keys...)
	var caches []*cache
	for range 2 {
		o, client := optionsFor(t, cluster.Nodes[0].Addr), cluster.Client()
		t.Cleanup(func() { _ = client.Close() })
		o.Client = client
		caches = append(caches, db.open(t, o))
	}
	for round := 1; round <= 2; round++ {
		for _, c := range caches {
			rows, err := ready(t, c).GetMany(t.Context(), keys)
			require.NoError(t, err)
			require.Len(t, rows, len(keys))
		}
		assert.EqualValues(t, round*len(keys), db.loads.Load())
		require.NoError(t, caches[0].Invalidate(t.Context(), keys...))
	}
}

// Row 2 needs row 5 and row 6 needs row 1, while one process loads 1 and 2 and another 5 and 6.
func TestNestedLoadsDoNotWaitForEachOther(t *testing.T) {
	addr, needs := redistest.NewAddr(t), map[string]string{"2": "5", "6": "1"}
	var bothLoading, readers sync.WaitGroup
	bothLoading.Add(2)
	for _, keys := range [][]string{{"1", "2"}, {"5", "6"}} {
		var c *cache
		c = openCache(t, cacheOptions{
			TTL: time.Hour, Tier: newTier(t, optionsFor(t, addr)),
			LoadMany: func(ctx context.Context, keys []string) (map[string]string, error) {
				rows := map[string]string{}
				for _, key := range keys {
					if needed, nested := needs[key]; nested {
						bothLoading.Done()
						bothLoading.Wait()
						if _, err := c.Get(ctx, needed); err != nil {
							return nil, err
						}
					}
					rows[key] = "v1"
				}
				return rows, nil
			},
		})
		readers.Go(func() {
			rows, err := c.GetMany(t.Context(), keys)
			assert.NoError(t, err)
			assert.Len(t, rows, 2)
		})
	}
	readers.Wait()
}

func TestPinnedRecordFallsDueWithoutRefreshAhead(t *testing.T) {
	addr, db := redistest.NewAddr(t), newOrigin("k")
	c := db.fleet(t, addr, 1, func(o *cacheOptions) { o.RefreshAhead = levee.Off })[0]
	require.NoError(t, c.SetPinned(t.Context(), []string{"k"}))
	mustGet(t, c, "k")
	// A refresh passes over only a record that is due, so one that is never due would be fetched again until it lapsed.
	_, record := fieldOf(t, dial(t, addr), "k", "r")
	expires, due := record[:14], record[38:52]
	assert.Less(t, due, expires)
}
