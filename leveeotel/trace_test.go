package leveeotel_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/levee/levee"
	"github.com/levee/levee/leveeotel"
)

type options = levee.Options[string, string]

func open[K comparable, V any](t *testing.T, o levee.Options[K, V]) *levee.Cache[K, V] {
	t.Helper()
	o.TTL = time.Minute
	cache, err := levee.New(o)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, cache.Close()) })
	return cache
}

func echo[K comparable](_ context.Context, key K) (K, error) { return key, nil }

// traced is a cache with the spans that it has ended.
type traced struct {
	*levee.Cache[string, string]
	recorder *tracetest.SpanRecorder
	provider trace.TracerProvider
}

func openTraced(t *testing.T, o options) traced {
	t.Helper()
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	o.Name = "users"
	return traced{open(t, leveeotel.TraceLoads(provider, o)), recorder, provider}
}

// request gets key within a span that never ends, so that only load spans are recorded.
func (c traced) request(ctx context.Context, key string) (trace.SpanContext, error) {
	ctx, span := c.provider.Tracer("test").Start(ctx, "request")
	_, err := c.Get(ctx, key)
	return span.SpanContext(), err
}

func (c traced) spans(t *testing.T, want int) []sdktrace.ReadOnlySpan {
	t.Helper()
	synctest.Wait()
	spans := c.recorder.Ended()
	require.Len(t, spans, want)
	return spans
}

func attributes(span sdktrace.ReadOnlySpan) map[string]string {
	all := map[string]string{}
	for _, kv := range span.Attributes() {
		all[string(kv.Key)] = kv.Value.String()
	}
	return all
}

func TestALoadAndARefreshAreChildrenOfTheirRequestsAndAHitHasNoSpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inLoader trace.SpanContext
		c := openTraced(t, options{Jitter: levee.Off, Load: func(ctx context.Context, key string) (string, error) {
			inLoader = trace.SpanContextFromContext(ctx)
			return key, nil
		}})
		var requests []trace.SpanContext
		for _, pause := range []time.Duration{0, time.Second, 58 * time.Second} { // a miss, a hit, a refresh
			time.Sleep(pause)
			request, err := c.request(t.Context(), "ada")
			require.NoError(t, err)
			requests = append(requests, request)
		}

		spans := c.spans(t, 2)
		assert.Equal(t, requests[0], spans[0].Parent())
		assert.Equal(t, requests[2], spans[1].Parent())
		assert.Equal(t, spans[1].SpanContext(), inLoader, "the driver's spans go under the load")
		assert.Equal(t, "levee.load", spans[0].Name())
		assert.Equal(t, map[string]string{"levee.cache": "users", "levee.keys": "1", "levee.found": "1"},
			attributes(spans[0]))
	})
}

func TestABatchBelongsToARequestOnlyIfItAskedForEveryKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard, err := levee.NewGuard(levee.GuardOptions{MaxLoads: 1})
		require.NoError(t, err)
		release := make(chan struct{})
		loadMany := func(_ context.Context, keys []string) (map[string]string, error) {
			<-release
			return map[string]string{keys[0]: "found"}, nil
		}
		c := openTraced(t, options{Guard: guard, LoadMany: loadMany})
		ctx, request := c.provider.Tracer("test").Start(t.Context(), "request")
		go c.GetMany(ctx, []string{"a", "b", "c"}) //nolint:errcheck // the spans are the result
		synctest.Wait()
		for _, key := range []string{"d", "e"} {
			go c.request(t.Context(), key) //nolint:errcheck // the spans are the result
		}
		synctest.Wait()
		close(release)

		spans := c.spans(t, 2)
		assert.Equal(t, request.SpanContext(), spans[0].Parent())
		assert.Equal(t, map[string]string{"levee.cache": "users", "levee.keys": "3", "levee.found": "1"},
			attributes(spans[0]))
		assert.False(t, spans[1].Parent().IsValid())
		assert.Equal(t, "2", attributes(spans[1])["levee.keys"])
	})
}

func TestTheUsersLoadContextStillRunsAndNothingElseLeaks(t *testing.T) {
	type chosen struct{}
	type transaction struct{}
	synctest.Test(t, func(t *testing.T) {
		c := openTraced(t, options{
			LoadContext: func(load, caller context.Context) context.Context {
				return context.WithValue(load, chosen{}, caller.Value(chosen{}))
			},
			Load: func(ctx context.Context, key string) (string, error) {
				assert.Equal(t, "locale", ctx.Value(chosen{}))
				assert.Nil(t, ctx.Value(transaction{}))
				return key, nil
			},
		})
		ctx := context.WithValue(context.WithValue(t.Context(), chosen{}, "locale"), transaction{}, "tx")

		request, err := c.request(ctx, "ada")

		require.NoError(t, err)
		assert.Equal(t, request, c.spans(t, 1)[0].Parent())
	})
}

func TestASpanThatTheUsersLoadContextSetsWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own := trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled,
		})
		c := openTraced(t, options{Load: echo[string], LoadContext: func(load, _ context.Context) context.Context {
			return trace.ContextWithSpanContext(load, own)
		}})

		_, err := c.request(t.Context(), "ada")

		require.NoError(t, err)
		assert.Equal(t, own, c.spans(t, 1)[0].Parent())
	})
}

func TestOutcomesAreNamedWithoutKeysOrErrorText(t *testing.T) {
	const secret = "ada@example.com"
	noRecord := errors.New("record not found")
	for name, tc := range map[string]struct {
		notFound  error
		load      func(context.Context) error
		errorType string
	}{
		"ErrNotFound":      {load: func(context.Context) error { return levee.ErrNotFound }},
		"sql.ErrNoRows":    {load: func(context.Context) error { return fmt.Errorf("%s: %w", secret, sql.ErrNoRows) }},
		"Options.NotFound": {notFound: noRecord, load: func(context.Context) error { return noRecord }},
		"error": {errorType: "*net.AddrError", load: func(context.Context) error {
			return fmt.Errorf("%s: %w", secret, &net.AddrError{Err: secret})
		}},
		"timeout":  {errorType: "timeout", load: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }},
		"canceled": {errorType: "canceled", load: func(context.Context) error { return context.Canceled }},
		"panic":    {errorType: "panic", load: func(context.Context) error { panic(secret) }},
		"Goexit":   {errorType: "panic", load: func(context.Context) error { runtime.Goexit(); return nil }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				load := func(ctx context.Context, _ string) (string, error) { return secret, tc.load(ctx) }
				c := openTraced(t, options{NotFound: tc.notFound, Load: load})

				_, err := c.request(t.Context(), secret)

				require.Error(t, err)
				span := c.spans(t, 1)[0]
				assert.Equal(t, tc.errorType, attributes(span)["error.type"])
				assert.Equal(t, !errors.Is(err, levee.ErrNotFound), span.Status().Code == codes.Error)
				assert.NotContains(t, fmt.Sprint(span.Name(), attributes(span), span.Status()), secret)
				assert.Empty(t, span.Events())
			})
		})
	}
}

func TestAMissingLoaderStaysMissing(t *testing.T) {
	_, err := levee.New(leveeotel.TraceLoads(nil, options{TTL: time.Minute}))
	assert.ErrorContains(t, err, "Load")
}
