# `make test` needs only Go. Each test-* rig says what more it needs; .ci/run
# installs all of that on Debian and runs them.

VERSION ?= $(shell git describe --tags --match 'v[0-9]*' --always --dirty 2>/dev/null || echo devel)
GOBUILD := CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.stamp=$(VERSION)'
RIG     := go test -tags rig -count=1
TARGETS := linux/amd64 linux/arm64 android/arm64 darwin/arm64 darwin/amd64 windows/amd64

# Tools stay out of go.mod, and are built once into .cache.
TOOLS := $(CURDIR)/.cache
LINT  := $(TOOLS)/golangci-lint-v2.15.0/golangci-lint
NFPM  := $(TOOLS)/nfpm-v2.48.0/nfpm

.PHONY: build test lint demo dist bench soak simulate simulate-bugs clean
.PHONY: test-race test-node test-programs test-agents test-package test-chaos test-kernel test-arm64 test-guest test-pipelines test-wine test-android test-macos-logic

build:
	$(GOBUILD) -o bin/leasereap ./cmd/leasereap

test:
	go test ./...

lint: $(LINT)
	@set -e; for target in linux/amd64 android/arm64 darwin/arm64 windows/amd64; do \
		echo "lint $$target"; \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} $(LINT) run ./...; \
	done

# git, zip, GNU tar, umoci, jq and npm. TARGETS=linux/amd64 builds for one platform.
dist: $(NFPM)
	VERSION='$(VERSION)' GOBUILD="$(GOBUILD)" NFPM='$(NFPM)' .ci/dist $(TARGETS)

# What is made from the presets' TOML: their Go, and the page of programs.
.PHONY: presets
presets:
	cd leases/formats && go run ./internal/compile
	go run ./docs/programs docs/programs.md

# The reference of commands is made from their help.
.PHONY: reference
reference:
	go test ./cmd/leasereap -run TestReference -update

demo: build
	@sh test/demo.sh bin/leasereap

# A C compiler, procps and util-linux; root for eBPF and netlink. About 20 minutes.
# BENCH=-quick only shows that it runs, and BENCH=latency picks one part.
bench: build
	test/rigs/macos-logic.sh -build bin/leasereap-macos-logic
	go run ./test/bench -macos $(CURDIR)/bin/leasereap-macos-logic $(BENCH)

# Root.
SOAK ?= 10m
soak:
	SOAK=$(SOAK) $(RIG) -timeout 0 -v -run TestSoak ./test/root

# A million take about 5 minutes on 2 CPUs. SEED is the first seed.
HISTORIES ?= 1000000
SEED      ?= 1
simulate:
	go test -count=1 -timeout 0 -v -run TestSeeds ./leases/internal/simulation -histories $(HISTORIES) -seed $(SEED)

# Puts each of the simulation's deliberate bugs into the source, to see it caught.
simulate-bugs:
	$(RIG) -v -run TestDeliberateBugs ./leases/internal/simulation

clean:
	rm -rf bin dist

# A C compiler. The binary under test has the detector too. This leaves out the simulation,
# which has one goroutine, the tests that only repeat short runs of the binary, and the read of
# a 40 MB cell, which the detector makes as slow as a hung filesystem.
test-race:
	CGO_ENABLED=1 go test -race -skip '$(NO_RACE)' ./...
NO_RACE := ^Test(Seeds|Scripts|CommandLine|Presets|AnotherModule.*|Scan.*|.*KillAtEach.*|.*InALowerLayer|WrappersEndBy.*|EveryPreset.*|EveryCommand.*|LargeCell.*)$$

# Node and npm.
test-node:
	$(RIG) -run TestProperLockfile ./test/programs

# xvfb, chromium, nginx, redis-server, sqlite3, bindfs, rsyslog, systemd and man-db.
test-programs:
	$(RIG) -run TestProgram ./test/programs

# Root, micromamba, curl, git, gnupg, chromium, firefox-esr, emacs-nox, ruby-rack, ruby-webrick,
# gunicorn, postgresql-15 and r-base-core. The script installs the other programs into .cache.
# GIT_OPERATIONS=20000 and GIT_KILLS=200 give the figures of docs/internals/performance.md.
test-agents:
	test/rigs/agents.sh
	$(RIG) -timeout 40m -run TestAgent ./test/programs

# Root and prometheus. The OpenTelemetry Collector is built into .cache.
test-pipelines:
	test/rigs/collector/build.sh
	$(RIG) -run TestPipeline ./test/programs

# Root, dpkg, rpm, unzip and skopeo; Node 22.15 or later, on PATH or from test-agents.
test-package: dist
	$(RIG) ./test/release

# Root and a C compiler. ROUNDS is for each crash loop: all of them take about 30
# minutes, and CI runs 500.
ROUNDS ?= 100000
test-chaos:
	ROUNDS=$(ROUNDS) $(RIG) -timeout 0 -v -run TestChaos ./test/root

# qemu-system-x86 and cpio: Debian's own kernel, and steps of its clock.
test-kernel:
	test/rigs/kernel.sh

# Root, qemu-system-x86, mmdebstrap, e2fsprogs and micromamba: systemd, Docker, podman and a
# kubelet, a reboot and a power cut, in a Debian guest that is built into .cache.
test-guest: dist
	$(RIG) -timeout 40m -v -run TestMachine ./test/rigs/debian

# qemu-system-arm and cpio: linux/arm64 on its own kernel.
test-arm64:
	test/rigs/arm64.sh

# wine, clang and binutils-mingw-w64-x86-64.
test-wine:
	test/rigs/wine.sh

# Linux, and bash.
test-macos-logic:
	test/rigs/macos-logic.sh

# qemu-user-static and libc6-arm64-cross.
test-android:
	test/rigs/android.sh

include bpf/generate.mk

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(NFPM):
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
