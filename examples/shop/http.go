package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/levee/levee"
	"github.com/levee/levee/leveeprom"
)

const (
	maxIDs         = 1000
	maxBodyBytes   = 64 << 10
	requestTimeout = 10 * time.Second
)

// badRequest is an error that the client caused and may read.
type badRequest string

func (e badRequest) Error() string { return string(e) }

func (s *shop) routes() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(leveeprom.NewCollector(s.products))

	mux := http.NewServeMux()
	mux.Handle("GET /products/{id}", s.handle(http.StatusOK, s.getProduct))
	mux.Handle("GET /products", s.handle(http.StatusOK, s.listProducts))
	mux.Handle("POST /products", s.handle(http.StatusCreated, s.postProduct))
	mux.Handle("PUT /products/{id}", s.handle(http.StatusOK, s.putProduct))
	mux.Handle("PUT /sale", s.handle(http.StatusOK, s.putSale))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return http.MaxBytesHandler(mux, maxBodyBytes)
}

func (s *shop) getProduct(header http.Header, r *http.Request) (any, error) {
	id, err := parseID(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	result, err := s.products.Lookup(r.Context(), id)
	if err != nil {
		return nil, err
	}
	header.Set("X-Source", result.Source.String())
	header.Set("X-Stale", strconv.FormatBool(result.Stale))
	return result.Value, nil
}

func (s *shop) listProducts(_ http.Header, r *http.Request) (any, error) {
	ids, err := parseIDs(r)
	if err != nil {
		return nil, err
	}
	found, err := s.products.GetMany(r.Context(), ids)
	if err != nil {
		return nil, err
	}
	list := make([]product, 0, len(found))
	for _, id := range ids {
		if p, ok := found[id]; ok {
			list = append(list, p)
		}
	}
	return list, nil
}

func (s *shop) postProduct(_ http.Header, r *http.Request) (any, error) {
	d, err := parseDetails(r)
	if err != nil {
		return nil, err
	}
	return s.create(r.Context(), d)
}

func (s *shop) putProduct(_ http.Header, r *http.Request) (any, error) {
	id, err := parseID(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	d, err := parseDetails(r)
	if err != nil {
		return nil, err
	}
	return s.update(r.Context(), id, d)
}

func (s *shop) putSale(_ http.Header, r *http.Request) (any, error) {
	ids, err := parseIDs(r)
	if err != nil {
		return nil, err
	}
	return map[string][]int64{"ids": ids}, s.prepareSale(r.Context(), ids)
}

// handle answers with what serve returns, as JSON, or with the status that its error calls for.
func (s *shop) handle(success int, serve func(http.Header, *http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		body, err := serve(w.Header(), r.WithContext(ctx))
		status := success
		if err != nil {
			var message string
			status, message = s.explain(err)
			body = map[string]string{"error": message}
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body) // It fails only if the client has left.
	}
}

func (s *shop) explain(err error) (status int, message string) {
	switch {
	case errors.As(err, new(badRequest)):
		return http.StatusBadRequest, err.Error()
	case errors.Is(err, levee.ErrNotFound), errors.Is(err, errNoProduct):
		return http.StatusNotFound, errNoProduct.Error()
	case errors.Is(err, levee.ErrOverloaded), errors.Is(err, context.Canceled):
		// These come in floods, and the metrics count the first kind.
	default:
		s.log.Error("request failed", "error", err)
	}
	return http.StatusServiceUnavailable, "try again later"
}

func parseID(text string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0, badRequest(fmt.Sprintf("%.30q is not an id", text))
	}
	return id, nil
}

func parseIDs(r *http.Request) ([]int64, error) {
	lists, ok := r.URL.Query()["ids"]
	if !ok {
		return nil, badRequest("name the products, as in ?ids=1,2,3")
	}
	ids := []int64{}
	for text := range strings.FieldsFuncSeq(strings.Join(lists, ","), func(c rune) bool { return c == ',' }) {
		id, err := parseID(text)
		if err != nil {
			return nil, err
		}
		if ids = append(ids, id); len(ids) > maxIDs {
			return nil, badRequest(fmt.Sprintf("more than %d ids", maxIDs))
		}
	}
	return ids, nil
}

func parseDetails(r *http.Request) (d details, err error) {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, &d)
	}
	switch {
	case err != nil:
		return d, badRequest("body: " + err.Error())
	case d.Name == "" || strings.ContainsFunc(d.Name, unicode.IsControl):
		return d, badRequest("name must be one line of text")
	case d.Cents <= 0:
		return d, badRequest("cents must be above zero")
	}
	return d, nil
}
