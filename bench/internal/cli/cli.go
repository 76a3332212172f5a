// Package cli is the command line that the comparison programs share.
package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/levee/levee/bench/internal/report"
)

// Settings say what to run and for how long.
type Settings struct {
	Rows     Choice
	Caches   Choice
	Rounds   int
	Duration time.Duration
}

// Choice is a list of names. An empty one stands for all names.
type Choice []string

// Has reports whether name was chosen.
func (c Choice) Has(name string) bool { return len(c) == 0 || slices.Contains(c, name) }

// Of returns the chosen ones among names.
func (c Choice) Of(names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !c.Has(name) })
}

// Program is one comparison.
type Program struct {
	Rows         []string // what -rows accepts; nil: any name
	Caches       []string // what -caches accepts
	Rounds       int
	Duration     time.Duration
	DurationHelp string // empty: the program has no -duration
	Run          func(out io.Writer, settings Settings) error
}

// Main parses the command line, prints the machine and runs the program. It exits on an error.
func (p Program) Main() {
	log.SetFlags(0)
	var settings Settings
	choiceFlag(&settings.Rows, "rows", p.Rows)
	choiceFlag(&settings.Caches, "caches", p.Caches)
	flag.IntVar(&settings.Rounds, "rounds", p.Rounds, "interleaved rounds to take the median of")
	if p.DurationHelp != "" {
		flag.DurationVar(&settings.Duration, "duration", p.Duration, p.DurationHelp)
	}
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	flag.Parse()
	if err := p.run(settings, *profile); err != nil {
		log.Fatal(err)
	}
}

func (p Program) run(settings Settings, profile string) error {
	if settings.Rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	if p.DurationHelp != "" && settings.Duration <= 0 {
		return errors.New("-duration must be positive")
	}
	if profile != "" {
		file, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Printf("%s; rounds: %d\n\n", report.Machine(), settings.Rounds)
	return p.Run(os.Stdout, settings)
}

func choiceFlag(choice *Choice, name string, known []string) {
	help := "run only these " + name + ", separated by commas"
	if known != nil {
		help += ": " + strings.Join(known, ", ")
	}
	flag.Func(name, help, func(list string) error {
		for item := range strings.SplitSeq(list, ",") {
			if known != nil && !slices.Contains(known, item) {
				return fmt.Errorf("%q is not among the %s", item, name)
			}
			*choice = append(*choice, item)
		}
		return nil
	})
}
