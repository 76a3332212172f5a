package redistier

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// minPeek is the smallest batch in which plain reads save more than a second round trip for its misses would cost.
const minPeek = 8

// worthPeeking says whether a batch had so few misses that the next should try plain reads first. They take a fraction
// of the server's time that the script does, and can grant no lease.
func worthPeeking(hits, asks int) bool { return hits*minPeek >= asks*(minPeek-1) }

// peek reads one field of each entry; the text is empty where there is none. It suits only a single server, since a
// Cluster has a clock for each node and may read from replicas.
func (s *server) peek(names []string, field string) ([]answer, error) {
	var answers []answer
	err := s.call(routine, func(ctx context.Context) error {
		args := append(make([]any, 0, 1+len(names)), "mget")
		for _, name := range names {
			args = append(args, name)
		}
		sent, pipe := time.Now(), s.client.Pipeline()
		entries := redis.NewStringSliceCmd(ctx, args...) // unlike MGet, it does not box each reply
		_ = pipe.Process(ctx, entries)                   // it only queues
		clock := pipe.Time(ctx)
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		if len(entries.Val()) != len(names) {
			return errMalformed
		}
		at := &reading{clock.Val().UnixMicro(), sent, time.Now()}
		answers = make([]answer, len(names))
		for i, entry := range entries.Val() {
			answers[i] = answer{at, fieldOf(entry, field), len(entry)}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}

// peek settles the asks whose records are there to be read, and returns the others.
func (x *exchange[K, V]) peek(asks []*ask[K, V]) (missed []*ask[K, V]) {
	answers, err := x.server.peek(namesOf(asks), "r"+x.shape)
	if err != nil {
		x.fail(asks)
		return nil
	}
	found := make([]foundRecord[K, V], 0, len(asks))
	for i, a := range asks {
		if a.useless == "" && generationOfRecord(answers[i].text) == x.generation.id {
			found = append(found, foundRecord[K, V]{ask: a, answer: answers[i]})
		} else {
			missed = append(missed, a)
		}
	}
	x.learn(asks, answers, len(found))
	x.accept(found)
	return missed
}
