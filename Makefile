MODULES := . examples bench
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# each runs a command in every module.
each = @set -e; for module in $(MODULES); do echo "$$module: $(1)"; (cd $$module && $(1)); done

.PHONY: demo test check cross lint histories chaos soak mutate bench bench-wide bench-traces bench-fleet storm

## demo: the three failures, a cold start and an outage, on SQLite. SVG=file also draws them.
demo:
	cd examples && go run ./demo $(if $(SVG),-svg $(abspath $(SVG)))

## test: every module's tests. The race detector needs a C compiler, so it is on where there is one.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
test:
	$(call each,go test $(RACE) ./...)

## check: build and vet every module.
check:
	$(call each,go build ./... && go vet ./...)

## cross: vet, tests too, for the other platforms.
cross:
	for target in linux/386 linux/arm64 darwin/arm64 windows/amd64; do \
		GOOS=$${target%/*} GOARCH=$${target#*/} go vet ./... || exit 1; done

## histories, chaos, soak, mutate: the long checks of docs/testing.md. chaos and mutate need redis-server.
histories:
	LEVEE_HISTORIES=100000 go test -v -count 1 -timeout 0 -run 'TestHistories' ./internal/proof

chaos:
	LEVEE_REQUIRE_SERVERS=1 LEVEE_FAULTS=1000 go test -v -count 1 -timeout 0 -run TestChaos ./redistier

soak:
	LEVEE_SOAK=10m go test -v -count 1 -timeout 0 -run TestSoak ./internal/proof

mutate:
	go run ./internal/proof/mutate

## lint: golangci-lint on every module.
lint:
	$(call each,$(GOLANGCI_LINT) run ./...)

## bench: speed and memory beside other caches.
bench:
	cd bench && go run ./speed

## bench-wide: every method, size and option, and readers' latency during upkeep.
bench-wide:
	cd bench && go run ./wide

## bench-traces: miss ratios on the traces in TRACES=folder, or on synthetic workloads.
bench-traces:
	cd bench && go run ./traces $(abspath $(TRACES))

## bench-fleet: the Redis tier beside other clients. It needs redis-server.
bench-fleet:
	cd bench && go run ./fleet

## storm: what reaches the database under each failure, beside other caches.
storm:
	cd bench && go run ./storm
