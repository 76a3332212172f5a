// Package pgtest runs a PostgreSQL server on loopback for a test.
package pgtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/testprogram"
)

const (
	// These ports are below the ephemeral ones, so no outgoing connection takes ours while the server is stopped.
	firstPort, portCount = 30_000, 2_700
	portAttempts         = 5
	patience             = time.Minute
)

// Server is a running or stopped server. It ends with its test.
type Server struct {
	t        testing.TB
	bin, dir string
	as       *syscall.SysProcAttr
	port     int
	process  *os.Process
	exited   chan struct{}
}

// New starts an empty server, or skips the test as testprogram.Find does.
func New(t testing.TB) *Server {
	t.Helper()
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // fails only for a bad pattern
	initdb := testprogram.Find(t, append([]string{"initdb"}, debian...)...)
	// Not t.TempDir, whose parent another user cannot enter.
	dir, err := os.MkdirTemp("", "pgtest")
	require.NoError(t, err)
	s := &Server{t: t, bin: filepath.Dir(initdb), dir: dir}
	t.Cleanup(func() {
		s.Stop()
		require.NoError(t, os.RemoveAll(dir))
	})
	s.as, err = unprivileged(dir)
	require.NoError(t, err)

	cmd := s.command("initdb", "--username=shop", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	for range portAttempts {
		s.port = firstPort + rand.IntN(portCount)
		if err = s.start(); err == nil {
			break
		}
	}
	require.NoError(t, err)
	return s
}

// URL is the connection string. It stays the same over restarts.
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://shop@127.0.0.1:%d/postgres?sslmode=disable", s.port)
}

// Stop drops every connection and waits until the server is gone.
func (s *Server) Stop() {
	if s.process == nil {
		return
	}
	if s.process.Signal(syscall.SIGQUIT) != nil { // PostgreSQL's "immediate" shutdown
		_ = s.process.Kill() // It fails only if the process has ended.
	}
	<-s.exited
}

// Start starts a stopped server with its data, and returns when it takes connections.
func (s *Server) Start() {
	s.t.Helper()
	require.NoError(s.t, s.start())
}

func (s *Server) start() error {
	var log strings.Builder
	cmd := s.command("postgres", "-p", strconv.Itoa(s.port), "-h", "127.0.0.1", "-k", "", "-c", "fsync=off")
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // The log says more than the exit status.
		close(exited)
	}()

	// The server's own status file is read, since dialling the port could reach whoever else had taken it.
	for timeout := time.After(patience); ; {
		select {
		case <-time.After(20 * time.Millisecond):
			status, _ := os.ReadFile(filepath.Join(s.dir, "data", "postmaster.pid")) // absent at first
			if strings.Contains(string(status), "\nready") {
				return nil
			}
		case <-timeout:
			s.Stop()
		case <-exited:
			return fmt.Errorf("postgres did not start:\n%s", &log)
		}
	}
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), append(args, "-D", "data")...)
	cmd.Dir, cmd.SysProcAttr = s.dir, s.as
	return cmd
}
