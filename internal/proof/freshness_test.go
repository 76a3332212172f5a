package proof

import (
	"fmt"

	"github.com/anishathalye/porcupine"
)

// knowledge is the model's state: what a read of one key may say.
type knowledge struct {
	// newest is the origin's version, and lastAbsent its latest without a row.
	newest, lastAbsent int
	// floor is the newest version that a write has announced. Nothing older may be served.
	floor int
	// stored is the last write, if that was a Set. Of racing Sets the last wins, whatever their versions.
	stored *call
}

// event is what one call means for one key.
type event struct {
	*call
	key int
}

var freshness = porcupine.Model{
	Init: func() any { return knowledge{} },
	Step: func(state, input, _ any) (bool, any) { return state.(knowledge).after(input.(event)) },
}

func (k knowledge) after(e event) (legal bool, next knowledge) {
	row := e.rows[e.key]
	switch e.kind {
	case commit:
		if k.newest = row.version; !row.exists {
			k.lastAbsent = row.version
		}
		return true, k
	case set:
		k.floor, k.stored = max(k.floor, row.version), e.call
		return true, k
	case invalidate, clearAll:
		k.floor, k.stored = max(k.floor, row.version), nil
		return true, k
	}
	switch answer := e.answers[e.key]; {
	case answer == nil:
		return k.lastAbsent >= k.floor, k
	case answer.Value.set != nil:
		return answer.Value.set == k.stored, k
	default:
		return k.floor <= answer.Value.version && answer.Value.version <= k.newest, k
	}
}

// linearizable checks that the calls of each key can be put in an order that the model accepts.
func (h *history) linearizable() error {
	for key := range h.plan.keys {
		var operations []porcupine.Operation
		for _, c := range h.calls {
			answer, answered := c.answers[key]
			if answered && (answer == nil || !answer.Value.fallback) || c.writes(key) || c.commits(key) {
				operations = append(operations,
					porcupine.Operation{Input: event{c, key}, Call: c.began.tick, Return: c.ended.tick})
			}
		}
		if !porcupine.CheckOperations(freshness, operations) {
			return fmt.Errorf("key %d was read as older than a write that had returned", key)
		}
	}
	return nil
}

func (c *call) commits(key int) bool {
	_, found := c.rows[key]
	return found && c.kind == commit
}
