package store

// HashIn returns a hash whose shard is the given one, for locking every shard in turn.
func HashIn(shard int) uint64 { return uint64(shard) << (64 - shardBits) }
