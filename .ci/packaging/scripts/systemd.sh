#!/bin/sh
# The start of each script of the .deb and the .rpm. A failure of systemctl never
# fails the installation.

# With DPKG_ROOT, the running systemd belongs to another system.
[ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ] || exit 0

# Runs a command for the system's manager and for each user's, with the flags that
# make systemctl address it. Reaching a user's needs systemd 248.
for_each_manager() {
	"$@" --system || true
	for uid in $(systemctl list-units --state=running --no-legend --plain 'user@*.service' | sed -n 's/^ *user@\([0-9]*\)\.service .*/\1/p'); do
		SYSTEMD_BUS_TIMEOUT=15s "$@" --user --machine "$uid@.host" || true
	done
}

reload_units() {
	for_each_manager systemctl daemon-reload
}

# `leasereap service install` gives the same name to a unit for another binary.
change_if_packaged() {
	action=$1
	shift
	if systemctl "$@" show --property FragmentPath,ExecStart leasereap.service |
		grep -Eq '^FragmentPath=(/usr)?/lib/|path=/usr/bin/leasereap '; then
		systemctl "$@" "$action" leasereap.service
	fi
}

# usage: policy_allows restart|stop
policy_allows() {
	[ -x /usr/sbin/policy-rc.d ] || return 0
	/usr/sbin/policy-rc.d leasereap.service "$1"
	[ $? != 101 ]
}
