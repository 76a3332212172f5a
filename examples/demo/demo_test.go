package main

import (
	"context"
	"encoding/xml"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The scenarios run at a tenth of their size, on real SQLite and synctest's clock, so the machine's speed is no factor.
func TestTheDemoShowsWhatItClaims(t *testing.T) {
	small := make([]scenario, len(scenarios))
	for i, s := range scenarios {
		s.requests, s.hot = s.requests/10, (s.hot+9)/10
		small[i] = s
	}
	var results []comparison
	synctest.Test(t, func(t *testing.T) {
		var err error
		results, err = compare(t.Context(), io.Discard, productCount/20, small)
		require.NoError(t, err)
	})
	var table strings.Builder
	require.NoError(t, printTable(&table, results))
	t.Log(table.String())

	for _, result := range results {
		plain, levee := result.outcomes[0], result.outcomes[1]
		assert.Less(t, levee.peak(), plain.peak(), result.name)
		assert.LessOrEqual(t, levee.atOnce, poolSize, result.name)
		assert.Zero(t, levee.failed, result.name)
		outage := result.downUntil > 0
		assert.Equal(t, outage, plain.failed > 0, result.name)
		assert.Equal(t, outage, levee.stale > 0, result.name)
		if result.hot == 0 {
			assert.Equal(t, result.requests, plain.queries(), result.name)
			assert.Less(t, levee.queries(), plain.queries()/10, result.name)
		}
	}
	assert.Regexp(t, `Cold start +plain map +1,000 `, table.String())

	svg, err := drawChart(results)
	require.NoError(t, err)
	var chart struct {
		Texts []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(svg, &chart))
	for _, result := range results {
		assert.Subset(t, chart.Texts, []string{result.name, count(result.outcomes[1].queries()) + " queries"})
	}
}

type offByOne struct{ cache }

func (c offByOne) Get(ctx context.Context, id int64) (product, error) { return c.cache.Get(ctx, id+1) }

func TestAWrongAnswerEndsTheDemo(t *testing.T) {
	db, err := openDatabase(t.Context(), 10)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.close()) })
	wrong := contender{open: func(repo *repository, s scenario) (cache, error) {
		c, err := openPlain(repo, s)
		return offByOne{c}, err
	}}

	_, err = scenario{requests: 1}.play(t.Context(), db, wrong)

	assert.ErrorContains(t, err, "wrong answer for id 1")
}
