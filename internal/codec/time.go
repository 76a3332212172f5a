package codec

import (
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinylib/msgp/msgp"
)

var errZone = errors.New("a time's zone is not in this host's zone database, or has other rules there")

// isTime is also true of types such as `type Date time.Time`.
func isTime(t reflect.Type) bool { return t.ConvertibleTo(reflect.TypeFor[time.Time]()) }

func timeAt(v reflect.Value) *time.Time { return (*time.Time)(v.Addr().UnsafePointer()) }

const (
	utcItems   = 2 // seconds and nanoseconds
	zonedItems = 5 // and the location, the abbreviation and the offset
)

// zone is a time's location, and what that meant at its instant.
type zone struct {
	// location is a name from the zone database, localZone, or fixedZone.
	location     string
	abbreviation string
	offset       int
}

const localZone, fixedZone = "Local", ""

// timeCoder keeps the location, which time.Time's own encodings reduce to an offset.
var timeCoder = orNil(coder{
	encode: func(e *encoder, v reflect.Value) {
		t := *timeAt(v)
		items := zonedItems
		if t.Location() == time.UTC {
			items = utcItems
		}
		e.arrayHeader(items)
		e.integer(t.Unix())
		e.integer(int64(t.Nanosecond()))
		if items == utcItems {
			return
		}
		z := zoneOf(t)
		if z.location != localZone && z.location != fixedZone {
			_, err := z.apply(t)
			e.fail(err)
		}
		e.out = msgp.AppendString(msgp.AppendString(e.out, z.location), z.abbreviation)
		e.integer(int64(z.offset))
	},
	decode: func(d *decoder, v reflect.Value) {
		items := read(d, msgp.ReadArrayHeaderBytes)
		seconds, nanoseconds := read(d, msgp.ReadInt64Bytes), read(d, msgp.ReadUint32Bytes)
		d.require(nanoseconds < 1e9 && (items == utcItems || items == zonedItems))
		t := time.Unix(seconds, int64(nanoseconds)).UTC()
		if items == zonedItems {
			t = readZone(d, t)
		}
		*timeAt(v) = t
	},
})

func readZone(d *decoder, t time.Time) time.Time {
	location, abbreviation, offset := read(d, msgp.ReadStringZC), read(d, msgp.ReadStringZC), read(d, msgp.ReadIntBytes)
	if string(location) == localZone { // the usual case allocates nothing
		if name, seconds := t.Local().Zone(); name == string(abbreviation) && seconds == offset {
			return t.Local()
		}
	}
	t, err := zone{string(location), string(abbreviation), offset}.apply(t)
	d.fail(err)
	return t
}

func zoneOf(t time.Time) zone {
	z := zone{location: t.Location().String()}
	z.abbreviation, z.offset = t.Zone()
	if t.Location() == time.Local {
		z.location = localZone
	} else if start, end := t.ZoneBounds(); start.IsZero() && end.IsZero() && z.location == z.abbreviation {
		z.location = fixedZone
	}
	return z
}

// apply moves t to the zone. Where this host's local zone is not the writer's, t keeps the writer's wall clock.
func (z zone) apply(t time.Time) (time.Time, error) {
	if z.location != fixedZone {
		location, err := loadLocation(z.location)
		if err != nil {
			return t, errZone
		}
		t = t.In(location)
		if abbreviation, offset := t.Zone(); abbreviation == z.abbreviation && offset == z.offset {
			return t, nil
		}
		if z.location != localZone {
			return t, errZone
		}
	}
	return t.In(time.FixedZone(z.abbreviation, z.offset)), nil
}

// maxLocations is above the size of the zone database. It is needed because a name has endless spellings.
const maxLocations = 2048

var (
	locations     sync.Map // from name to *time.Location
	locationCount atomic.Int64
)

// loadLocation spares the file read of time.LoadLocation.
func loadLocation(name string) (*time.Location, error) {
	cached, _ := locations.Load(name)
	if location, ok := cached.(*time.Location); ok {
		return location, nil
	}
	location, err := time.LoadLocation(name)
	if err == nil && name != localZone && locationCount.Add(1) <= maxLocations {
		locations.Store(name, location)
	}
	return location, err
}
