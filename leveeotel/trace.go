package leveeotel

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/levee/levee"
)

const (
	spanName = "levee.load"

	cacheKey     = attribute.Key("levee.cache")
	keysKey      = attribute.Key("levee.keys")
	foundKey     = attribute.Key("levee.found")
	errorTypeKey = attribute.Key("error.type")
)

// TraceLoads returns options whose every loader call runs in a span named "levee.load". Call it last, on finished
// options. A nil provider means the global one.
//
// If one request asked for all the keys of the call, or set off their refresh, the span is a child of that request's
// span, and may outlive it. A call that serves several requests, or none, starts a trace of its own. Only the span's
// identity passes from the request to the loader; a LoadContext in options still runs, and a span that it sets wins.
//
// The span has the attributes levee.cache (Options.Name), levee.keys and levee.found (two counts). A failed call has an
// error status and error.type: "timeout", "canceled", "panic" or the error's Go type. Not-found is no failure.
func TraceLoads[K comparable, V any](provider trace.TracerProvider, options levee.Options[K, V]) levee.Options[K, V] {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	t := loadTracer{
		tracer:   provider.Tracer(scope),
		cache:    cacheKey.String(strings.ToValidUTF8(options.Name, "\uFFFD")), // OTLP refuses other bytes
		notFound: options.NotFound,
	}
	if t.notFound == nil {
		t.notFound = sql.ErrNoRows
	}

	if load := options.Load; load != nil {
		options.Load = func(ctx context.Context, key K) (value V, err error) {
			t.run(ctx, 1, func(ctx context.Context) (int, error) {
				value, err = load(ctx, key)
				return 1, err
			})
			return value, err
		}
	}
	if loadMany := options.LoadMany; loadMany != nil {
		options.LoadMany = func(ctx context.Context, keys []K) (values map[K]V, err error) {
			t.run(ctx, len(keys), func(ctx context.Context) (int, error) {
				values, err = loadMany(ctx, keys)
				return len(values), err
			})
			return values, err
		}
	}
	own := options.LoadContext
	options.LoadContext = func(load, caller context.Context) context.Context {
		if own != nil {
			load = own(load, caller)
		}
		if load == nil || trace.SpanContextFromContext(load).IsValid() {
			return load
		}
		return trace.ContextWithSpanContext(load, trace.SpanContextFromContext(caller))
	}
	return options
}

type loadTracer struct {
	tracer   trace.Tracer
	cache    attribute.KeyValue
	notFound error
}

func (t loadTracer) run(ctx context.Context, keys int, call func(context.Context) (found int, err error)) {
	ctx, span := t.tracer.Start(ctx, spanName, trace.WithAttributes(t.cache, keysKey.Int(keys)))
	failure := "panic" // unless call returns
	// Not "defer span.End()": deferred directly, it would copy a panic's text into the span.
	defer func() {
		if failure != "" {
			span.SetAttributes(errorTypeKey.String(failure))
			span.SetStatus(codes.Error, "")
		}
		span.End()
	}()

	switch found, err := call(ctx); {
	case err == nil:
		failure = ""
		span.SetAttributes(foundKey.Int(found))
	case errors.Is(err, levee.ErrNotFound), errors.Is(err, t.notFound):
		failure = ""
		span.SetAttributes(foundKey.Int(0))
	case errors.Is(err, context.DeadlineExceeded):
		failure = "timeout"
	case errors.Is(err, context.Canceled):
		failure = "canceled"
	default:
		failure = errorType(err)
	}
}

// errorType names the innermost error, since the type of a wrapper from fmt.Errorf says nothing.
func errorType(err error) string {
	for inner := errors.Unwrap(err); inner != nil; inner = errors.Unwrap(err) {
		err = inner
	}
	return fmt.Sprintf("%T", err)
}
