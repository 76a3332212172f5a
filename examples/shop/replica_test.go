package main

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// replica is a shop that serves on loopback.
type replica struct {
	*shop
	server *httptest.Server
}

func startReplica(t *testing.T, cfg config) replica {
	t.Helper()
	cfg.ttl, cfg.log = cmp.Or(cfg.ttl, time.Hour), slog.New(slog.NewTextHandler(t.Output(), nil))
	s, err := openShop(t.Context(), cfg)
	require.NoError(t, err)
	server := httptest.NewServer(s.routes())
	t.Cleanup(func() {
		server.Close()
		assert.NoError(t, s.close())
	})
	require.NoError(t, s.products.Ready(t.Context()))
	return replica{s, server}
}

// reply has the status 0 if the request itself failed.
type reply struct {
	status int
	body   string
	header http.Header
}

func (r replica) do(method, path, body string) reply {
	request, err := http.NewRequest(method, r.server.URL+path, strings.NewReader(body))
	if err != nil {
		return reply{body: err.Error()}
	}
	response, err := r.server.Client().Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	return reply{response.StatusCode, strings.TrimSpace(string(text)), response.Header}
}

func (r replica) get(path string) reply { return r.do("GET", path, "") }

func (got reply) is(t *testing.T, status int, inBody string) reply {
	t.Helper()
	require.Equal(t, status, got.status, got.body)
	require.Contains(t, got.body, inBody)
	return got
}
