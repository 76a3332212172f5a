// Package report turns measurements into Markdown.
package report

import (
	"fmt"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/cpuid/v2"
)

// None fills a cell that was not measured.
const None = "-"

// Table is a Markdown table under a heading.
type Table struct {
	Title  string
	Header []string
	Rows   [][]string
	Note   string // a paragraph below the table
}

// Add appends a row. Cells missing at its end are left blank.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// String renders the table with aligned columns, or nothing if it has no rows.
func (t *Table) String() string {
	if len(t.Rows) == 0 {
		return ""
	}
	lines := append([][]string{t.Header}, t.Rows...)
	widths := make([]int, len(t.Header))
	for _, cells := range lines {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var out strings.Builder
	fmt.Fprintf(&out, "### %s\n\n", t.Title)
	for n, cells := range lines {
		padded := make([]string, len(widths))
		copy(padded, cells)
		for i, cell := range padded {
			fmt.Fprintf(&out, "| %-*s ", widths[i], cell)
		}
		out.WriteString("|\n")
		if n == 0 {
			for _, width := range widths {
				out.WriteString("|" + strings.Repeat("-", width+2))
			}
			out.WriteString("|\n")
		}
	}
	if t.Note != "" {
		out.WriteString("\n" + t.Note + "\n")
	}
	return out.String() + "\n"
}

// Machine names the Go version, the platform and the CPU.
func Machine() string {
	return fmt.Sprintf("%s %s/%s, %s, GOMAXPROCS %d",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, cpuid.CPU.BrandName, runtime.GOMAXPROCS(0))
}
