package redistier_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/levee/levee"
	"github.com/levee/levee/redistier"
)

// Two caches stand for two processes, and an embedded server for Redis.
func Example() {
	server, err := miniredis.Run()
	if err != nil {
		log.Panic(err)
	}
	defer server.Close()
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer client.Close()

	newProcess := func(name string) *levee.Cache[int64, string] {
		shared, err := redistier.New(redistier.Options[int64, string]{
			Client:  client,
			Prefix:  "shop:users",
			Timeout: 10 * time.Second, // the default, 100 ms, suits a real server nearby
		})
		if err != nil {
			log.Panic(err)
		}
		users, err := levee.New(levee.Options[int64, string]{
			Load: func(context.Context, int64) (string, error) {
				fmt.Println(name, "asks the database")
				return "Ada", nil
			},
			TTL:  5 * time.Minute,
			Tier: shared,
		})
		if err != nil {
			log.Panic(err)
		}
		return users
	}
	a, b := newProcess("a"), newProcess("b")
	defer a.Close()
	defer b.Close()

	ctx := context.Background()
	fmt.Println(a.Get(ctx, 42))
	fmt.Println(b.Get(ctx, 42))
	// Output:
	// a asks the database
	// Ada <nil>
	// Ada <nil>
}
