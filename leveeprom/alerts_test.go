package leveeprom_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/levee/levee/internal/testprogram"
	"github.com/levee/levee/leveeprom"
)

const (
	rulesFile     = "alerts.yml"
	ruleTestsFile = "testdata/alerts_test.yml"
	manualFile    = "../docs/operations.md"
)

// find returns the first group of each match of pattern in text, and fails if there is none.
func find(t *testing.T, pattern, text string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, pattern)
	return found
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(text)
}

func TestPromtoolAcceptsTheRulesAndThePage(t *testing.T) {
	promtool := testprogram.Find(t, "promtool")
	page := scrape(t, leveeprom.NewCollector(echo[int](t, "users")))
	for _, args := range [][]string{
		{"check", "rules", "--lint-fatal", rulesFile},
		{"test", "rules", ruleTestsFile},
		{"check", "metrics"},
	} {
		cmd := exec.CommandContext(t.Context(), promtool, args...)
		cmd.Stdin = strings.NewReader(page)
		output, err := cmd.CombinedOutput()
		assert.NoError(t, err, "promtool %v:\n%s", args, output)
	}
}

func TestRulesAndManualNameOnlyWhatTheCollectorExports(t *testing.T) {
	page := scrape(t, leveeprom.NewCollector(echo[int](t, "users")))
	exported := append(find(t, `(?m)^(levee_\w+)`, page), find(t, `# TYPE (\w+)`, page)...)

	for _, file := range []string{rulesFile, manualFile} {
		text := read(t, file)
		assert.Subset(t, exported, find(t, `\b(levee_\w+)`, text), file)
		for _, sources := range find(t, `source=~?"([^"]+)"`, text) {
			assert.Subset(t, find(t, `source="(\w+)"`, page), strings.Split(sources, "|"), file)
		}
	}
	assert.Subset(t, find(t, "`(levee_\\w+)`", read(t, manualFile)), find(t, `# TYPE (\w+)`, page),
		"the manual lists every metric")
}

func TestEveryAlertIsTestedAndInTheManual(t *testing.T) {
	alerts := find(t, `- alert: (\w+)`, read(t, rulesFile))

	assert.ElementsMatch(t, alerts, find(t, `- alertname: (\w+)`, read(t, ruleTestsFile)))
	assert.ElementsMatch(t, alerts, find(t, "(?m)^\\| `(Levee\\w+)`", read(t, manualFile)))
}
