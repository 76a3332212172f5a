//go:build !unix

package main

import (
	"errors"
	"os"
	"time"
)

const canPause = false

func pause(*os.Process) error         { return errors.ErrUnsupported }
func resume(*os.Process) error        { return errors.ErrUnsupported }
func cpuTime() (time.Duration, error) { return 0, errors.ErrUnsupported }
