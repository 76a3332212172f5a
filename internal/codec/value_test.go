package codec_test

import (
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"math"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/levee/levee/internal/codec"
)

type (
	deletedAt sql.NullTime
	date      time.Time
	model     struct {
		ID                   uint `gorm:"primarykey"`
		CreatedAt, UpdatedAt time.Time
		DeletedAt            deletedAt
	}
	stamped struct {
		time.Time
		By string
	}
	tree struct {
		Label    string
		Next     *tree
		Children []tree
	}
	row struct {
		model
		Password string `json:"-"`
		Zero     *int
		Name     sql.NullString
		Age      sql.Null[int16]
		UUID     uuid.UUID
		Price    decimal.Decimal
		Discount decimal.NullDecimal
		Big      *big.Int
		Ratio    big.Rat
		Raw      json.RawMessage
		Stamp    stamped
		Born     date
		Tags     []string
		Scores   map[string][]float32
		Extra    map[string]any
		Daily    map[time.Time]int
		Addr     netip.Addr
		Tree     *tree
		private  string
	}
)

var instant = time.Date(2024, 7, 1, 12, 30, 45, 123456789, time.UTC)

func fullRow() row {
	return row{
		model:    model{ID: 7, CreatedAt: instant, DeletedAt: deletedAt{Time: instant, Valid: true}},
		Password: "\xff\x00secret",
		Zero:     new(0),
		Name:     sql.NullString{Valid: true},
		Age:      sql.Null[int16]{V: -300, Valid: true},
		UUID:     uuid.UUID{1, 2, 15: 3},
		Price:    decimal.RequireFromString("-19.990"),
		Big:      new(big.Int).Lsh(big.NewInt(-3), 70),
		Ratio:    *big.NewRat(1, 3),
		Raw:      json.RawMessage(`{ }`),
		Stamp:    stamped{instant.In(time.FixedZone("IST", 19800)), "me"},
		Born:     date(instant),
		Tags:     []string{},
		Scores:   map[string][]float32{"a": {0.1}},
		Extra:    map[string]any{"a": []any{int64(1<<62 + 1), 1.0, nil, "s"}},
		Daily:    map[time.Time]int{instant: 1},
		Addr:     netip.MustParseAddr("fe80::1%eth0"),
		Tree:     &tree{Children: []tree{{Label: "leaf"}}},
		private:  "p",
	}
}

func newValue[V any](t require.TestingT) *codec.Value[V] {
	c, err := codec.NewValue[V]()
	require.NoError(t, err)
	return c
}

func marshal[V any](t require.TestingT, value V) []byte {
	data, err := newValue[V](t).Marshal(value)
	require.NoError(t, err)
	return data
}

func copyOf[V any](t require.TestingT, value V) V {
	data := marshal(t, value)
	got, err := newValue[V](t).Unmarshal(data)
	require.NoError(t, err)
	clear(data) // The copy must not share it.
	return got
}

func requireKept[V any](t require.TestingT, values ...V) {
	for _, value := range values {
		require.Equal(t, []V{value}, []V{copyOf(t, value)}) // The slices make testify tell nil bytes from empty.
	}
}

func TestRowsAreKept(t *testing.T) {
	requireKept(t, fullRow(), row{})
	requireKept(t, new(fullRow()), &row{}, nil)
	requireKept(t, []byte(nil), []byte{}, []byte{0})
	requireKept(t, map[int]bool(nil), map[int]bool{})
	requireKept(t, new((*int)(nil)), new(new(0)), nil)
	requireKept(t, new([]int(nil)), &[]int{})
	requireKept[int64](t, math.MinInt64, math.MaxInt64)
	requireKept[uint64](t, math.MaxUint64)
	requireKept(t, complex(1, -2))
	requireKept(t, map[[2]int]struct{}{{1, 2}: {}})
	requireKept(t, map[netip.Prefix]net.IP{netip.MustParsePrefix("127.0.0.0/8"): net.IPv4(127, 0, 0, 1)})
	requireKept(t, url.URL{Scheme: "s", User: url.UserPassword("u", "")})
	requireKept(t, struct{ *model }{&model{ID: 1}})
	require.True(t, math.Signbit(copyOf(t, math.Copysign(0, -1))))
	require.True(t, math.IsNaN(copyOf(t, math.NaN())))
}

func TestLargeValuesAreKept(t *testing.T) {
	list, table := make([]int, 200_000), map[int]string{}
	for i := range list {
		list[i], table[i] = i, "v"
	}
	requireKept(t, list)
	requireKept(t, table)
}

func TestRandomValuesAreKept(t *testing.T) {
	type sample struct {
		A int8
		B *uint32
		C map[string][]*float64
		D [3]string
		E [][]byte
		F map[int16]struct{ G, H *bool }
		I float32
	}
	rapid.Check(t, func(t *rapid.T) { requireKept(t, rapid.Make[sample]().Draw(t, "value")) })
}

func TestTimesKeepTheirZones(t *testing.T) {
	for _, name := range []string{"America/New_York", "Europe/Amsterdam", "Etc/GMT+5", "CET", "Local", "UTC"} {
		location, err := time.LoadLocation(name)
		require.NoError(t, err)
		for _, at := range []time.Time{instant, {}, instant.AddDate(-150, 0, 0), instant.AddDate(20_000, 0, 0)} {
			got := copyOf(t, at.In(location))
			require.Equal(t, location.String(), got.Location().String())
			require.Equal(t, at.In(location).String(), got.String())
			require.Equal(t, at.In(location).AddDate(0, 6, 0).String(), got.AddDate(0, 6, 0).String())
		}
	}
	requireKept(t, time.Time{}, time.Now().Round(0), instant.In(time.FixedZone("", -1)))
	requireKept(t, instant.In(time.FixedZone("CET", 3600)), instant.In(time.FixedZone("Local", 60)))
}

func TestLocalTimeOfAnotherZoneKeepsItsWallClock(t *testing.T) {
	got, err := newValue[time.Time](t).Unmarshal([]byte("\x95\x00\x00\xa5Local\xa3XYZ\x3c"))
	require.NoError(t, err)
	require.Equal(t, "1970-01-01 00:01:00 +0001 XYZ", got.String())
}

func requireRefused[V any](t *testing.T, field string) {
	t.Helper()
	_, err := codec.NewValue[V]()
	require.ErrorContains(t, err, field)
	require.Len(t, codec.Shape[V](), 16)
}

func TestTypesThatCannotBeKeptAreRefused(t *testing.T) {
	type inner struct{ Done chan int }
	type digits big.Int
	requireRefused[struct{ Items []map[string]*inner }](t, ".Items[][].Done (chan int)")
	requireRefused[struct{ Hook func() }](t, ".Hook (")
	requireRefused[struct{ Err error }](t, ".Err (")
	requireRefused[struct{ Errs []error }](t, ".Errs[] (")
	requireRefused[struct{ Payload any }](t, ".Payload (")
	requireRefused[struct{ sync.Mutex }](t, ".Mutex (")
	requireRefused[struct{ owner *model }](t, ".owner (")
	requireRefused[struct{ Index map[*int]int }](t, ".Index[key] (")
	requireRefused[struct{ N digits }](t, ".N.abs (")
	requireRefused[struct {
		time.Time
		Hook func()
	}](t, ".Hook (")
	requireRefused[any](t, "interface")
}

// viaJSON has the methods that users of go-redis often write, and a field that leaves no other way.
type viaJSON struct {
	Payload any
	Secret  string `json:"-"`
}

func (v *viaJSON) MarshalBinary() ([]byte, error) { return json.Marshal(v) }

func (v *viaJSON) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		panic("no data")
	}
	return json.Unmarshal(data, v)
}

func requireFails[V any](t *testing.T, value V, reason string) {
	t.Helper()
	_, err := newValue[V](t).Marshal(value)
	require.ErrorContains(t, err, reason)
}

func TestOwnMethodsAreChecked(t *testing.T) {
	requireKept(t, viaJSON{Payload: "text"})
	requireFails(t, viaJSON{Secret: "lost"}, "do not preserve")
	requireFails(t, viaJSON{Payload: math.NaN()}, "failed")
	_, err := newValue[viaJSON](t).Unmarshal([]byte{0xc4, 0})
	require.Error(t, err)
}

func TestValuesThatCannotBeKeptFail(t *testing.T) {
	loop := &tree{}
	loop.Next = loop
	requireFails(t, loop, "cycle")
	loop.Label = strings.Repeat("x", 8<<20)
	requireFails(t, loop, "MiB")

	table := map[string]any{}
	table["a"], table["b"] = table, table
	requireFails(t, table, "cycle")

	requireFails(t, []any{model{}}, "model inside an interface")
	requireFails(t, map[time.Time]int{time.Now(): 1}, "==")
}

func TestDamagedBytesFail(t *testing.T) {
	c, data := newValue[row](t), marshal(t, fullRow())
	for n := range data {
		got, err := c.Unmarshal(data[:n])
		require.Error(t, err)
		require.Zero(t, got)
	}
	_, err := c.Unmarshal(append(data, 0))
	require.Error(t, err)
	_, err = newValue[int8](t).Unmarshal(marshal(t, 128))
	require.Error(t, err)
}

func requireCheapFailure[V any](t *testing.T, data string) {
	t.Helper()
	c := newValue[V](t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := c.Unmarshal([]byte(data))
	runtime.ReadMemStats(&after)
	require.Error(t, err)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20))
}

func TestClaimedLengthsAreNotAllocated(t *testing.T) {
	type nested []nested
	for _, length := range []string{"\x7f\xff\xff\xff", "\xff\xff\xff\xff", "\x00\x0f\xff\xff"} {
		requireCheapFailure[[]row](t, "\xdd"+length+strings.Repeat("\x00", 1<<20))
		requireCheapFailure[map[int]row](t, "\xdf"+length)
		requireCheapFailure[nested](t, strings.Repeat("\xdd"+length, 100_000))
		requireCheapFailure[string](t, "\xdb"+length)
		requireCheapFailure[[]byte](t, "\xc6"+length)
	}
}

// Running services read these bytes: a change needs a new version of the Redis layout.
func TestValueFormat(t *testing.T) {
	const golden = "dc0014940792ce6682a175ce075bcd15c09292ce6682a175ce075bcd15c3a8ff00736563726574910092a0c392d1fed4" +
		"c3c410010200000000000000000000000000039291c403034e16fd9292c000c291c40a03c00000000000000000c40702" +
		"000000010103c4037b207d9295ce6682a175ce075bcd15a0a3495354cd4d58a26d6592ce6682a175ce075bcd159081a1" +
		"6191ca3dcccccd81a161920394920bcf40000000000000019202ca3f800000c09201a1738192ce6682a175ce075bcd15" +
		"01c414fe800000000000000000000000000001657468309193a0c09193a46c656166c0c0a170"
	require.Equal(t, golden, hex.EncodeToString(marshal(t, fullRow())))
}

func TestShape(t *testing.T) {
	type renamed model
	type list []list
	require.Equal(t, "7c9ff85d7b51def2", codec.Shape[model]())
	require.Equal(t, codec.Shape[model](), codec.Shape[renamed]())

	shapes := []string{
		codec.Shape[struct{ A, B int }](), codec.Shape[struct{ B, A int }](), codec.Shape[struct{ A int }](),
		codec.Shape[struct{ A int32 }](), codec.Shape[struct{ A *int }](), codec.Shape[struct{ A []int }](),
		codec.Shape[struct {
			A int `json:"a"`
		}](),
		codec.Shape[[1]int](), codec.Shape[[2]int](), codec.Shape[map[int]int](), codec.Shape[map[string]int](),
		codec.Shape[tree](), codec.Shape[*tree](), codec.Shape[list](),
		codec.Shape[time.Time](), codec.Shape[stamped](),
	}
	for i, shape := range shapes {
		require.NotContains(t, shapes[:i], shape)
	}
}

func FuzzValue(f *testing.F) {
	f.Add(marshal(f, fullRow()))
	f.Add(marshal(f, row{Born: date(instant.Local())}))
	c := newValue[row](f)
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := c.Unmarshal(data)
		if err != nil {
			require.Zero(t, value)
			return
		}
		if data, err = c.Marshal(value); err == nil {
			_, err = c.Unmarshal(data)
			require.NoError(t, err)
		}
	})
}

func BenchmarkValue(b *testing.B) {
	value := model{ID: 7, CreatedAt: instant, UpdatedAt: instant.Local()}
	c, data := newValue[model](b), marshal(b, value)
	b.Run("Marshal", func(b *testing.B) {
		for b.Loop() {
			_, _ = c.Marshal(value)
		}
	})
	b.Run("Unmarshal", func(b *testing.B) {
		for b.Loop() {
			_, _ = c.Unmarshal(data)
		}
	})
}
