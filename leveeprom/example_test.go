package leveeprom_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/levee/levee"
	"github.com/levee/levee/leveeprom"
)

func ExampleNewCollector() {
	users, err := levee.New(levee.Options[int64, string]{
		Name: "users",
		Load: func(context.Context, int64) (string, error) { return "Ada", nil },
		TTL:  time.Minute,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer users.Close()

	// With the default registry: prometheus.MustRegister(leveeprom.NewCollector(users, orders)).
	registry := prometheus.NewRegistry()
	registry.MustRegister(leveeprom.NewCollector(users))

	_, _ = users.Get(context.Background(), 42)

	families, _ := registry.Gather()
	for _, family := range families {
		if family.GetName() == "levee_loads_total" {
			series := family.GetMetric()[0]
			fmt.Println(series.GetLabel()[0].GetValue(), series.GetCounter().GetValue())
		}
	}
	// Output: users 1
}
