package main

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadsAreCachedAndCounted(t *testing.T) {
	r := startReplica(t, config{})

	first := r.get("/products/7").is(t, http.StatusOK, `{"id":7,"name":"Product 7","cents":700}`)
	second := r.get("/products/7").is(t, http.StatusOK, first.body)
	list := r.get("/products?ids=9,5000,7,-1,8").is(t, http.StatusOK, "")

	assert.Equal(t, "origin", first.header.Get("X-Source"))
	assert.Equal(t, "memory", second.header.Get("X-Source"))
	assert.Regexp(t, `^\[{"id":9,[^{]*{"id":7,[^{]*{"id":8,[^{]*\]$`, list.body)
	r.get("/metrics").is(t, http.StatusOK, `levee_loads_total{cache="products"} 2`+"\n")
}

func TestAbsentIDsStayAwayFromTheDatabase(t *testing.T) {
	r := startReplica(t, config{})

	for id := 2000; id < 2200; id++ {
		r.get("/products/"+strconv.Itoa(id)).is(t, http.StatusNotFound, "no such product")
	}

	assert.Less(t, r.products.Stats().Loads, uint64(10), "one in a thousand passes the gate")
}

func TestWritesAreSeenAtOnce(t *testing.T) {
	r := startReplica(t, config{})
	r.get("/products/1001").is(t, http.StatusNotFound, "")

	r.do("POST", "/products", `{"name":"Sandbag'); --","cents":450}`).is(t, http.StatusCreated, `"id":1001`)
	r.get("/products/1001").is(t, http.StatusOK, `"name":"Sandbag'); --","cents":450`)

	r.do("PUT", "/products/1001", `{"name":"沙袋","cents":500}`).is(t, http.StatusOK, "")
	r.get("/products/1001").is(t, http.StatusOK, `"name":"沙袋","cents":500`)
	r.do("PUT", "/products/1002", `{"name":"Nothing","cents":1}`).is(t, http.StatusNotFound, "")
}

func TestAnUpdateThatRollsBackChangesNothing(t *testing.T) {
	r := startReplica(t, config{})
	_, err := r.repo.db.ExecContext(t.Context(), `DROP TABLE price_history`)
	require.NoError(t, err)

	r.do("PUT", "/products/1", `{"name":"Changed","cents":1}`).is(t, http.StatusServiceUnavailable, "try again")

	r.get("/products/1").is(t, http.StatusOK, "Product 1")
}

func TestASaleIsInMemoryBeforeItsFirstReader(t *testing.T) {
	r := startReplica(t, config{})

	r.do("PUT", "/sale?ids=1,2,3,5000", "").is(t, http.StatusOK, "")

	assert.Equal(t, "memory", r.get("/products/3").header.Get("X-Source"))
	r.do("PUT", "/sale?ids=", "").is(t, http.StatusOK, `{"ids":[]}`)
}

func TestBadRequestsAreToldWhy(t *testing.T) {
	r := startReplica(t, config{})
	for _, tc := range []struct{ method, path, body, want string }{
		{"GET", "/products/seven", "", "is not an id"},
		{"GET", "/products", "", "?ids=1,2,3"},
		{"GET", "/products?ids=1,99999999999999999999", "", "is not an id"},
		{"PUT", "/sale?ids=" + strings.Repeat("1,", maxIDs+1), "", "more than 1000 ids"},
		{"POST", "/products", `{"name":`, "body: "},
		{"POST", "/products", strings.Repeat(" ", maxBodyBytes+1), "too large"},
		{"POST", "/products", `{"name":"a\u0000","cents":1}`, "name must"},
		{"PUT", "/products/1", `{"name":"No price"}`, "cents must"},
	} {
		r.do(tc.method, tc.path, tc.body).is(t, http.StatusBadRequest, tc.want)
	}
}

func TestRedisWithoutASharedDatabaseIsRefused(t *testing.T) {
	_, err := openShop(t.Context(), config{redisURL: "not dialled"})
	assert.ErrorContains(t, err, "-redis needs -postgres")
}
