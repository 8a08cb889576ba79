# shellcheck shell=sh
# What kernel.sh and arm64.sh share. They source it at the root of the checkout.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
umask 022

fail() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# tests_in FILE... prints the names of the files' tests, as alternatives for -run.
tests_in() { sed -n 's/^func \(Test[A-Za-z0-9]*\)(t .*/\1/p' "$@" | paste -sd'|'; }

# fetch_kernel ARCH METAPACKAGE FILE saves the Linux 6.1 that the package depends on.
# apt gets a state of its own, so the machine needs neither ARCH nor package lists.
fetch_kernel() {
	mkdir -p "$work/apt/lists/partial" "${3%/*}"
	cat >"$work/apt/config" <<CONFIG
#clear APT::Architectures;
#clear APT::Update;
APT::Architecture "$1";
APT::Architectures { "$1"; };
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::State "$work/apt";
Dir::State::status "/dev/null";
Dir::Cache "$work/apt";
CONFIG
	apt-get -c "$work/apt/config" update -qq
	package=$(apt-cache -c "$work/apt/config" depends "$2" | awk '/Depends: linux-image-6\.1\./ { print $2; exit }')
	[ -n "$package" ] || fail "apt knows no 6.1 kernel for $1; this needs Debian 12"
	(cd "$work" && apt-get -c "$work/apt/config" download -qq "$package")
	dpkg-deb --fsys-tarfile "$work"/*.deb | tar -xO "./boot/vmlinuz-${package#linux-image-}" >"$work/vmlinuz"
	mv "$work/vmlinuz" "$3"
}

# make_initrd ARCH PATTERN packs the binary, and the tests with PATTERN as their -run.
make_initrd() (
	root=$work/root
	mkdir -p "$root/tests"
	export CGO_ENABLED=0 GOOS=linux GOARCH="$1" # with -trimpath, as make dist, to share its build cache
	go build -trimpath -ldflags=-s -o "$root/init" ./test/rigs/guest
	go build -trimpath -ldflags=-s -o "$root/leasereap" ./cmd/leasereap
	go test -c -trimpath -vet=off -ldflags=-s -tags rig -o "$root/tests/" ./test/backends ./test/plain ./test/root ./test/guest
	printf '%s\n' -test.v -test.short -test.parallel=2 -test.timeout=10m "-test.run=$2" >"$root/flags"
	cd "$root"
	find . | cpio --quiet -o -H newc -R 0:0 >"$work/initrd"
)

# test_in_guest ARCH METAPACKAGE CONSOLE PATTERN QEMU [QEMU-ARG...]
test_in_guest() {
	arch=$1 metapackage=$2 console=$3 pattern=$4
	shift 4
	for tool in "$1" cpio; do
		command -v "$tool" >/dev/null || fail "$tool is not installed"
	done
	kernel=.cache/kernel/$metapackage
	[ -s "$kernel" ] || fetch_kernel "$arch" "$metapackage" "$kernel"
	make_initrd "$arch" "$pattern"

	# qemu's own status says nothing about the tests: only the guest's verdict does.
	timeout --foreground 1500 "$@" -accel tcg -m 1024 -nodefaults -no-reboot \
		-display none -serial stdio -nic none -kernel "$kernel" -initrd "$work/initrd" \
		-append "console=$console quiet panic=-1 mitigations=off leasereap.guest=1" </dev/null |
		tee "$work/console" | grep --line-buffered -av '^=== ' || true

	grep -aq '^--- ' "$work/console" || fail "no test ran"
	grep -aq '^guest: PASS' "$work/console"
}
