package levee_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/levee/levee"
)

// userRepo stands in for a repository on a database.
type userRepo map[int64]string

func (r userRepo) UserByID(_ context.Context, id int64) (string, error) {
	fmt.Println("query for", id)
	name, ok := r[id]
	if !ok {
		return "", sql.ErrNoRows
	}
	return name, nil
}

func (r userRepo) UsersByID(_ context.Context, ids []int64) (map[int64]string, error) {
	fmt.Println("query for", ids)
	found := map[int64]string{}
	for _, id := range ids {
		if name, ok := r[id]; ok {
			found[id] = name
		}
	}
	return found, nil
}

func (r userRepo) EachUserID(_ context.Context, add func(int64)) error {
	for id := range r {
		add(id)
	}
	return nil
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx, repo := context.Background(), userRepo{1: "Ada"}
	users := must(levee.New(levee.Options[int64, string]{Load: repo.UserByID, TTL: 5 * time.Minute}))
	defer users.Close()

	fmt.Println(users.Get(ctx, 1))
	fmt.Println(users.Get(ctx, 1))

	_, err := users.Get(ctx, 2)
	fmt.Println(errors.Is(err, levee.ErrNotFound), errors.Is(err, sql.ErrNoRows))
	// Output:
	// query for 1
	// Ada <nil>
	// Ada <nil>
	// query for 2
	// true true
}

func ExampleCache_Invalidate() {
	ctx, repo := context.Background(), userRepo{1: "Ada"}
	users := must(levee.New(levee.Options[int64, string]{Load: repo.UserByID, TTL: 5 * time.Minute}))
	defer users.Close()
	fmt.Println(must(users.Get(ctx, 1)))

	repo[1] = "Ada Lovelace" // the UPDATE, committed
	check(users.Invalidate(ctx, 1))
	fmt.Println(must(users.Get(ctx, 1)))
	// Output:
	// query for 1
	// Ada
	// query for 1
	// Ada Lovelace
}

func ExampleCache_GetMany() {
	ctx, repo := context.Background(), userRepo{1: "Ada", 2: "Grace"}
	users := must(levee.New(levee.Options[int64, string]{LoadMany: repo.UsersByID, TTL: 5 * time.Minute}))
	defer users.Close()

	fmt.Println(users.GetMany(ctx, []int64{1, 2, 3}))
	// Output:
	// query for [1 2 3]
	// map[1:Ada 2:Grace] <nil>
}

func ExampleCache_Lookup() {
	ctx := context.Background()
	prices := must(levee.New(levee.Options[string, int]{
		Load:         func(context.Context, string) (int, error) { return 0, errors.New("connection refused") },
		TTL:          time.Minute,
		StaleIfError: time.Hour,
		Fallback:     func(context.Context, string, error) (int, error) { return 999, nil },
	}))
	defer prices.Close()

	result := must(prices.Lookup(ctx, "kettle"))
	fmt.Println(result.Value, result.Source, result.Stale)
	// Output: 999 fallback false
}

func ExampleCache_SetPinned() {
	ctx, repo := context.Background(), userRepo{1: "Ada", 2: "Grace"}
	users := must(levee.New(levee.Options[int64, string]{Load: repo.UserByID, TTL: 5 * time.Minute}))
	defer users.Close()
	for _, id := range []int64{1, 2, 2, 2} {
		must(users.Get(ctx, id))
	}

	// Call this on a timer to keep the most read keys resident and fresh.
	hot := users.HotKeys(1)
	fmt.Println(hot, users.SetPinned(ctx, hot))
	// Output:
	// query for 1
	// query for 2
	// [2] <nil>
}

func ExampleBloom() {
	ctx, repo := context.Background(), userRepo{1: "Ada"}
	users := must(levee.New(levee.Options[int64, string]{
		Load: repo.UserByID,
		TTL:  5 * time.Minute,
		Gate: levee.Bloom(repo.EachUserID, levee.GateOptions{}),
	}))
	defer users.Close()
	check(users.Ready(ctx))

	fmt.Println(users.Get(ctx, 2)) // no query

	repo[2] = "Grace" // the INSERT, committed
	check(users.Invalidate(ctx, 2))
	fmt.Println(users.Get(ctx, 2))
	// Output:
	//  levee: not found
	// query for 2
	// Grace <nil>
}

func ExampleNewGuard() {
	// One guard for all the caches of one database, as large as its connection pool.
	guard := must(levee.NewGuard(levee.GuardOptions{MaxLoads: 10, Timeout: 2 * time.Second}))

	repo := userRepo{1: "Ada"}
	users := must(levee.New(levee.Options[int64, string]{Load: repo.UserByID, TTL: time.Minute, Guard: guard}))
	defer users.Close()
	greetings := must(levee.New(levee.Options[int64, []byte]{
		// A loader that calls another cache passes its context on, and so lends it its slot.
		Load: func(ctx context.Context, id int64) ([]byte, error) {
			name, err := users.Get(ctx, id)
			return []byte("Hello, " + name), err
		},
		TTL:   time.Minute,
		Guard: guard,
	}))
	defer greetings.Close()

	fmt.Printf("%s\n", must(greetings.Get(context.Background(), 1)))
	// Output:
	// query for 1
	// Hello, Ada
}
