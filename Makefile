VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
FUZZTIME ?= 10s
RACE ?= -race

# The linter on the PATH if it has this version, and otherwise a copy in bin/.
LINT_VERSION := 2.12.2
LINT = $(if $(findstring $(LINT_VERSION),$(shell golangci-lint version --short 2>/dev/null)),golangci-lint,bin/golangci-lint)

.PHONY: build run test clients lint bench fuzz clean

# Writes bin/caracal.
build:
	CGO_ENABLED=0 go build -ldflags "-X github.com/caracal-proxy/caracal/internal/version.stamp=$(VERSION)" -o bin/caracal .

# Serves a sample shop from two throwaway servers, until Ctrl-C.
run: build
	@go build -o bin/demo ./internal/demo
	@bin/demo

# CARACAL_TEST_SERVER=mysql or mariadb chooses the server; RACE= turns the race detector off.
test:
	go run ./internal/sandbox/install
	CGO_ENABLED=1 go test $(RACE) -timeout 20m $(TESTFLAGS) ./...

# Lints and runs the programs in test/clients, each of which uses a real driver.
clients:
	go test -tags clients -count=1 -parallel 3 $(TESTFLAGS) ./test/clients

lint:
	@test $(LINT) = golangci-lint || $(LINT) version --short 2>/dev/null | grep -qF $(LINT_VERSION) || \
		GOBIN="$(CURDIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
	$(LINT) run
	go vet ./...

# make bench BENCHFLAGS=-h lists the options.
bench: build
	@go build -o bin/bench ./bench
	@bin/bench $(BENCHFLAGS)

# Runs every fuzz target for FUZZTIME.
fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz[[:alnum:]_]*' . | sed 's/:func / /' | while read -r file target; do \
		echo "$$target"; go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$$(dirname "$$file")" || exit 1; \
	done

clean:
	rm -rf bin
