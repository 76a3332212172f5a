package main

import (
	"fmt"
	"strings"
	"time"
)

// scenario is the traffic of one bad day. Requests arrive on schedule, however slowly earlier ones are answered.
type scenario struct {
	name     string
	requests int
	over     time.Duration // zero: all at once
	ttl      time.Duration

	// Requests pick at random among the first hot products, which are loaded beforehand. Without any, each request
	// asks for an id of its own: a product's, or with absent nobody's.
	hot    int
	absent bool

	slowQuery           time.Duration // replaces roundTrip
	downFrom, downUntil time.Duration
}

var scenarios = []scenario{
	{name: "Absent ids", requests: 10_000, over: 2 * time.Second, ttl: time.Minute, absent: true},
	{
		name: "Hot key expires", requests: 10_000, over: 2 * time.Second, ttl: 400 * time.Millisecond, hot: 1,
		slowQuery: 50 * time.Millisecond,
	},
	{name: "Mass expiry", requests: 20_000, over: 2 * time.Second, ttl: time.Second, hot: 5_000},
	{name: "Cold start", requests: 10_000, ttl: time.Minute},
	{
		name: "Outage", requests: 15_000, over: 3 * time.Second, ttl: time.Second, hot: 1_000,
		downFrom: 500 * time.Millisecond, downUntil: 2 * time.Second,
	},
}

func (s scenario) story() string {
	var story strings.Builder
	fmt.Fprintf(&story, "%s requests ", count(s.requests))
	if s.over == 0 {
		story.WriteString("at once")
	} else {
		fmt.Fprintf(&story, "in %v", s.over)
	}
	switch {
	case s.absent:
		story.WriteString(" for different ids that do not exist")
	case s.hot == 0:
		story.WriteString(" for different products, with the cache empty")
	case s.hot == 1:
		fmt.Fprintf(&story, " for one product, TTL %v", s.ttl)
	default:
		fmt.Fprintf(&story, " for %s products loaded together, TTL %v", count(s.hot), s.ttl)
	}
	if s.slowQuery > 0 {
		fmt.Fprintf(&story, "; here the added delay is %v", s.slowQuery)
	}
	if s.downUntil > 0 {
		fmt.Fprintf(&story, "; queries fail for %v", s.downUntil-s.downFrom)
	}
	return story.String()
}
