package main

import "github.com/levee/levee/bench/internal/workload"

const syntheticCapacity = 2000

// synthetic returns workloads that each defeat some eviction policy, sized around the given capacity.
func synthetic(capacity int) []trace {
	requests, population := 250*capacity, 50*capacity
	zipf := workload.Zipf(requests, workload.Keys(population, func(i int) int { return i }))
	random := workload.Rand(3)
	loop := func(i int) int { return i % (capacity * 3 / 2) }
	// Each new key is read a few times soon after it appears, and then never again.
	recent := func(i int) int { return population + i/4 + int(random.ExpFloat64()*float64(capacity)/2) }

	build := func(name string, key func(i int) int) trace {
		keys := workload.Keys(requests, func(i int) uint32 { return uint32(key(i)) })
		return trace{name: name, keys: keys, capacities: []int{capacity / 4, capacity}}
	}
	return []trace{
		build("zipf", func(i int) int { return zipf[i] }),
		build("zipf-scans", func(i int) int {
			if scanning := i/(5*capacity)%4 == 3; scanning {
				return population + i
			}
			return zipf[i]
		}),
		build("zipf-shifts", func(i int) int { return i/(25*capacity)*population + zipf[i] }),
		build("loop", loop),
		build("recent", recent),
		build("phases", func(i int) int {
			switch i / (requests / 6) % 3 {
			case 0:
				return zipf[i]
			case 1:
				return recent(i)
			default:
				return population/2 + loop(i)
			}
		}),
	}
}
