package main

var (
	histories  = test{"./internal/proof", "TestHistories"}
	soak       = test{"./internal/proof", "TestSoak"}
	gateModel  = test{".", "TestModelGate"}
	guardModel = test{"./internal/admit", "TestGuardModel"}
)

var mutants = []mutant{
	// Writes.
	{"fence: an overtaken load is stored", "mutex.go",
		"f.discard || overtaken || stored", "f.discard || overtaken && false || stored", histories},
	{"fence: later callers join an overtaken load", "mutex.go",
		"CompareAndSwap(phaseBegun, phaseOvertaken)", "Load() == phaseBegun", histories},
	{"fence: Clear spares the loads under way", "write.go",
		"f.fence(false, s.lag.all)", "", histories},
	{"Clear: the entries go before the flights", "write.go",
		"would stay.\n\tc.eachShard(", "would stay.\n\tdefer c.eachShard(",
		test{".", "TestModelLoadThatLandsInTheMiddleOfClearIsNotKept"}},
	{"Clear: absent keys stay absent", "write.go", "c.absent.Clear()", "", histories},
	{"Set: an overwritten value keeps its old life", "internal/store/value.go",
		"atomic.StoreInt64((*int64)(&e.due), int64(due))", "_ = due",
		test{".", "TestSetOfAPointerAllocatesNothingAndStartsANewLife"}},
	{"Set: an overwritten entry keeps its old value", "internal/store/value.go",
		"atomic.StorePointer(", "func(*unsafe.Pointer, unsafe.Pointer) {}(", histories},
	{"ReplicaLag: an early result is kept", "commit.go", "o.life = lagging(o.life, f.lag.until)", "", histories},

	// Loads.
	{"flight: memory is not checked again under the lock", "board.go",
		"c.values.Find(r.hash, r.key) == r.entry &&", "", histories},
	{"flight: absent keys are not checked again under the lock", "board.go",
		"c.absent.Find(r.hash, r.key) == r.absence", "true",
		test{".", "TestCallerThatPausedAfterFindingNoNegativeEntryDoesNotLoadAgain"}},
	{"flight: a bell that may yet ring is used again", "wait.go",
		"case <-q.ctx.Done():", "case <-q.ctx.Done(): r.bell.recycle(c.spareBells)",
		test{".", "TestLandingOfALoadThatItsCallerLeftWakesNobodyElse"}},
	{"flight: a key has any number of loads", "mutex.go", "overtaken >= maxFlights", "overtaken < 0", histories},
	{"batch: an overtaken load is tried again", "mutex.go",
		"return f.phase.CompareAndSwap(phaseBegun, phaseWaiting)", "return true",
		test{"./internal/proof", "TestOvertakenKeyOfAFailedBatchIsLoadedOnce"}},
	{"TTL: it starts when the load ends", "batch.go",
		"lifeOf(o.ttl, began, took)", "lifeOf(o.ttl, began.Add(took), took)", histories},
	{"TTL: the stale window has no end", "degrade.go",
		"entry == nil || now >= servableUntil(entry, c.opts.StaleIfError)", "entry == nil", histories},

	// The gate.
	{"gate: keys announced during a rebuild are dropped", "gate.go",
		"older: g.announcements.Load().newer", "", gateModel},
	{"gate: writes are not announced", "write.go", "c.gate.announce(c.gateID(key, hash))", "", histories},
	{"gate: Clear leaves it shut", "write.go", "c.gate.reset(fleet)", "", histories},
	{"gate: a failed scan is used", "scan.go", "\tif err != nil {\n\t\treturn nil, err\n\t}\n", "_ = err\n", gateModel},
	{"gate: an old scan is used", "gate.go", "s != nil && g.clock.Before(s.usableUntil)", "s != nil", gateModel},
	{"gate: deleted keys are never forgotten", "rebuild.go", "g.dropOlder()", "", gateModel},

	// The guard.
	{"guard: a failed call keeps its slot", "internal/admit/call.go",
		"\tt.vacate(c)\n", "if outcome != Failed { t.vacate(c) }\n", guardModel},
	{"guard: an abandoned call keeps its slot", "internal/admit/call.go",
		"t.abandoned < t.cfg.MaxLoads", "false", test{"./internal/admit", "TestAbandonedCalls"}},
	{"guard: one call too many", "internal/admit/dispatch.go",
		"!t.breaker.open && t.busy < t.cfg.MaxLoads", "!t.breaker.open && t.busy <= t.cfg.MaxLoads", histories},
	{"guard: the rate is not kept", "internal/admit/dispatch.go", "q == nil || !t.mayStart()", "q == nil", guardModel},
	{"guard: nothing is shed after MaxWait", "internal/admit/dispatch.go", "t.shedLate(&lane.callers)", "", guardModel},
	{"guard: a nested load borrows no slot", "internal/admit/dispatch.go",
		"\tt.lendSlots()\n", "", test{"./internal/admit", "TestChainsOfNestedLoadsNeverWait"}},
	{"breaker: it never closes", "internal/admit/breaker.go",
		"t.moveBreaker(false)", "", test{"./internal/admit", "TestBreakerOpensInAnOutageAndClosesAfterIt"}},
	{"breaker: bad keys open it", "internal/admit/breaker.go",
		"case len(unheard) == 0:", "case true:", test{"./internal/admit", "TestBadKeysNeverOpenTheBreaker"}},

	// Bounds.
	{"bounds: the table of absent keys has none", "cache.go",
		"c.absent = store.New[K, struct{}](c.hasher, aside)",
		"c.absent = store.New[K, struct{}](c.hasher, store.Config{Clock: c.clock})", soak},
	{"bounds: flights are never freed", "commit.go",
		"e.shard.flights.remove(f)", "e.shard.flights.remove(f); time.AfterFunc(time.Hour, func() { f.landed = true })",
		soak},

	// The fleet.
	{"fleet: a fill is taken without its lease", "redistier/lua/settle.lua",
		"  if not stands or", "  if verb == 'F' and not lease then\n" +
			"    save(grow, key, entry, {[recordField] = sub(order, 42)})\n    return true\n  end\n  if not stands or",
		test{"./redistier", "TestOvertakenLoadIsCachedNowhere"}},
	{"fleet: a release ends any lease", "redistier/lua/settle.lua",
		"lease and tokenOf(lease) == sub(order, 2, 25)", "lease",
		test{"./redistier", "TestLateReleaseSparesTheNextLease"}},
	{"fleet: a gap in the log is not noticed", "redistier/follow.go",
		"p.reset = p.gap", "", test{"./redistier", "TestDamagedLogResets"}},
	{"fleet: not-found does not wait for the log", "resolve.go",
		"c.link != nil && q.trust != synced", "false", test{"./redistier", "TestAnnouncedRowIsNeverDenied"}},
}
