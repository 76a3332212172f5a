package recipes_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee"
	"github.com/levee/levee/examples/recipes"
)

func TestTenantsNeverShareAnEntry(t *testing.T) {
	db := openDB(t)
	exec(t, db, `CREATE TABLE settings (tenant, name, value);
		INSERT INTO settings VALUES ('a:b', 'c', 'first'), ('a', 'b:c', 'second')`)
	settings, err := recipes.NewSettings(db)
	adopt(t, settings, err)

	assert.Equal(t, "first", get(t, settings, recipes.SettingKey{Tenant: "a:b", Name: "c"}))
	assert.Equal(t, "second", get(t, settings, recipes.SettingKey{Tenant: "a", Name: "b:c"}))
	_, err = settings.Get(t.Context(), recipes.SettingKey{Tenant: "a", Name: "c"})
	assert.ErrorIs(t, err, levee.ErrNotFound)
}

func TestAChangedEmailIsSeenInEverySpelling(t *testing.T) {
	db := openDB(t)
	directory, err := recipes.NewDirectory(db, openUsers(t, db))
	adopt(t, directory.IDs, err)
	user, err := directory.ByEmail(t.Context(), " ADA@example.com")
	require.NoError(t, err)
	require.Equal(t, ada, user)
	_, err = directory.ByEmail(t.Context(), "Countess@example.com")
	require.ErrorIs(t, err, levee.ErrNotFound)

	exec(t, db, `UPDATE users SET email = 'countess@example.com' WHERE id = 1`)
	require.NoError(t, directory.EmailChanged(t.Context(), 1, ada.Email, "countess@example.com"))

	_, err = directory.ByEmail(t.Context(), " ADA@example.com")
	assert.ErrorIs(t, err, levee.ErrNotFound)
	user, err = directory.ByEmail(t.Context(), "Countess@example.com")
	require.NoError(t, err)
	assert.Equal(t, recipes.User{ID: 1, Email: "countess@example.com"}, user)
}

func TestACallersChangeToAProfileStaysItsOwn(t *testing.T) {
	stored := func() recipes.Profile {
		return recipes.Profile{Roles: []string{"reader"}, Links: map[string]string{"home": "/"}}
	}
	profiles, err := recipes.NewProfiles(func(context.Context, int64) (recipes.Profile, error) { return stored(), nil })
	adopt(t, profiles, err)

	for range 3 { // a miss, then hits
		mine := get(t, profiles, 1)
		require.Equal(t, stored(), mine)
		mine.Roles[0], mine.Links["home"] = "admin", "/admin"
	}
}
