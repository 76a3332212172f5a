package leveeotel_test

import (
	"context"
	"fmt"
	"log"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/levee/levee"
	"github.com/levee/levee/leveeotel"
)

func userName(context.Context, int64) (string, error) { return "Ada", nil }

func ExampleRegisterMetrics() {
	users, err := levee.New(levee.Options[int64, string]{Name: "users", Load: userName, TTL: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	defer users.Close()

	registration, err := leveeotel.RegisterMetrics(nil, users) // nil: the global MeterProvider
	if err != nil {
		log.Print(err)
		return
	}
	defer registration.Unregister() //nolint:errcheck // nothing to do about it at exit
}

func ExampleTraceLoads() {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))

	users, err := levee.New(leveeotel.TraceLoads(provider, levee.Options[int64, string]{
		Name: "users",
		Load: userName,
		TTL:  time.Minute,
	}))
	if err != nil {
		log.Fatal(err)
	}
	defer users.Close()

	ctx, request := provider.Tracer("shop").Start(context.Background(), "GET /users/{id}")
	defer request.End()
	_, _ = users.Get(ctx, 42)

	load := recorder.Ended()[0]
	fmt.Println(load.Name(), load.Parent().Equal(request.SpanContext()))
	// Output: levee.load true
}
