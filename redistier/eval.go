package redistier

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

var errMalformed = errors.New("a script's reply is malformed")

const (
	// maxBatch and batchBytes keep one call to a millisecond or so of the server's time.
	maxBatch   = 256
	batchBytes = 1 << 20
)

// invocation is one run of a script.
type invocation struct {
	keys []string
	args []any
}

// reply is what one run of a script said, and when.
type reply struct {
	reading
	texts []string
	// entrySize is the mean of the entries that the script read, if it says.
	entrySize int
}

// answer is what a script said about one entry.
type answer struct {
	*reading
	text string
	// entrySize is about that of the whole entry, which may hold large records of other shapes.
	entrySize int
}

// eval runs a script on the log.
func (s *server) eval(u urgency, script *redis.Script, log string, args ...any) (reply, error) {
	var replies []reply
	err := s.call(u, func(ctx context.Context) (err error) {
		replies, err = s.pipeline(ctx, script, []invocation{{[]string{log}, args}})
		return err
	})
	if err != nil {
		return reply{}, err
	}
	return replies[0], nil
}

// evalEach runs a script on entries, in one round trip. The script gets the shared arguments, and then those of own
// that belong to its entries; own is empty, or has one for each name.
func (s *server) evalEach(u urgency, script *redis.Script, names []string, shared, own []any) ([]answer, error) {
	var answers []answer
	err := s.call(u, func(ctx context.Context) (err error) {
		if s.oneSlot.Load() {
			answers, err = s.evalGroups(ctx, script, names, shared, own, len(names))
			if !redis.HasErrorPrefix(err, "CROSSSLOT") {
				return err
			}
			s.oneSlot.Store(false) // a cluster behind one address
		}
		answers, err = s.evalGroups(ctx, script, names, shared, own, 1)
		return err
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}

// evalGroups runs the script once for every size names.
func (s *server) evalGroups(
	ctx context.Context, script *redis.Script, names []string, shared, own []any, size int,
) ([]answer, error) {
	runs := make([]invocation, 0, len(names)/size)
	for at := 0; at < len(names); at += size {
		args := slices.Concat(shared, own[min(at, len(own)):min(at+size, len(own))])
		runs = append(runs, invocation{names[at : at+size], args})
	}
	replies, err := s.pipeline(ctx, script, runs)
	if err != nil {
		return nil, err
	}
	answers := make([]answer, 0, len(names))
	for i := range replies {
		r := &replies[i]
		if len(r.texts) != size {
			return nil, errMalformed
		}
		for _, text := range r.texts {
			answers = append(answers, answer{&r.reading, text, r.entrySize})
		}
	}
	return answers, nil
}

// pipeline sends the script's text to the servers that turn out not to have it.
func (s *server) pipeline(ctx context.Context, script *redis.Script, runs []invocation) ([]reply, error) {
	sent := time.Now()
	pipe := s.client.Pipeline()
	cmds := make([]*redis.Cmd, len(runs))
	for i, run := range runs {
		cmds[i] = script.EvalSha(ctx, pipe, run.keys, run.args...)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		if !redis.HasErrorPrefix(err, "NOSCRIPT") {
			return nil, err
		}
		for i, run := range runs {
			if redis.HasErrorPrefix(cmds[i].Err(), "NOSCRIPT") {
				cmds[i] = script.Eval(ctx, pipe, run.keys, run.args...)
			}
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return nil, err
		}
	}
	received := time.Now()
	replies := make([]reply, len(runs))
	for i, cmd := range cmds {
		texts, err := cmd.StringSlice()
		if err != nil {
			return nil, err
		}
		if len(texts) == 0 {
			return nil, errMalformed
		}
		cut := min(len(texts[0]), microsWidth)
		micros, ok := parseDigits(texts[0][:cut], microsWidth)
		if !ok {
			return nil, errMalformed
		}
		replies[i] = reply{reading: reading{micros, sent, received}, texts: texts[1:]}
		if size := texts[0][cut:]; size != "" {
			replies[i].entrySize, _ = strconv.Atoi(size) // it only sizes batches
		}
	}
	return replies, nil
}

// fitBytes returns how many of items, which are not none, make one call.
func fitBytes[T any](items []T, size func(T) int) int {
	n := 0
	for total := 0; n < min(len(items), maxBatch) && total < batchBytes; n++ {
		total += size(items[n])
	}
	return n
}
