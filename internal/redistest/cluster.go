package redistest

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

const (
	clusterSize = 3
	slotCount   = 16384
)

// Cluster is a Redis Cluster of three primaries.
type Cluster struct {
	Nodes []*Node

	ids    []string
	owners [slotCount]uint8 // indexes into Nodes
}

// StartCluster returns when every node serves its third of the slots and knows who has the rest.
func StartCluster() (*Cluster, error) {
	c := &Cluster{}
	if err := c.start(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start() error {
	for range clusterSize {
		if err := c.addNode(); err != nil {
			return err
		}
	}
	for _, n := range c.Nodes {
		if err := n.await("cluster_state:ok", "CLUSTER", "INFO"); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) addNode() error {
	n, err := StartNode("cluster-enabled yes")
	if err != nil {
		return err
	}
	index := len(c.Nodes)
	id, err := n.Do("CLUSTER", "MYID").Text()
	c.Nodes, c.ids = append(c.Nodes, n), append(c.ids, id)

	addSlots := []any{"CLUSTER", "ADDSLOTS"}
	for slot := index * slotCount / clusterSize; slot < (index+1)*slotCount/clusterSize; slot++ {
		c.owners[slot] = uint8(index)
		addSlots = append(addSlots, slot)
	}
	err = errors.Join(err, n.Do(addSlots...).Err(), n.Do("CLUSTER", "SET-CONFIG-EPOCH", index+1).Err())
	for _, earlier := range c.Nodes[:index] {
		err = errors.Join(err, n.Do("CLUSTER", "MEET", loopback, earlier.port()).Err())
	}
	return err
}

// Client returns a new client with default options, which the caller closes.
func (c *Cluster) Client() *redis.ClusterClient {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addr)
	}
	return redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs})
}

// Slot returns the hash slot of a Redis key.
func (c *Cluster) Slot(key string) (int, error) {
	return c.Nodes[0].Do("CLUSTER", "KEYSLOT", key).Int()
}

// Migrate moves a slot and its keys to the next node, as resharding does. If midway is not nil, it runs when the keys
// have moved and the slot has not, so that clients are redirected with ASK.
func (c *Cluster) Migrate(slot int, midway func()) error {
	from := c.owners[slot]
	to := (from + 1) % clusterSize
	source, target := c.Nodes[from], c.Nodes[to]
	setSlot := func(n *Node, state string, peer uint8) error {
		return n.Do("CLUSTER", "SETSLOT", slot, state, c.ids[peer]).Err()
	}

	err := errors.Join(setSlot(target, "IMPORTING", from), setSlot(source, "MIGRATING", to))
	if err == nil {
		err = moveKeys(slot, source, target)
	}
	if err != nil {
		return fmt.Errorf("redistest: migrating slot %d: %w", slot, err)
	}
	if midway != nil {
		midway()
	}
	c.owners[slot] = to
	for i := range uint8(clusterSize) { // The target must learn first.
		err = errors.Join(err, setSlot(c.Nodes[(to+i)%clusterSize], "NODE", to))
	}
	return err
}

func moveKeys(slot int, source, target *Node) error {
	client := source.Client()
	defer client.Close()
	ctx := context.Background()
	for {
		keys, err := client.ClusterGetKeysInSlot(ctx, slot, 100).Result()
		if err != nil || len(keys) == 0 {
			return err
		}
		for _, key := range keys {
			if err := client.Migrate(ctx, loopback, target.port(), key, 0, patience).Err(); err != nil {
				return err
			}
		}
	}
}

// Close ends every node.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		n.Close()
	}
}
