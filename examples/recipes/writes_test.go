package recipes_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/examples/recipes"
	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/redistier"
)

const renameAda = `UPDATE users SET email = 'new@example.com' WHERE id = 1`

var renamedAda = recipes.User{ID: 1, Email: "new@example.com"}

func TestAReaderDuringATransactionDoesNotKeepTheOldRow(t *testing.T) {
	db := openDB(t)
	users := openUsers(t, db)
	rename := func(outcome error) error {
		return recipes.WriteUsers(t.Context(), db, users, func(tx *sql.Tx) ([]int64, error) {
			_, err := tx.ExecContext(t.Context(), renameAda)
			require.NoError(t, err)
			assert.Equal(t, ada, get(t, users, 1), "another request, before the commit")
			return []int64{1}, outcome
		})
	}

	refused := errors.New("refused")
	require.ErrorIs(t, rename(refused), refused)
	require.NoError(t, rename(nil))

	assert.Equal(t, renamedAda, get(t, users, 1))
}

func TestALaggingReplicasRowIsKeptOnlyForTheLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		primary, replica := openDB(t), openDB(t)
		users, err := recipes.NewReplicaUsers(primary, replica, 2*time.Second)
		adopt(t, users, err)

		exec(t, primary, renameAda)
		require.NoError(t, users.Invalidate(t.Context(), 1))
		require.Equal(t, ada, get(t, users, 1))
		exec(t, replica, renameAda)
		time.Sleep(2 * time.Second)

		assert.Equal(t, renamedAda, get(t, users, 1))
	})
}

func TestAnImportShowsAtOnceAndLeavesTheRestCached(t *testing.T) {
	db := openDB(t)
	users := openUsers(t, db)
	require.NoError(t, users.Warm(t.Context(), []int64{1, 2}))
	rows := []recipes.User{renamedAda}
	for id := range int64(600) {
		rows = append(rows, recipes.User{ID: 1000 + id, Email: fmt.Sprintf("user%d@example.com", id)})
	}

	require.NoError(t, recipes.ImportUsers(t.Context(), db, users, rows))

	for _, row := range []recipes.User{rows[0], rows[1], rows[600]} {
		assert.Equal(t, row, get(t, users, row.ID))
	}
	untouched, _ := users.Peek(2)
	assert.Equal(t, grace, untouched)
}

func TestReleasesShareInvalidationsButNotValues(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: redistest.NewAddr(t)})
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	db := openDB(t)
	start := func(version string) *levee.Cache[int64, string] {
		load := func(ctx context.Context, id int64) (email string, err error) {
			err = db.QueryRowContext(ctx, `SELECT email FROM users WHERE id = $1`, id).Scan(&email)
			return version + email, err
		}
		cache, err := recipes.StartRelease(t.Context(), client, version, load, []int64{1})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, cache.Close()) })
		return cache
	}
	releases := map[string]*levee.Cache[int64, string]{"": start(""), "mailto:": start("mailto:")}
	for version, cache := range releases {
		assert.NotZero(t, cache.Stats().Loads, "warmed")
		assert.Equal(t, version+ada.Email, get(t, cache, 1))
	}

	job, err := redistier.New(redistier.Options[int64, recipes.User]{
		Client: client, Prefix: "users", Timeout: time.Minute,
	})
	require.NoError(t, err)
	require.NoError(t, recipes.ImportUsers(t.Context(), db, job, []recipes.User{renamedAda}))

	for version, cache := range releases {
		assert.Eventually(t, func() bool {
			email, _ := cache.Get(t.Context(), 1)
			return email == version+renamedAda.Email
		}, time.Minute, 5*time.Millisecond)
	}
}
