package redistier_test

import (
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/internal/tier"
)

func TestLateReleaseSparesTheNextLease(t *testing.T) {
	addr := redistest.NewAddr(t)
	o := optionsFor(t, addr)
	hook := tapInto(o.Client)
	a, b := attach(t, o), join(t, addr)
	overtaken := a.ask("k", tier.Leased)
	require.NoError(t, b.Write([]string{"k"}))
	current := b.ask("k", tier.Leased)

	released := make(chan struct{})
	signal := sync.OnceFunc(func() { close(released) })
	hook.set(func(cmds []redis.Cmder, send func() error) error {
		err := send()
		if err == nil && !onLog(cmds) {
			signal()
		}
		return err
	})
	a.Release(overtaken)
	<-released
	require.True(t, b.fill(current, "new"))
}
