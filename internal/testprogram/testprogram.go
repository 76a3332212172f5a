// Package testprogram finds the outside programs that tests run.
package testprogram

import (
	"os"
	"os/exec"
	"testing"
)

// Find returns the path of the first of the names or paths that is a program. If none is, it skips the test, or fails
// it under LEVEE_REQUIRE_SERVERS=1.
func Find(t testing.TB, candidates ...string) string {
	t.Helper()
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("LEVEE_REQUIRE_SERVERS") == "1" {
		t.Fatalf("%s needs one of the programs %q", t.Name(), candidates)
	}
	t.Skipf("skipped %s, which needs one of the programs %q", t.Name(), candidates)
	return ""
}
