package recipes_test

import (
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/libtnb/sqlite"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/levee/levee"
	"github.com/levee/levee/examples/internal/pgtest"
	"github.com/levee/levee/examples/recipes"
)

// checkDriver asks twice for a user and for an absent id. The driver's not-found must survive, and be no failure.
func checkDriver(t *testing.T, users *levee.Cache[int64, recipes.User], notFound error) {
	t.Helper()
	for range 2 {
		assert.Equal(t, ada, get(t, users, 1))
		_, err := users.Get(t.Context(), 404)
		assert.ErrorIs(t, err, notFound)
		assert.ErrorIs(t, err, levee.ErrNotFound)
	}
	assert.LessOrEqual(t, users.Stats().Loads, uint64(2))
	assert.Zero(t, users.Stats().LoadErrors)
}

func TestDatabaseSQL(t *testing.T) {
	users := openUsers(t, openDB(t))
	checkDriver(t, users, sql.ErrNoRows)
	assert.True(t, users.Stats().GateActive)
}

func TestGORM(t *testing.T) {
	db, err := gorm.Open(sqlite.New(sqlite.Config{Conn: openDB(t)}), &gorm.Config{Logger: logger.Discard})
	require.NoError(t, err)
	users, err := recipes.NewGormUsers(db)
	adopt(t, users, err)
	checkDriver(t, users, gorm.ErrRecordNotFound)
}

func TestPgx(t *testing.T) {
	pool, err := pgxpool.New(t.Context(), pgtest.New(t).URL())
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	_, err = pool.Exec(t.Context(), schema)
	require.NoError(t, err)
	users, err := recipes.NewPgxUsers(pool)
	adopt(t, users, err)
	checkDriver(t, users, pgx.ErrNoRows)
}
