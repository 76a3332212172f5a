package redistier

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/levee/levee/internal/codec"
)

// Codec turns a T into bytes and back. Its methods are called concurrently. Unmarshal may keep the bytes.
type Codec[T any] interface {
	Marshal(T) ([]byte, error)
	Unmarshal([]byte) (T, error)
}

// Options configures a Tier. Client and Prefix are required.
type Options[K comparable, V any] struct {
	// Client reaches one node, a Sentinel group or a Cluster. The tier never closes it.
	Client redis.UniversalClient
	// Prefix begins every Redis key of the tier. The caches that have one prefix are one fleet, so each kind of row
	// needs its own.
	Prefix string
	// Version keeps apart values whose meaning differs though their type has the same shape. Caches with different
	// versions share invalidations and no values.
	Version string

	// Codec encodes values. The default keeps ordinary rows exactly, and New refuses a V that it cannot keep.
	Codec Codec[V]
	// Key encodes keys. Equal keys must get the same bytes, and distinct keys different bytes, in every process that
	// uses the prefix. The default does so for ordinary types, and New refuses the others.
	Key Codec[K]

	// Timeout bounds the wait for one reply, whatever the client's settings. The default is 100 ms.
	Timeout time.Duration
	// Lease is how long a process that dies while it loads a key delays the others. A live process renews its leases,
	// so a load may take longer. The default is 3 s.
	Lease time.Duration
	// MaxReplicaLag is how long Redis remembers that a key was written, and so the longest ReplicaLag that a cache may
	// have. Every writer of the prefix needs it, with a cache or without. The default is 1 min.
	MaxReplicaLag time.Duration
}

const (
	defaultTimeout       = 100 * time.Millisecond
	defaultLease         = 3 * time.Second
	defaultMaxReplicaLag = time.Minute

	// minLease leaves time for a renewal. The scripts take a lease of more than an hour for garbage.
	minLease, maxLease = 10 * time.Millisecond, 30 * time.Minute
)

// config is Options, checked and completed.
type config[K comparable, V any] struct {
	Options[K, V]
	layout
	// userCode says that a codec may run code of the user's.
	userCode bool
}

// keeper is a codec that may keep the bytes which it decodes.
type keeper[T any] struct{ Codec[T] }

func (k keeper[T]) Unmarshal(data []byte) (T, error) { return k.Codec.Unmarshal(bytes.Clone(data)) }

func newConfig[K comparable, V any](o Options[K, V]) (*config[K, V], error) {
	o.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	o.Lease = cmp.Or(o.Lease, defaultLease)
	o.MaxReplicaLag = cmp.Or(o.MaxReplicaLag, defaultMaxReplicaLag)
	if err := o.check(); err != nil {
		return nil, err
	}
	c := &config[K, V]{Options: o, layout: newLayout(o.Prefix, o.fingerprint()), userCode: o.Codec != nil || o.Key != nil}
	if o.Codec != nil {
		c.Codec = keeper[V]{o.Codec}
	} else if values, err := codec.NewValue[V](); err != nil {
		return nil, fmt.Errorf("redistier: Options.Codec is needed: %w", err)
	} else {
		c.Codec, c.userCode = values, c.userCode || values.CallsMethods()
	}
	if o.Key == nil {
		var err error
		if c.Key, err = codec.NewKey[K](); err != nil {
			return nil, fmt.Errorf("redistier: Options.Key is needed: %w", err)
		}
	}
	return c, nil
}

func (o *Options[K, V]) check() error {
	client := reflect.ValueOf(o.Client)
	_, ring := o.Client.(*redis.Ring)
	switch {
	case !client.IsValid() || client.Kind() == reflect.Pointer && client.IsNil():
		return errors.New("redistier: Options.Client is required")
	case ring:
		return errors.New("redistier: Options.Client must not be a Ring, which moves keys and leaves old copies behind")
	case o.Prefix == "":
		return errors.New("redistier: Options.Prefix is required")
	case strings.Contains(o.Prefix, layoutMark):
		return fmt.Errorf("redistier: Options.Prefix must not contain %q", layoutMark)
	case o.Timeout < time.Millisecond || o.Timeout > time.Hour:
		return errors.New("redistier: Options.Timeout must be between 1 ms and 1 h")
	case o.Lease < minLease || o.Lease > maxLease:
		return errors.New("redistier: Options.Lease must be between 10 ms and 30 min")
	case o.MaxReplicaLag < time.Millisecond || o.MaxReplicaLag > 24*time.Hour:
		return errors.New("redistier: Options.MaxReplicaLag must be between 1 ms and 24 h")
	}
	return nil
}

// fingerprint names everything that two processes must agree on to read each other's records.
func (o *Options[K, V]) fingerprint() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %T %T",
		o.Version, codec.Shape[K](), codec.Shape[V](), o.Key, o.Codec))
	return hex.EncodeToString(sum[:8])
}
