// Package levee is a read-through cache that keeps the database standing.
//
// A [Cache] wraps one repository call, the loader, and protects what is behind it, the origin, from three failures:
//
//   - Penetration: keys that exist nowhere miss every time. [Options].ValidKey, a [Gate] and negative entries answer
//     them from memory.
//   - Breakdown: a hot key expires and every reader loads it. There is one load per key, and it starts before the key
//     expires.
//   - Avalanche: many keys expire together, or a tier dies. Lifetimes are jittered, misses leave in batches, and a
//     [Guard] limits the loads and stops them while the origin fails.
//
// There is one rule: after a row is inserted, updated or deleted and committed, call [Cache.Invalidate].
//
// Values are shared between callers unless Options.Clone is set, so treat them as read-only. A loader's context has
// none of the caller's values, so whatever selects a row, such as a tenant, belongs in the key.
//
// A cache works inside a testing/synctest bubble, which is the way to test expiry. Create and close it in the bubble.
package levee
