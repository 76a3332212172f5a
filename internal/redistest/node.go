// Package redistest runs Redis servers and a fault proxy on loopback, for tests, benchmarks and examples.
//
// The Start functions return errors and leave Close to the caller. The New functions take a test, which they skip if
// the server program is missing, and close the server when it ends. LEVEE_REDIS_SERVER names a program to run in place
// of redis-server, and LEVEE_REQUIRE_SERVERS=1 turns the skips into failures.
//
// The methods that stop and start a server are not safe for concurrent use.
package redistest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// ErrUnavailable says that this machine lacks the server program.
var ErrUnavailable = errors.New("redistest: no server program")

const (
	loopback = "127.0.0.1"
	// patience bounds every wait for a server. It is long because the machine may be busy.
	patience = time.Minute

	// A port from this range and its Cluster bus port, 10,000 higher, are below the ephemeral ports, so no outgoing
	// connection takes them while a node is down.
	firstPort, portCount = 10_000, 10_000
	portAttempts         = 5
)

// Node is one server process.
type Node struct {
	// Addr is the server's host and port. It stays the same over restarts.
	Addr string

	command   []string
	readyLine string
	dir       string
	process   *os.Process
	exited    chan struct{}
}

// StartNode starts a server with extra lines of configuration, such as "maxmemory 2mb". The server logs its writes,
// so that Restart loses none; "appendonly no" turns that off.
func StartNode(config ...string) (*Node, error) {
	defaults := []string{`save ""`, "appendonly yes", "appendfsync no", "repl-diskless-sync-delay 0"}
	return startNode("Ready to accept connections", append(defaults, config...))
}

func startNode(readyLine string, config []string, flags ...string) (*Node, error) {
	program, err := exec.LookPath(cmp.Or(os.Getenv("LEVEE_REDIS_SERVER"), "redis-server"))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	dir, err := os.MkdirTemp("", "redistest")
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "server.conf")
	n := &Node{command: append([]string{program, file}, flags...), readyLine: readyLine, dir: dir}
	for range portAttempts {
		port := strconv.Itoa(firstPort + rand.IntN(portCount))
		n.Addr = net.JoinHostPort(loopback, port)
		lines := append([]string{"bind " + loopback, "port " + port}, config...)
		if err = os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			break
		}
		if err = n.Restart(); err == nil {
			return n, nil
		}
	}
	n.Close()
	return nil, err
}

// Client returns a new client with default options, which the caller closes.
func (n *Node) Client() *redis.Client {
	return redis.NewClient(&redis.Options{Addr: n.Addr})
}

// Do runs one command on a connection of its own and returns the reply.
func (n *Node) Do(args ...any) *redis.Cmd {
	client := redis.NewClient(&redis.Options{Addr: n.Addr, Protocol: 2, ReadTimeout: patience})
	defer client.Close()
	return client.Do(context.Background(), args...)
}

// Freeze suspends the process: connections stay open, and nothing is answered.
func (n *Node) Freeze() error { return suspend(n.process) }

// Thaw resumes a frozen process, which then runs the commands that were sent meanwhile.
func (n *Node) Thaw() error { return resume(n.process) }

// Kill ends the process without warning, if it is running, and waits until it is gone.
func (n *Node) Kill() {
	if n.process != nil {
		_ = n.process.Kill() // It fails only if the process has ended.
		<-n.exited
	}
}

// Restart kills the server and starts it again with its data. It returns when the server answers.
func (n *Node) Restart() error {
	n.Kill()
	log := &startupLog{readyLine: []byte(n.readyLine), ready: make(chan struct{})}
	cmd := exec.Command(n.command[0], n.command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = n.dir, log, log, endWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	n.process, n.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // The log says more than the exit status.
		close(exited)
	}()
	select {
	case <-log.ready:
		return nil
	case <-exited:
	case <-time.After(patience):
		n.Kill()
	}
	return fmt.Errorf("redistest: %s did not start:\n%s", n.command[0], log.text)
}

// RestartEmpty is Restart without the data.
func (n *Node) RestartEmpty() error {
	n.Kill()
	for _, name := range []string{"appendonlydir", "appendonly.aof", "dump.rdb"} {
		if err := os.RemoveAll(filepath.Join(n.dir, name)); err != nil {
			return err
		}
	}
	return n.Restart()
}

// Close kills the server and removes its files.
func (n *Node) Close() {
	n.Kill()
	_ = os.RemoveAll(n.dir) // At worst a temporary directory stays.
}

func (n *Node) port() string { return strings.TrimPrefix(n.Addr, loopback+":") }

// await runs a command until its reply, as text, holds want.
func (n *Node) await(want string, args ...any) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		reply, err := n.Do(args...).Result()
		if err == nil && strings.Contains(fmt.Sprint(reply), want) {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("redistest: %v never said %q, only %v", args, want, reply), err)
		}
	}
}

// startupLog watches a server's output. Pinging the port instead could reach whoever else had taken it.
type startupLog struct {
	readyLine []byte
	ready     chan struct{}
	text      []byte
	started   bool
}

func (l *startupLog) Write(p []byte) (int, error) {
	if !l.started {
		l.text = append(l.text, p...)
		if l.started = bytes.Contains(l.text, l.readyLine); l.started {
			close(l.ready)
		}
	}
	return len(p), nil
}
