package redistier

import (
	_ "embed" // for the scripts

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed lua/common.lua
	commonLua string
	//go:embed lua/entry.lua
	entryLua string
	//go:embed lua/log.lua
	logLua string

	//go:embed lua/acquire.lua
	acquireLua string
	//go:embed lua/settle.lua
	settleLua string
	//go:embed lua/erase.lua
	eraseLua string
	//go:embed lua/announce.lua
	announceLua string
	//go:embed lua/follow.lua
	followLua string
)

// A script reaches the primary whatever the client's routing, and tells the server's time.
// Each is safe to repeat and to run late, since go-redis retries and a call that timed out may still arrive.
var (
	acquireScript  = redis.NewScript(commonLua + entryLua + acquireLua)
	settleScript   = redis.NewScript(commonLua + entryLua + settleLua)
	eraseScript    = redis.NewScript(commonLua + entryLua + eraseLua)
	announceScript = redis.NewScript(commonLua + logLua + announceLua)
	followScript   = redis.NewScript(commonLua + logLua + followLua)
)
