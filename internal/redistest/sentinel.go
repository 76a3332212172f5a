package redistest

import (
	"fmt"

	"github.com/redis/go-redis/v9"
)

const sentinelService = "levee"

// Sentinel is a primary, its replica and one sentinel that watches them.
type Sentinel struct {
	// Primary and Replica change places at each Failover.
	Primary, Replica *Node

	watcher *Node
}

// StartSentinel returns when the replica is fit to take over.
func StartSentinel() (*Sentinel, error) {
	s := &Sentinel{}
	if err := s.start(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sentinel) start() (err error) {
	if s.Primary, err = StartNode(); err != nil {
		return err
	}
	if s.Replica, err = StartNode("replicaof " + loopback + " " + s.Primary.port()); err != nil {
		return err
	}
	if err = s.Replica.await("master_link_status:up", "INFO", "replication"); err != nil {
		return err
	}
	s.watcher, err = startNode("+monitor", []string{
		fmt.Sprintf("sentinel monitor %s %s %s 1", sentinelService, loopback, s.Primary.port()),
		"sentinel down-after-milliseconds " + sentinelService + " 1000",
		"sentinel failover-timeout " + sentinelService + " 3000",
	}, "--sentinel")
	if err != nil {
		return err
	}
	return s.watcher.await("master-link-status ok", "SENTINEL", "REPLICAS", sentinelService)
}

// Client returns a new client that follows the primary, which the caller closes.
func (s *Sentinel) Client() *redis.Client {
	return redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName:    sentinelService,
		SentinelAddrs: []string{s.watcher.Addr},
	})
}

// Failover kills the primary and returns when the sentinel has promoted the replica. The old primary stays down.
func (s *Sentinel) Failover() error {
	s.Primary.Kill()
	s.Primary, s.Replica = s.Replica, s.Primary
	return s.watcher.await(s.Primary.port(), "SENTINEL", "GET-MASTER-ADDR-BY-NAME", sentinelService)
}

// Close ends all three processes.
func (s *Sentinel) Close() {
	for _, n := range []*Node{s.watcher, s.Replica, s.Primary} {
		if n != nil {
			n.Close()
		}
	}
}
