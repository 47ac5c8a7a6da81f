SKEWPROXY_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/skewproxy-dev
export SKEWPROXY_TOOLS
LINT := $(SKEWPROXY_TOOLS)/lint/bin
E2E := go test -count=1 -vet=off -parallel 12 -timeout 25m
# Every build shares one cache with the release build.
export GOFLAGS += -trimpath
export CGO_ENABLED := 0
# The seed of the property tests. With 0, each run draws a new one.
export RAPID_SEED ?= 1

.PHONY: build test tools lint unit cross e2e docs bench cases verdicts

build:
	go build -o bin/skewproxy ./cmd/skewproxy

test: tools lint unit cross e2e

tools:
	scripts/install-tools.sh

lint: tools
	for module in . drivers/go e2e examples/extension; do (cd $$module && $(LINT)/golangci-lint run ./...) || exit; done
	cd drivers/js && npm run --silent lint && npm run --silent typecheck
	cd drivers/python && $(LINT)/ruff check . && $(LINT)/mypy
	mvn -B -q -N -f drivers/java checkstyle:check

unit:
	CGO_ENABLED=1 go test -race -vet=off ./...
	cd drivers/go && go test -vet=off ./...

# Nothing is optimised, since this only proves that the code compiles.
cross:
	for os in darwin windows; do GOOS=$$os go build -gcflags="all=-N -l -dwarf=false" -o /dev/null ./cmd/skewproxy || exit; done

# The packages that start JVMs go one at a time and at a low priority, beside the
# others, so that they starve no client which has a lock to renew.
JVM_TESTS := apache|java|service
e2e: tools
	cd e2e && { \
	  nice -n 10 $(E2E) -p 1 $$(go list ./... | grep -E '/($(JVM_TESTS))$$') & \
	  $(E2E) -p 3 $$(go list ./... | grep -vE '/($(JVM_TESTS))$$'); status=$$?; \
	  wait $$! && exit $$status; }

cases: tools
	scripts/cases.sh $(RUNS)

verdicts: tools
	cd e2e && SKEWPROXY_FULL=1 go test -count=1 -vet=off -timeout 60m -v ./verdicts $(VERDICTS)

bench: tools
	cd e2e && go run ./bench $(BENCH)

docs:
	go test ./internal/scenario/reference -update
	go generate ./internal/scenario/schema
