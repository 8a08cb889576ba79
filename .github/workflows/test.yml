# Runs the suite on the kernels that .ci/run can only emulate or compile for,
# the tests of real programs, and those of the packages.
name: test

on:
  push:
    branches: ['**'] # release.yml calls this for a tag
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      # ./test has the black-box suite. -count=1 keeps a restored cache from replaying a pass.
      - run: go test -count=1 -timeout 20m ./...
      - run: go run ./cmd/leasereap doctor
        if: ${{ !cancelled() }}

  packages:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      image: debian:12
      options: --privileged # the tests make namespaces
    steps:
      - name: Install Debian's programs
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends make git ca-certificates zip unzip rpm jq umoci skopeo
          git config --global --add safe.directory '*' # the checkout belongs to the runner's user
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the version comes from the tags
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: make test-package
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
          retention-days: 7

  npm:
    needs: packages
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
        node: [20, 24] # only the later one has execve
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: go test -tags rig -count=1 -run TestPackageNp ./test/release

  agents:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      image: debian:12
      options: --privileged # the tests make namespaces
    steps:
      - name: Install Debian's programs
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends make git curl ca-certificates bzip2 procps \
            chromium firefox-esr emacs-nox ruby-rack ruby-webrick
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make test-agents
