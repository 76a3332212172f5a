package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
)

const legend = `
at once   queries that held a connection or waited for one
stale     answers past their TTL, given in place of an error
p99 wait  from when a request was due until its answer

levee has LoadMany, so one query can carry up to 100 ids, and StaleIfError. For the absent ids it also has a Bloom
gate, whose scan of all ids counts as one query. Loading the products beforehand is not counted for either cache.
`

func printTable(out io.Writer, results []comparison) error {
	const row = "%-16s %-9s %8v %12v %8v  %7v %7v %10v\n"
	var table strings.Builder
	fmt.Fprintf(&table, "\n%26s %30s  %26s\n", "", "------ database queries ------", "-------- requests --------")
	fmt.Fprintf(&table, row, "", "", "total", "peak/100 ms", "at once", "failed", "stale", "p99 wait")
	for _, result := range results {
		name := result.name
		for i, o := range result.outcomes {
			fmt.Fprintf(&table, row, name, contenders[i].name, count(o.queries()), count(o.peak()), count(o.atOnce),
				count(o.failed), count(o.stale), fmt.Sprintf("%.1f ms", o.p99.Seconds()*1000))
			name = ""
		}
	}
	_, err := io.WriteString(out, table.String()+legend)
	return err
}

func count(n int) string { return humanize.Comma(int64(n)) }
