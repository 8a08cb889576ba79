#!/bin/sh
# Takes a lease in a temporary folder, kills its owner and shows the event.
set -eu

bin=${1:?usage: demo.sh PATH-TO-LEASEREAP}
tmp=$(mktemp -d)
leases=$tmp/session-leases
events=$tmp/events.jsonl
owner='' sidecar=''

tidy() {
	for pid in $owner $sidecar; do kill "$pid" 2>/dev/null || :; done
	wait
	rm -rf "$tmp"
}
trap tidy EXIT
trap 'exit 1' INT TERM

# await ACTION waits up to 10 s for an event with that action.
await() {
	tries=0
	until grep -q "\"$1\"" "$events"; do
		tries=$((tries + 1))
		if [ "$tries" -gt 100 ]; then
			echo "demo: leasereap wrote no $1 event" >&2
			exit 1
		fi
		sleep 0.1
	done
}

sleep 600 &
owner=$!
mkdir -p "$leases/demo.lock"
printf '{"version":1,"token":"demo","pid":%d,"sessionPath":"demo.jsonl","createdAt":"%s"}\n' \
	"$owner" "$(date -u +%Y-%m-%dT%H:%M:%S.000Z)" >"$leases/demo.lock/owner.json"

# The folder is ours alone, so we can vouch for its writers even in a container.
: >"$events"
"$bin" watch --pid-space shared "$leases" >>"$events" &
sidecar=$!
await watch-started

echo "Process $owner holds a lease, and leasereap is watching:"
"$bin" status --pid-space shared "$leases"

printf '\n$ kill -KILL %d\n' "$owner"
kill -KILL "$owner"
wait "$owner" 2>/dev/null || :
owner=''
await lease-reclaimed
grep '"lease-reclaimed"' "$events"

if [ -e "$leases/demo.lock" ]; then
	echo "demo: the lease is still there" >&2
	exit 1
fi
printf '\nThe lease is free.\n'
