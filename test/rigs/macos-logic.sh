#!/bin/bash
# Runs the macOS logic and its black-box tests on Linux, through a build overlay. Linux still stands in
# for the kernel: pidfd for kqueue, inotify behind fsnotify, and /proc for libproc and sysctl.
# Arguments go to go test. With -build FILE it only builds the binary.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
declare -A overlay

# edit FILE SCRIPT changes the overlay's copy of FILE with sed, and fails if that changes nothing.
edit() {
	local copy=$work/${1//\//-} before
	before=$(cat "${overlay[$1]:-$1}")
	sed -E "$2" <<<"$before" >"$copy"
	[ "$before" != "$(cat "$copy")" ] || { echo "macos-logic.sh: '$2' no longer fits $1" >&2; exit 1; }
	overlay[$1]=$copy
}

# adopt FILE... builds files that are not for Linux.
adopt() {
	for file; do
		local name=${file%/*}/mac-${file##*/}
		name=${name/_darwin/}
		overlay[$file]=
		overlay[$name]=$work/${name//\//-}
		sed '/^\/\/go:build/d' "$file" >"${overlay[$name]}"
	done
}
drop() { for file; do overlay[$file]=; done; }

files() {
	GOOS=$1 go list -f '{{$d := .Dir}}{{range .GoFiles}}{{$d}}/{{.}} {{end}}{{range .TestGoFiles}}{{$d}}/{{.}} {{end}}' "${@:2}" | tr ' ' '\n' | sed "/^$/d; s|^$PWD/||" | sort
}

# These packages are wholly as on macOS.
packages=(./watcher ./leases/internal/{notify,presence,store} ./test/plain ./test/internal/{rig,suite})
# shellcheck disable=SC2046 # no name has a space
drop $(comm -23 <(files linux "${packages[@]}") <(files darwin "${packages[@]}"))
# shellcheck disable=SC2046
adopt $(comm -13 <(files linux "${packages[@]}") <(files darwin "${packages[@]}"))
drop leases/internal/dirfd/{attribute,names,socket}_linux.go cmd/leasereap/internal/child/{await,lockholder,pid1}_linux.go
adopt leases/internal/dirfd/{attribute_other,names_other,names_darwin,socket_darwin}.go cmd/leasereap/internal/child/{await,lockholder,pid1}_other.go

edit cmd/leasereap/internal/config/config.go 's|(\w+), err := os.UserConfigDir\(\)|\1, err := os.UserHomeDir(); \1 += "/Library/Application Support"|'
for file in watcher/internal/{chain/native,pidfd/pidfd}_linux.go; do edit "$file" 's/"pidfd"/"kqueue"/'; done
edit leases/internal/dirfd/lease_linux.go 's/^func setLease.*/& if true { return errors.ErrUnsupported }/'
edit watcher/process/nested_linux.go 's/^func Nested.*/& if true { return nil, nil }/'
edit watcher/process/machine_linux.go 's/m, err := staticFacts\(\)/&; m = Machine{ID: "this-mac", Boot: m.Boot}/'
edit watcher/process/machine_linux.go 's/; !mounted.IsZero\(\)/; false/'
for file in "${!overlay[@]}" $(git grep -l runtime.GOOS -- '*.go' ':!*/table/locks_unix.go'); do
	source=${overlay[$file]-$file}
	if [ -n "$source" ] && grep -q 'runtime.GOOS' "$source" && ! grep -q '^var _ = runtime.GOOS' "$source"; then
		edit "$file" 's/runtime\.GOOS/string("darwin")/g; $a var _ = runtime.GOOS'
	fi
done

for file in "${!overlay[@]}"; do printf '"%s":"%s"\n' "$file" "${overlay[$file]}"; done | paste -sd, | sed 's/.*/{"Replace":{&}}/' >"$work/overlay.json"
export CGO_ENABLED=0 LEASEREAP_BIN=$work/leasereap
if [ "${1:-}" = -build ]; then
	go build -overlay "$work/overlay.json" -o "$2" ./cmd/leasereap
	exit
fi
go build -overlay "$work/overlay.json" -o "$LEASEREAP_BIN" ./cmd/leasereap
chmod 755 "$work"
go test -overlay "$work/overlay.json" -vet=off -count=1 ./leases/internal/notify ./test/plain "$@"
