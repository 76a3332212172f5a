// Demo runs five bad days against one SQLite database, first behind a plain TTL map and then behind levee, and counts
// the queries that reach the database.
//
//	go run ./demo [-svg FILE]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"time"
)

const productCount = 100_000

func main() {
	svgFile := flag.String("svg", "", "also draw the queries over time into this `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(os.Stdout, *svgFile); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, svgFile string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if svgFile != "" {
		if _, err := os.Stat(filepath.Dir(svgFile)); err != nil {
			return fmt.Errorf("-svg: %w", err)
		}
	}
	results, err := compare(ctx, out, productCount, scenarios)
	if err != nil {
		return err
	}
	if err := printTable(out, results); err != nil || svgFile == "" {
		return err
	}
	svg, err := drawChart(results)
	if err != nil {
		return err
	}
	return os.WriteFile(svgFile, svg, 0o644)
}

// comparison holds one scenario's outcomes, in the order of contenders.
type comparison struct {
	scenario
	outcomes []outcome
}

func compare(ctx context.Context, progress io.Writer, products int, scenarios []scenario) (_ []comparison, err error) {
	fmt.Fprintf(progress, "Filling SQLite with %s products ... ", count(products))
	start := time.Now()
	db, err := openDatabase(ctx, products)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.close()) }()
	fmt.Fprintf(progress, "%.1f s\n", time.Since(start).Seconds())
	fmt.Fprintf(progress, "SQLite has no network, so each query also holds one of %d connections for an added %v.\n",
		poolSize, roundTrip)

	var results []comparison
	for i, s := range scenarios {
		fmt.Fprintf(progress, "\n[%d/%d] %s: %s\n", i+1, len(scenarios), s.name, s.story())
		result := comparison{scenario: s}
		for _, c := range contenders {
			fmt.Fprintf(progress, "      %-9s ... ", c.name)
			o, err := s.play(ctx, db, c)
			if err != nil {
				return nil, fmt.Errorf("%s, %s: %w", s.name, c.name, err)
			}
			fmt.Fprintf(progress, "%s queries\n", count(o.queries()))
			result.outcomes = append(result.outcomes, o)
		}
		results = append(results, result)
	}
	return results, nil
}
