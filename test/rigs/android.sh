#!/bin/sh
# Tests the android/arm64 binary under qemu-user. Arguments go to the test binary:
# test/rigs/android.sh -test.run AndroidHold -test.v
# Needs root, and Debian's qemu-user-static and libc6-arm64-cross. The tests of
# commands that start the binary again need Linux 6.7.
set -eu
cd "$(dirname "$0")/../.."

loader=/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1
if ! qemu=$(command -v qemu-aarch64-static) || [ ! -e "$loader" ]; then
	echo "android.sh: install qemu-user-static and libc6-arm64-cross" >&2
	exit 1
fi

# Outside the checkout, because the tests run both binaries under other uids.
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
umask 022
chmod 755 "$root"
mkdir -p "$root/system/bin"
# The binary needs no library, so glibc's loader can stand in for Android's.
cp "$loader" "$root/system/bin/linker64"
ln -s "$qemu" "$root/qemu"
CGO_ENABLED=0 GOOS=android GOARCH=arm64 go build -trimpath -o "$root/leasereap" ./cmd/leasereap
go test -tags rig -c -o "$root/test" ./test/android

cd test/android
LEASEREAP_ANDROID_ROOT=$root LEASEREAP_BIN=$root/leasereap \
	"$root/test" -test.timeout=10m "$@"
