package main

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	rueidisclient "github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidisaside"
	"golang.org/x/sync/singleflight"

	"github.com/levee/levee/bench/internal/origin"
)

// peerTimeout is levee's default.
const peerTimeout = 100 * time.Millisecond

func (f *fleet) key(id int64) string { return f.prefix + strconv.FormatInt(id, 10) }

// loadText returns an encoded row, or nothing for an absent one.
func (f *fleet) loadText(ctx context.Context, id int64) (string, error) {
	row, err := f.origin.Load(ctx, id)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	data := binary.BigEndian.AppendUint64(make([]byte, 0, 16), uint64(row.ID))
	return string(binary.BigEndian.AppendUint64(data, uint64(row.ReadAt.UnixNano()))), err
}

func parseRow(text string, err error) (origin.Row, error) {
	if err != nil {
		return origin.Row{}, err
	}
	if text == "" {
		return origin.Row{}, sql.ErrNoRows
	}
	id, readAt := binary.BigEndian.Uint64([]byte(text)), binary.BigEndian.Uint64([]byte(text[8:]))
	return origin.Row{ID: int64(id), ReadAt: time.Unix(0, int64(readAt))}, nil
}

func (f *fleet) startRueidis() (*process, error) {
	dropped := f.dropped
	client, err := rueidisaside.NewClient(rueidisaside.ClientOption{
		ClientOption: rueidisclient.ClientOption{
			InitAddress: []string{f.addr}, PipelineMultiplex: -1, MaxFlushDelay: f.flushDelay,
		},
		ClientBuilder: func(option rueidisclient.ClientOption) (rueidisclient.Client, error) {
			wake := option.OnInvalidations
			option.OnInvalidations = func(messages []rueidisclient.RedisMessage) {
				if dropped != nil {
					dropped()
				}
				wake(messages)
			}
			return rueidisclient.NewClient(option)
		},
	})
	if err != nil {
		return nil, err
	}
	return &process{
		get: func(ctx context.Context, id int64) (origin.Row, error) {
			return parseRow(client.Get(ctx, ttl, f.key(id), func(ctx context.Context, _ string) (string, error) {
				return f.loadText(ctx, id)
			}))
		},
		invalidate: func(ctx context.Context, id int64) error { return client.Del(ctx, f.key(id)) },
		close:      client.Close,
	}, nil
}

func (f *fleet) startGoRedis() (*process, error) {
	client := redis.NewClient(&redis.Options{
		Addr: f.addr, ReadTimeout: peerTimeout, DialTimeout: peerTimeout, MaxRetries: -1, DialerRetries: 1,
	})
	pipe, err := client.AutoPipeline()
	if err != nil {
		return nil, err
	}
	var flights singleflight.Group
	return &process{
		get: func(ctx context.Context, id int64) (origin.Row, error) {
			key := f.key(id)
			text, readErr := pipe.Get(ctx, key).Result()
			if readErr == nil {
				return parseRow(text, nil)
			}
			loaded, err, _ := flights.Do(key, func() (any, error) {
				text, err := f.loadText(ctx, id)
				if err == nil && errors.Is(readErr, redis.Nil) {
					pipe.Set(ctx, key, text, ttl) // A failure costs only a later miss.
				}
				return text, err
			})
			text, _ = loaded.(string)
			return parseRow(text, err)
		},
		close: func() { _ = client.Close() },
	}, client.Ping(context.Background()).Err()
}
