#!/bin/sh
# Boots Debian 12's kernel (6.1) under qemu, and there runs the back-end suite,
# the main job on each back end, and the tests that step the clock.
#
# usage: kernel.sh [PATTERN]    PATTERN replaces the choice of tests, as in -run
#
# Needs Debian 12, and its qemu-system-x86 and cpio.
set -eu
cd "$(dirname "$0")/../.."
. test/rigs/guest/boot.sh

# Emulation is slow, so the default leaves out what no back end has a part in.
suite=$(tests_in test/backends/*_test.go test/plain/watch_test.go test/*/backend_linux_test.go test/guest/*_test.go)
suite="$suite|TestScenario15ZombieLosesItsLease|TestLiveOwnerThatLooksDead|TestNeedsNoRoot"
test_in_guest amd64 linux-image-amd64 ttyS0 "${1:-^($suite)\$}" qemu-system-x86_64
