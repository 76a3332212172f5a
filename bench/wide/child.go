package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// childVariable holds a childSpec, and turns this program into the process that gets stopped.
const childVariable = "LEVEE_WIDE_CHILD"

type childSpec struct {
	Cache string
	TTL   time.Duration
	Busy  bool
}

// runChild fills a cache, reads hard, and writes a line when it may be stopped. An idle child reads again when its
// input closes, a busy one reads until then. It ends by writing its lateness.
func runChild(specJSON string, in io.Reader, out io.Writer) error {
	var spec childSpec
	if err := json.Unmarshal([]byte(specJSON), &spec); err != nil {
		return fmt.Errorf("%s: %w", childVariable, err)
	}
	cache, err := newStamped(spec.Cache, spec.TTL)
	if err != nil {
		return err
	}
	defer cache.Close()
	moment := func() { time.Sleep(spec.TTL / 50) }
	var pipeErr error
	getStopped := func() {
		moment()
		_, writeErr := fmt.Fprintln(out)
		_, readErr := io.Copy(io.Discard, in)
		pipeErr = errors.Join(writeErr, readErr)
	}
	last := func() { getStopped(); moment() }
	if !spec.Busy {
		if _, err := cache.readWhile(moment); err != nil {
			return err
		}
		getStopped()
		last = moment
	}
	seen, err := cache.readWhile(last)
	return errors.Join(err, pipeErr, json.NewEncoder(out).Encode(seen))
}

type child struct {
	cache string
	cmd   *exec.Cmd
	in    io.Closer
	out   *bufio.Reader
}

// stopped starts and stops one child after another, waits out the TTL once, and resumes them one at a time.
func stopped(names []string, rounds int, ttl time.Duration, busy bool) (map[string]lateness, error) {
	var children []*child
	for range rounds {
		for _, name := range names {
			c, err := startChild(childSpec{name, ttl, busy})
			if err != nil {
				return nil, err
			}
			defer c.kill()
			if _, err := c.out.ReadString('\n'); err != nil {
				return nil, fmt.Errorf("the %s child did not get ready: %w", name, err)
			}
			if err := pause(c.cmd.Process); err != nil {
				return nil, err
			}
			children = append(children, c)
		}
	}
	time.Sleep(ttl * 11 / 10)
	totals := map[string]lateness{}
	for _, c := range children {
		var seen lateness
		// With its input closed beforehand, an idle child reads the moment it wakes.
		if err := errors.Join(c.in.Close(), resume(c.cmd.Process)); err != nil {
			return nil, err
		}
		if err := errors.Join(json.NewDecoder(c.out).Decode(&seen), c.cmd.Wait()); err != nil {
			return nil, fmt.Errorf("the %s child: %w", c.cache, err)
		}
		totals[c.cache] = totals[c.cache].plus(seen)
	}
	return totals, nil
}

func startChild(spec childSpec) (*child, error) {
	self, pathErr := os.Executable()
	specJSON, specErr := json.Marshal(spec)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+string(specJSON)), os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(pathErr, specErr, inErr, outErr); err != nil {
		return nil, err
	}
	return &child{spec.Cache, cmd, in, bufio.NewReader(out)}, cmd.Start()
}

// kill ends a child that an error left behind; for one that has finished, both calls fail harmlessly.
func (c *child) kill() {
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}
