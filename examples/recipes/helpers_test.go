package recipes_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/levee/levee"
	"github.com/levee/levee/examples/recipes"
)

const schema = `
	CREATE TABLE users (id BIGINT PRIMARY KEY, email TEXT NOT NULL);
	INSERT INTO users VALUES (1, 'ada@example.com'), (2, 'grace@example.com')`

var ada, grace = recipes.User{ID: 1, Email: "ada@example.com"}, recipes.User{ID: 2, Email: "grace@example.com"}

func openDB(t *testing.T) *sql.DB {
	t.Helper()
	dsn := filepath.Join(t.TempDir(), "db") + "?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)"
	db, err := sql.Open("sqlite", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	exec(t, db, schema)
	return db
}

func exec(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement)
	require.NoError(t, err)
}

// adopt takes a constructor's results, waits until the cache is ready, and closes it when the test ends.
func adopt[K comparable, V any](t *testing.T, cache *levee.Cache[K, V], err error) {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cache.Close()) })
	require.NoError(t, cache.Ready(t.Context()))
}

func openUsers(t *testing.T, db *sql.DB) *levee.Cache[int64, recipes.User] {
	t.Helper()
	users, err := recipes.NewUsers(db)
	adopt(t, users, err)
	return users
}

func get[K comparable, V any](t *testing.T, cache *levee.Cache[K, V], key K) V {
	t.Helper()
	value, err := cache.Get(t.Context(), key)
	require.NoError(t, err)
	return value
}
