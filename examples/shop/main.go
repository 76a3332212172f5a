// Shop is a small HTTP product service whose repository is wrapped in levee. catalog.go has all of the caching.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

type config struct {
	postgresURL, redisURL string
	ttl, redisTimeout     time.Duration
	log                   *slog.Logger
}

func main() {
	cfg := config{log: slog.Default()}
	listen := flag.String("listen", "127.0.0.1:8080", "`address` to serve on")
	flag.StringVar(&cfg.postgresURL, "postgres", "", "PostgreSQL `URL` (default: a temporary SQLite database)")
	flag.StringVar(&cfg.redisURL, "redis", "", "Redis `URL` that replicas share (default: none)")
	flag.DurationVar(&cfg.redisTimeout, "redis-timeout", 100*time.Millisecond, "longest wait for a reply from Redis")
	flag.DurationVar(&cfg.ttl, "ttl", 5*time.Minute, "longest time that a product is cached")
	flag.Parse()

	if err := serve(*listen, cfg); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func serve(address string, cfg config) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	s, err := openShop(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	cfg.log.Info("serving", "url", "http://"+listener.Addr().String()+"/products/1")
	server := &http.Server{Handler: s.routes(), ReadTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		return server.Shutdown(grace)
	}
}

// shop is one replica of the service.
type shop struct {
	*catalog
	redis *redis.Client // or nil
	log   *slog.Logger
}

func openShop(ctx context.Context, cfg config) (*shop, error) {
	s := &shop{log: cfg.log}
	var redisOptions *redis.Options
	if cfg.redisURL != "" {
		if cfg.postgresURL == "" {
			return nil, errors.New("-redis needs -postgres: replicas that share a cache must share a database")
		}
		var err error
		if redisOptions, err = redis.ParseURL(cfg.redisURL); err != nil {
			return nil, fmt.Errorf("-redis: %w", err)
		}
	}
	repo, err := openRepository(ctx, cfg.postgresURL)
	if err != nil {
		return nil, err
	}
	if redisOptions != nil {
		s.redis = redis.NewClient(redisOptions)
	}
	if s.catalog, err = newCatalog(repo, s.redis, cfg); err != nil {
		return nil, errors.Join(err, s.closeRedis(), repo.close())
	}
	return s, nil
}

// close ends the cache first, since it may still have writes to replay to Redis.
func (s *shop) close() error {
	return errors.Join(s.products.Close(), s.closeRedis(), s.repo.close())
}

func (s *shop) closeRedis() error {
	if s.redis == nil {
		return nil
	}
	return s.redis.Close()
}
