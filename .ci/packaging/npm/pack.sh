#!/bin/sh
# Packs the npm package, and one package for each platform's binary. Needs npm and jq.
#
# usage: pack.sh DESTINATION VERSION FOLDER
# FOLDER holds launcher/, with the docs, and binaries/GOOS-GOARCH/, with a binary each.
set -eu
destination=$1 version=$2
here=$(cd "$(dirname "$0")" && pwd)
cd "$3"

for folder in binaries/*; do
	# Node's names for Go's platforms.
	platform=$(basename "$folder" | sed 's/^windows-/win32-/; s/-amd64$/-x64/')
	jq --arg version "$version" --arg os "${platform%-*}" --arg cpu "${platform#*-}" \
		'{name: "@leasereap/\($os)-\($cpu)", $version, description: "The leasereap binary for \($os)-\($cpu)",
		license, os: [$os], cpu: [$cpu], preferUnplugged: true}' "$here/package.json" >"$folder/package.json"
done
cp "$here/leasereap.js" launcher
jq -s --arg version "$version" '.[0] + {$version, optionalDependencies: (.[1:] | map({(.name): .version}) | add)}' \
	"$here/package.json" binaries/*/package.json >launcher/package.json
npm pack --offline --no-update-notifier --cache "$PWD/cache" --loglevel error --pack-destination "$destination" ./launcher ./binaries/* >/dev/null
