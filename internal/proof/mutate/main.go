// Mutate breaks each of levee's main mechanisms in turn, and fails unless the test that is named for it notices. It
// changes no file.
//
// Run it in the module's root. An argument picks the mutants whose names contain it.
package main

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/levee/levee/internal/proof/overlay"
)

// mutant is the code with one mechanism broken.
type mutant struct {
	name string
	// In file, the text from, which must occur once, becomes to.
	file, from, to string
	caughtBy       test
}

type test struct{ pkg, name string }

func main() {
	log.SetFlags(0)
	// A test that skips for want of a server would catch nothing, and rapid would write its failures into the tree.
	if err := errors.Join(os.Setenv("LEVEE_REQUIRE_SERVERS", "1"), os.Setenv("RAPID_NOFAILFILE", "1"),
		os.Setenv("RAPID_SHRINKTIME", "0s")); err != nil {
		log.Fatal(err)
	}
	tried, caught := 0, 0
	sound := map[test]bool{}
	for _, m := range mutants {
		if !strings.Contains(m.name, strings.Join(os.Args[1:], " ")) {
			continue
		}
		tried++
		if err := m.try(sound); err != nil {
			fmt.Printf("FAIL    %s: %v\n", m.name, err)
			continue
		}
		caught++
		fmt.Printf("caught  %-58s %s\n", m.name, m.caughtBy.name)
	}
	fmt.Printf("%d of %d mutants were caught\n", caught, tried)
	if tried == 0 || caught < tried {
		os.Exit(1)
	}
}

// try returns nil if the test passes without the mutation and fails with it. sound has the tests that passed before.
func (m mutant) try(sound map[test]bool) error {
	source, err := os.ReadFile(m.file)
	if err != nil {
		return err
	}
	if n := strings.Count(string(source), m.from); n != 1 {
		return fmt.Errorf("the mutation no longer applies: %s has %q %d times", m.file, m.from, n)
	}
	if !sound[m.caughtBy] {
		if verdict, output := m.caughtBy.run(map[string]string{}); verdict != "PASS" {
			return fmt.Errorf("%s does not pass on the code as it is:\n%s", m.caughtBy.name, output)
		}
		sound[m.caughtBy] = true
	}
	mutated := map[string]string{m.file: strings.Replace(string(source), m.from, m.to, 1)}
	switch verdict, output := m.caughtBy.run(mutated); verdict {
	case "FAIL":
		return nil
	case "PASS":
		return fmt.Errorf("it survived %s", m.caughtBy.name)
	default:
		return fmt.Errorf("it did not compile, or %s did not finish:\n%s", m.caughtBy.name, output)
	}
}

// run returns PASS or FAIL only if that is the verdict of this very test.
func (t test) run(files map[string]string) (verdict, output string) {
	maps.Copy(files, t.needlessFiles())
	var printed strings.Builder
	err := overlay.Test(files, &printed, "-v", "-timeout=3m", "-run=^"+t.name+"$", t.pkg)
	verdict = "PASS"
	if err != nil {
		verdict = "FAIL"
	}
	if !strings.Contains(printed.String(), "\n--- "+verdict+": "+t.name+" ") {
		return "", fmt.Sprint(printed.String(), err)
	}
	return verdict, printed.String()
}

// needlessFiles empties the root package's other tests for a model's run, since they take long to compile.
func (t test) needlessFiles() map[string]string {
	files := map[string]string{}
	if t.pkg == "." && strings.HasPrefix(t.name, "TestModel") {
		paths, _ := filepath.Glob("*_test.go") // it only fails for a bad pattern
		for _, path := range paths {
			if !strings.HasSuffix(path, "_model_test.go") && path != "export_test.go" {
				files[path] = "package levee_test"
			}
		}
	}
	return files
}
