#!/bin/sh
# Boots Debian 12's kernel (6.1) under qemu, and there runs the back-end suite,
# the main job on each back end, and the tests that step the clock.
#
# usage: kernel.sh [PATTERN]    PATTERN replaces the choice of tests, as in -run
#
# Needs Debian's qemu-system-x86 and cpio, and apt's package lists.
set -eu
cd "$(dirname "$0")/../.."

for tool in qemu-system-x86_64 cpio; do
	command -v $tool >/dev/null || { echo "kernel.sh: $tool is not installed" >&2; exit 1; }
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

kernel=.cache/kernel/vmlinuz
if [ ! -s $kernel ]; then
	package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image-6\.1\./ { print $2; exit }')
	[ -n "$package" ] || { echo "kernel.sh: apt knows no 6.1 kernel; run apt-get update on Debian 12" >&2; exit 1; }
	(cd "$work" && apt-get download -qq "$package")
	dpkg-deb --fsys-tarfile "$work"/*.deb | tar -xO "./boot/vmlinuz-${package#linux-image-}" >"$work/vmlinuz"
	mkdir -p .cache/kernel
	mv "$work/vmlinuz" $kernel
fi

root=$work/root
mkdir -p "$root/tests"
export CGO_ENABLED=0 GOOS=linux GOARCH=amd64
go build -ldflags=-s -o "$root/init" ./test/rigs/guest
go build -ldflags=-s -o "$root/leasereap" ./cmd/leasereap
go test -c -ldflags=-s -tags rig -o "$root/tests/" ./test/backends ./test

# Emulation is slow, so the default leaves out what no back end has a part in.
suite=$(sed -n 's/^func \(Test[A-Za-z0-9]*\)(t .*/\1/p' test/backends/*_test.go test/watch_test.go \
	test/backend_linux_test.go test/guest_linux_test.go | paste -sd'|')
pattern=${1:-"^($suite|TestScenario15ZombieLosesItsLease|TestLiveOwnerThatLooksDead|TestNeedsNoRoot)\$"}
printf '%s\n' -test.v -test.short -test.parallel=2 -test.timeout=10m "-test.run=$pattern" >"$root/flags"
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"

# qemu's own status says nothing about the tests: only the guest's verdict does.
timeout --foreground 1260 qemu-system-x86_64 -accel tcg -m 1024 -nodefaults -no-reboot \
	-display none -serial stdio -nic none -kernel $kernel -initrd "$work/initrd" \
	-append "console=ttyS0 quiet panic=-1 leasereap.guest=1" </dev/null |
	tee "$work/console" | grep --line-buffered -av '^=== ' || true

grep -aq '^--- ' "$work/console" || { echo "kernel.sh: no test ran" >&2; exit 1; }
grep -aq '^guest: PASS' "$work/console"
