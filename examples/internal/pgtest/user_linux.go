package pgtest

import (
	"os"
	"syscall"
)

const nobody = 65534

// unprivileged says how to run the server: PostgreSQL refuses root, so then "nobody" gets it and dir. The server also
// ends with the test's process, should that panic.
func unprivileged(dir string) (*syscall.SysProcAttr, error) {
	as := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() != 0 {
		return as, nil
	}
	as.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return as, os.Chown(dir, nobody, nobody)
}
