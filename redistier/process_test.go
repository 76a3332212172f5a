package redistier_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/levee/levee"
	"github.com/levee/levee/internal/redistest"
	"github.com/levee/levee/redistier"
)

const (
	// processAddr, in the environment, makes the test a member of the fleet on that server.
	processAddr  = "LEVEE_TEST_MEMBER_OF"
	processLease = "LEVEE_TEST_MEMBER_LEASE"
	processKeys  = 1000
	// processReply starts a member's answers, among whatever else a test binary prints.
	processReply = "reply "
)

// processMember is this test's program, running again as a member of a fleet. It answers each line of its input.
type processMember struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Scanner
}

func processStart(t *testing.T, addr string, lease time.Duration) *processMember {
	ctx, cancel := context.WithTimeout(context.Background(), 2*chaosPatience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestSeparateProcesses$")
	cmd.Env = append(os.Environ(), processAddr+"="+addr, processLease+"="+lease.String())
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	p := &processMember{t, cmd, input, bufio.NewScanner(output)}
	t.Cleanup(p.kill)
	require.Zero(t, p.call("loads"))
	return p
}

func (p *processMember) kill() { _, _ = p.cmd.Process.Kill(), p.cmd.Wait() }

func (p *processMember) send(command string) {
	_, err := fmt.Fprintln(p.input, command)
	require.NoError(p.t, err)
}

func (p *processMember) reply() (n int) {
	var other strings.Builder
	for p.output.Scan() {
		if _, err := fmt.Sscanf(p.output.Text(), processReply+"%d", &n); err == nil {
			return n
		}
		fmt.Fprintln(&other, p.output.Text())
	}
	require.FailNow(p.t, "a member ended without a reply", other.String())
	return 0
}

func (p *processMember) call(command string) int {
	p.send(command)
	return p.reply()
}

// processServe is a member's main function. A row's value is the id of the process that loaded it.
func processServe(t *testing.T, addr string) {
	lease, err := time.ParseDuration(os.Getenv(processLease))
	require.NoError(t, err)
	shared, err := redistier.New(redistier.Options[int, int]{
		Client: redis.NewClient(&redis.Options{Addr: addr}), Prefix: "process", Timeout: topologyTimeout, Lease: lease,
	})
	require.NoError(t, err)
	// Waiters outwait a holder for as long as its load may take, so only the lease's end can free them in time.
	guard, err := levee.NewGuard(levee.GuardOptions{Timeout: time.Hour})
	require.NoError(t, err)

	reply := func(n int) { fmt.Println(processReply + fmt.Sprint(n)) }
	var loads atomic.Int64
	var hang atomic.Bool
	cache, err := levee.New(levee.Options[int, int]{
		TTL: time.Hour, Tier: shared, Guard: guard,
		Load: func(ctx context.Context, _ int) (int, error) {
			loads.Add(1)
			if hang.Load() {
				reply(0)
				<-ctx.Done()
			}
			time.Sleep(time.Millisecond)
			return os.Getpid(), nil
		},
	})
	require.NoError(t, err)
	defer cache.Close()
	ctx := t.Context()
	require.NoError(t, cache.Ready(ctx))

	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		switch input.Text() {
		case "loads":
			reply(int(loads.Load()))
		case "get":
			loader, err := cache.Get(ctx, 0)
			require.NoError(t, err)
			reply(loader)
		case "hang":
			hang.Store(true)
			go func() { _, _ = cache.Get(ctx, 0) }()
		case "invalidate":
			require.NoError(t, cache.Invalidate(ctx, 0))
			reply(0)
		case "get all":
			var readers errgroup.Group
			readers.SetLimit(16)
			for key := range processKeys {
				readers.Go(func() error {
					_, err := cache.Get(ctx, key)
					return err
				})
			}
			require.NoError(t, readers.Wait())
			reply(int(loads.Load()))
		}
	}
}

func TestSeparateProcesses(t *testing.T) {
	if addr := os.Getenv(processAddr); addr != "" {
		processServe(t, addr)
		return
	}
	t.Parallel()
	t.Run("load each key once", processLoadOnce)
	t.Run("outlive a lease holder", processKillHolder)
}

func processLoadOnce(t *testing.T) {
	addr := redistest.NewAddr(t)
	var members []*processMember
	for range 4 {
		members = append(members, processStart(t, addr, topologyLease))
	}
	for _, p := range members {
		p.send("get all")
	}
	loads := 0
	for _, p := range members {
		loads += p.reply()
	}
	require.Equal(t, processKeys, loads)

	writer := processStart(t, addr, topologyLease)
	writer.call("invalidate")
	require.Equal(t, writer.cmd.Process.Pid, writer.call("get"))
	for _, p := range members {
		for p.call("get") != writer.cmd.Process.Pid { // A member that never learns is ended, and fails the call.
			time.Sleep(chaosPoll)
		}
	}
}

func processKillHolder(t *testing.T) {
	addr := redistest.NewAddr(t)
	holder := processStart(t, addr, time.Second)
	a, b := processStart(t, addr, topologyLease), processStart(t, addr, topologyLease)
	holder.call("hang")
	a.send("get")
	b.send("get")
	holder.kill()

	loader := a.reply()
	require.Equal(t, loader, b.reply())
	require.Contains(t, []int{a.cmd.Process.Pid, b.cmd.Process.Pid}, loader)
	require.Equal(t, 1, a.call("loads")+b.call("loads"))
}
