# `make test` needs only Go. Each test-* rig says what more it needs; .ci/run
# installs all of that on Debian and runs them.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
GOBUILD := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.stamp=$(VERSION)'
RIG     := go test -tags rig -count=1
TARGETS := linux/amd64

# Tools stay out of go.mod, and are built once into .cache.
TOOLS := $(CURDIR)/.cache
LINT  := $(TOOLS)/golangci-lint-v2.15.0/golangci-lint

.PHONY: build test lint demo clean test-node

build:
	$(GOBUILD) -o bin/leasereap ./cmd/leasereap

test:
	go test ./...

lint: $(LINT)
	@set -e; for target in $(TARGETS); do \
		echo "lint $$target"; \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} $(LINT) run ./...; \
	done

demo: build
	@sh test/demo.sh bin/leasereap

clean:
	rm -rf bin dist

# Node and npm.
test-node:
	$(RIG) -run TestProperLockfile ./test

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
