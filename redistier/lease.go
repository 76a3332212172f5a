package redistier

import (
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// renewals is how often a lease is renewed within its term, so that it survives a failed renewal.
	renewals = 3
	// maxOrphans bounds the leases that wait to be ended. Any others lapse.
	maxOrphans = 4096
)

// lease is the right to load one key and fill its entry.
type lease struct {
	verdict
	name       string
	token      string
	generation string
}

// order is an instruction about a lease, for the settle script.
type order struct {
	lease    *lease
	text     string
	rewrites int             // bytes of the entry, besides the text
	done     *sync.WaitGroup // only for a fill
	refused  bool
}

func (l *lease) end() *order   { return &order{lease: l, text: "E" + l.token, rewrites: l.entrySize} }
func (l *lease) renew() *order { return &order{lease: l, text: "R" + l.token + l.grant} }
func (l *lease) fill(record []byte) *order {
	return &order{lease: l, text: "F" + l.token + l.grant + string(record), rewrites: l.entrySize}
}

// leases keeps this process's leases alive, and ends them.
type leases struct {
	server  *server
	layout  layout
	term    time.Duration
	endings lane[*order]
	revived chan struct{}

	tokenPrefix string
	tokens      atomic.Uint64

	mu   sync.Mutex
	held map[*lease]struct{}
	// orphans may stand in Redis though nobody loads for them, because a call to take or end them failed.
	orphans []*lease
}

func newLeases(s *server, l layout, term time.Duration) *leases {
	ls := &leases{
		server: s, layout: l, term: term, revived: make(chan struct{}, 1),
		tokenPrefix: randomHex(tokenWidth / 2), held: make(map[*lease]struct{}),
	}
	ls.endings.width, ls.endings.fit, ls.endings.run = 2, fitOrders, ls.end
	return ls
}

func fitOrders(orders []*order) int {
	return fitBytes(orders, func(o *order) int { return len(o.lease.name) + len(o.text) + o.rewrites })
}

// newTokens returns n tokens that no other ask has, here or in another process.
func (ls *leases) newTokens(n int) []string {
	last := ls.tokens.Add(uint64(n)) //nolint:gosec // a length
	all := make([]byte, 0, n*tokenWidth)
	var serial [8]byte
	for range n {
		binary.BigEndian.PutUint64(serial[:], last)
		all = hex.AppendEncode(append(all, ls.tokenPrefix...), serial[len(serial)-tokenWidth/4:])
		last--
	}
	text, tokens := string(all), make([]string, n)
	for i := range tokens {
		tokens[i] = text[i*tokenWidth : (i+1)*tokenWidth]
	}
	return tokens
}

func (ls *leases) hold(l *lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.held[l] = struct{}{}
}

// drop stops renewing l, and reports whether it was held.
func (ls *leases) drop(l *lease) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	_, held := ls.held[l]
	delete(ls.held, l)
	return held
}

func (ls *leases) orphan(l *lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if len(ls.orphans) < maxOrphans {
		ls.orphans = append(ls.orphans, l)
	}
}

func (ls *leases) release(l *lease) {
	if ls.drop(l) {
		ls.endings.push(l.end())
	}
}

// fill returns when the orders have been carried out, or have failed.
func (ls *leases) fill(orders []*order) {
	var done sync.WaitGroup
	done.Add(len(orders))
	for _, o := range orders {
		o.done = &done
	}
	if ls.endings.push(orders...) {
		done.Wait()
	}
}

// end carries out orders that end their leases.
func (ls *leases) end(orders []*order) {
	answers, err := ls.settle(orders)
	for i, o := range orders {
		ls.drop(o.lease)
		if err != nil {
			ls.orphan(o.lease)
		} else {
			o.refused = answers[i].text != "Y"
		}
		if o.done != nil {
			o.done.Done()
		}
	}
}

func (ls *leases) settle(orders []*order) ([]answer, error) {
	names, texts := make([]string, len(orders)), make([]any, len(orders))
	for i, o := range orders {
		names[i], texts[i] = o.lease.name, o.text
	}
	shared := []any{ls.layout.shape, ls.layout.channel, ls.term.Milliseconds()}
	return ls.server.evalEach(routine, settleScript, names, shared, texts)
}

// renew runs until the server's context ends. Its calls do not queue behind fills.
func (ls *leases) renew() {
	ticker := time.NewTicker(ls.term / renewals)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ls.revived:
		case <-ls.server.ctx.Done():
			return
		}
		if ls.server.down() != nil {
			continue
		}
		ls.mu.Lock()
		held, orphans := slices.Collect(maps.Keys(ls.held)), ls.orphans
		ls.orphans = nil
		ls.mu.Unlock()
		ls.endings.push(ordersFor(orphans, (*lease).end)...)
		for orders := ordersFor(held, (*lease).renew); len(orders) > 0; {
			n := fitOrders(orders)
			if _, err := ls.settle(orders[:n]); err != nil {
				break
			}
			orders = orders[n:]
		}
	}
}

func ordersFor(all []*lease, verb func(*lease) *order) []*order {
	orders := make([]*order, len(all))
	for i, l := range all {
		orders[i] = verb(l)
	}
	return orders
}

// close ends every lease, if the server is there. No more may be taken.
func (ls *leases) close() {
	ls.mu.Lock()
	all := slices.AppendSeq(ls.orphans, maps.Keys(ls.held))
	ls.orphans = nil
	ls.mu.Unlock()
	ls.endings.push(ordersFor(all, (*lease).end)...)
	ls.endings.close()
}
