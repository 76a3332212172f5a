// Package overlay runs go test on changed copies of source files, and leaves the tree as it is.
package overlay

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// Test runs go test with args, as if each path, which need not exist, had the given content.
func Test(files map[string]string, output io.Writer, args ...string) error {
	dir, err := os.MkdirTemp("", "levee-overlay")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	copies := map[string]string{}
	for path, content := range files {
		copies[path] = filepath.Join(dir, strconv.Itoa(len(copies)))
		if err := os.WriteFile(copies[path], []byte(content), 0o600); err != nil {
			return err
		}
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{copies})
	if err != nil {
		return err
	}
	indexPath := filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(indexPath, index, 0o600); err != nil {
		return err
	}
	test := exec.Command("go", append([]string{"test", "-overlay", indexPath, "-vet=off", "-count=1"}, args...)...)
	test.Stdout, test.Stderr = output, output
	return test.Run()
}
