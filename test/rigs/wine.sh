#!/bin/sh
# Runs the Windows build and its tests under Wine, in a prefix of their own.
# Arguments go to each test binary: test/rigs/wine.sh -test.run Scenario -test.v
# PACKAGES narrows the packages. Wine's sharing rules are looser than those of
# Windows, so a pass here does not stand in for a run there.
set -eu
cd "$(dirname "$0")/../.."

for tool in wine wineserver clang x86_64-w64-mingw32-ld flock; do
	command -v $tool >/dev/null || {
		echo "wine.sh: no $tool; on Debian, install wine, wine64, clang and binutils-mingw-w64-x86-64" >&2
		exit 1
	}
done

cache=$PWD/.cache/wine
mkdir -p "$cache/bin"
# Two runs would stop each other's server.
exec 9>"$cache/lock"
flock 9

export WINEPREFIX="$cache/prefix" WINEARCH=win64 WINEDEBUG=-all
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
unset DISPLAY WAYLAND_DISPLAY
# Wine links the prefix's folders into HOME. With random addresses, about one start in
# 1,000 fails, because the heap lies where Wine has to map Windows's shared data.
in_prefix() { HOME=$cache setarch -R "$@" 9>&-; }
trap 'in_prefix wineserver -k || :; in_prefix wineserver -w' EXIT
trap 'exit 130' INT TERM

system32=$WINEPREFIX/drive_c/windows/system32
if [ ! -f "$system32/bcryptprimitives.dll" ]; then
	rm -rf "$WINEPREFIX"
	in_prefix wine wineboot -i
	clang --target=x86_64-w64-mingw32 -O -c -o "$cache/shim.o" test/rigs/bcryptprimitives.c
	x86_64-w64-mingw32-ld -shared -e 0 -o "$system32/bcryptprimitives.dll" "$cache/shim.o" "$system32/advapi32.dll"
fi
rm -rf "$WINEPREFIX/drive_c/users/"*/Temp/*

# Wine 8 answers os.RemoveAll's way of deleting with an error that Go does not
# fall back on. This file, laid into each package under test, selects the older
# way, so that t.TempDir can clean up.
overlay() {
	cat >"$cache/remove.go" <<GO
package $(go list -f '{{.Name}}' "$1")

import _ "unsafe"

//go:linkname deleteatFallback internal/syscall/windows.TestDeleteatFallback
var deleteatFallback bool

func init() { deleteatFallback = true }
GO
	printf '{"Replace":{"%s":"%s"}}\n' "$1/wine_test.go" "$cache/remove.go" >"$cache/overlay.json"
}

export GOOS=windows GOARCH=amd64 CGO_ENABLED=0
go build -o "$cache/bin/leasereap.exe" ./cmd/leasereap
export CI=true LEASEREAP_BIN="Z:$cache/bin/leasereap.exe"

# shellcheck disable=SC2086 # PACKAGES is a list
packages=$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.Dir}}{{end}}' ${PACKAGES:-./test/... ./watcher/... ./leases/...})
# What Wine 8 cannot do. It makes neither symlinks nor junctions,
skip=ReparsePoint
# and it refuses the placeholder that SQLite reserves with VirtualAlloc2.
skip="$skip|^TestCodev|^TestDeclaredRowFormat$|^TestCompositeKey|^TestPresets$/^(codev|openclaw-lease)"
# It does not tell who has a port, and is too slow to poll hundreds of projects.
skip="$skip|^TestFixNamesWhoHasAPort$|^TestRunningSessionKeeps|^TestOwedEventOutlasts"
status=0
while read -r dir; do
	name=${dir#"$PWD"/}
	exe=$cache/bin/$(echo "$name" | tr / -).test.exe
	echo "== $name"
	overlay "$dir"
	go test -c -vet=off -ldflags=-checklinkname=0 -overlay "$cache/overlay.json" -o "$exe" "$dir" &&
		(cd "$dir" && in_prefix wine "$exe" -test.timeout=10m -test.skip="$skip" "$@" </dev/null) || status=1
done <<LIST
$packages
LIST
exit $status
