# The eBPF objects are committed, so that `go build` needs no compiler for them.
# Other versions of clang give other bytes.

BPF_CC    ?= clang-14
BPF_STRIP ?= llvm-strip-14
BPF2GO     = cd bpf && go run github.com/cilium/ebpf/cmd/bpf2go -cc $(BPF_CC) -strip $(BPF_STRIP) \
	-go-package bpf -tags 'linux,!android' -no-global-types -cflags '-Wall -Werror'

.PHONY: generate check-generated

generate:
	$(BPF2GO) exit exit.c

check-generated:
	@set -e; fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; \
	$(BPF2GO) -output-dir "$$fresh" exit exit.c; \
	for file in "$$fresh"/*; do \
		cmp "$$file" "$${file##*/}" || { echo "bpf/$${file##*/} is out of date: run make generate" >&2; exit 1; }; \
	done
