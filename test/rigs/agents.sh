#!/bin/sh
# Installs the programs of `make test-agents` into .cache/agents (2.4 GB), at the
# versions listed in test/rigs/agents. A part whose list is unchanged is kept.
#
# After editing package.json, run this beside it:
#   npm install --package-lock-only --ignore-scripts --omit-lockfile-registry-resolved
set -eu
cd "$(dirname "$0")/../.."

need() {
	command -v "$1" >/dev/null || {
		echo "agents.sh: no $1 on PATH; $2" >&2
		exit 1
	}
}
need micromamba "it installs Node 24, git and Jupyter from conda-forge"
need unshare "on Debian, install util-linux"
[ "$(uname -sm) $(id -u)" = "Linux x86_64 0" ] || {
	echo "agents.sh: needs root on Linux x86-64" >&2
	exit 1
}

umask 022 # The tests run the programs as another user.
lists=$PWD/test/rigs/agents
mkdir -p .cache/agents
cd -P .cache/agents

if ! cmp -s "$lists/conda.txt" conda/installed; then
	rm -rf conda
	micromamba create -q -y -p "$PWD/conda" --override-channels -c conda-forge -f "$lists/conda.txt"
	cp "$lists/conda.txt" conda/installed
fi
PATH=$PWD/conda/bin:$PATH

if ! cat "$lists"/package*.json | cmp -s - npm/installed; then
	rm -rf npm
	mkdir npm
	cp "$lists"/package*.json npm
	cd npm
	npm ci --ignore-scripts --no-audit --no-fund --loglevel=error

	# What three of the skipped install scripts would have done.
	ln -sf ../@anthropic-ai/claude-code-linux-x64/claude node_modules/.bin/claude
	chmod +x node_modules/agent-browser/bin/agent-browser-linux-x64
	# OpenClaw would run its own at the first start, as a user who cannot write here.
	mkdir scratch
	unshare --net env -i -C node_modules/openclaw PATH="$PATH" HOME="$PWD/scratch" TMPDIR="$PWD/scratch" \
		node scripts/postinstall-bundled-plugins.mjs
	rm -r scratch

	cat "$lists"/package*.json >installed
fi
