package redistest

import (
	"net"
	"sync"
	"time"
)

// Proxy forwards loopback connections to a server and injects faults. Faults add up and last until Heal. It is safe
// for concurrent use.
type Proxy struct {
	// Addr is the host and port that clients dial.
	Addr string

	target   string
	listener net.Listener
	running  sync.WaitGroup

	mu      sync.Mutex
	faults  faults
	changed chan struct{}         // closed and replaced whenever faults change
	clients map[net.Conn]net.Conn // each client's connection to the server
}

type faults struct {
	delay                     time.Duration
	cut, frozen, held, losing bool
}

// StartProxy starts a proxy to the server at target, which need not be up.
func StartProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		Addr:     listener.Addr().String(),
		target:   target,
		listener: listener,
		changed:  make(chan struct{}),
		clients:  map[net.Conn]net.Conn{},
	}
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(client) })
		}
	})
	return p, nil
}

// DelayReplies holds each reply for d.
func (p *Proxy) DelayReplies(d time.Duration) { p.change(func(f *faults) { f.delay = d }) }

// HoldReplies lets the server run commands, and keeps its replies until Heal.
func (p *Proxy) HoldReplies() { p.change(func(f *faults) { f.held = true }) }

// LoseReplies lets the server run commands, and closes a connection in place of delivering a reply. Clients then
// retry commands that have already run.
func (p *Proxy) LoseReplies() { p.change(func(f *faults) { f.losing = true }) }

// Freeze keeps commands and replies until Heal. Commands then reach the server even if their client has left.
func (p *Proxy) Freeze() { p.change(func(f *faults) { f.frozen = true }) }

// Cut closes every connection, and new ones as they arrive.
func (p *Proxy) Cut() { p.change(func(f *faults) { f.cut = true }) }

// Heal ends every fault and delivers what was kept.
func (p *Proxy) Heal() { p.change(func(f *faults) { *f = faults{} }) }

// Close ends every connection and waits for the proxy's goroutines.
func (p *Proxy) Close() {
	_ = p.listener.Close() // It fails only when repeated.
	p.Cut()
	p.running.Wait()
}

func (p *Proxy) change(edit func(*faults)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.faults)
	close(p.changed)
	p.changed = make(chan struct{})
	if p.faults.cut {
		for client, server := range p.clients {
			_, _ = client.Close(), server.Close()
		}
	}
}

func (p *Proxy) current() (faults, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults, p.changed
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()

	p.mu.Lock()
	p.clients[client] = server // After a Cut, forward lets nothing through.
	p.mu.Unlock()

	var commands sync.WaitGroup
	commands.Go(func() { p.forward(client, server, false) })
	p.forward(server, client, true)
	commands.Wait()

	p.mu.Lock()
	delete(p.clients, client)
	p.mu.Unlock()
}

// forward copies one direction. Closing the receiver at the end stops the other direction too.
func (p *Proxy) forward(from, to net.Conn, replies bool) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !p.admit(replies) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// admit waits until bytes that have just arrived may go on, and returns false if they are to be lost.
func (p *Proxy) admit(reply bool) bool {
	arrived := time.Now()
	for {
		f, changed := p.current()
		wait := f.delay - time.Since(arrived)
		switch {
		case f.cut, reply && f.losing:
			return false
		case f.frozen, reply && f.held:
			<-changed
		case reply && wait > 0:
			select {
			case <-changed:
			case <-time.After(wait):
			}
		default:
			return true
		}
	}
}
