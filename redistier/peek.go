package redistier

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// minPeek is the smallest batch in which plain reads save more than a second round trip for its misses would cost.
const minPeek = 8

// worthPeeking says whether a batch had so few misses that the next should try plain reads first. They take a third of
// the server's time that the script does, and can grant no lease.
func worthPeeking(hits, asks int) bool { return hits*minPeek >= asks*(minPeek-1) }

// peek reads one field of each entry; the text is empty where that fails. It suits only a single server, since a
// Cluster has a clock for each node and may read from replicas.
func (s *server) peek(names []string, field string) ([]answer, error) {
	var answers []answer
	err := s.call(routine, func(ctx context.Context) error {
		// The commands share one array of arguments, and the words that they have in common.
		const width = 3
		command, field := any("hget"), any(field)
		args, cmds := make([]any, 0, width*len(names)), make([]redis.Cmder, 0, len(names)+1)
		for _, name := range names {
			args = append(args, command, name, field)
			cmds = append(cmds, redis.NewStringCmd(ctx, slices.Clip(args[len(args)-width:])...))
		}
		clock := redis.NewTimeCmd(ctx, "time")
		sent, pipe := time.Now(), s.client.Pipeline()
		_ = pipe.BatchProcess(ctx, append(cmds, clock)...) // it only queues
		_, _ = pipe.Exec(ctx)                              // a missing field is an error too; a failed call fails its last command
		if err := clock.Err(); err != nil {
			return err
		}
		at := &reading{clock.Val().UnixMicro(), sent, time.Now()}
		answers = make([]answer, len(names))
		for i, cmd := range cmds {
			answers[i] = answer{at, cmd.(*redis.StringCmd).Val()}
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
