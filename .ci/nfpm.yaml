# Read by .ci/dist, in the folder where it has laid out these files.
name: leasereap
arch: ${GOARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: admin
maintainer: The leasereap authors
license: MIT
description: |
  Free leases the moment their owners exit
  A sidecar that removes the lock files, pid files and leases of dead processes.
overrides:
  deb: {recommends: [procps]} # /bin/kill, for systemctl reload
scripts: {postinstall: postinstall, preremove: preremove, postremove: postremove}
contents:
  - {src: leasereap, dst: /usr/bin/leasereap}
  - {src: system.service, dst: /usr/lib/systemd/system/leasereap.service}
  - {src: user.service, dst: /usr/lib/systemd/user/leasereap.service}
  - {src: leasereap.1.gz, dst: /usr/share/man/man1/leasereap.1.gz}
  - {src: share/completions/leasereap.bash, dst: /usr/share/bash-completion/completions/leasereap}
  - {src: share/completions/leasereap.fish, dst: /usr/share/fish/vendor_completions.d/leasereap.fish}
  - {src: share/completions/_leasereap, dst: /usr/share/zsh/vendor-completions/_leasereap, packager: deb}
  - {src: share/completions/_leasereap, dst: /usr/share/zsh/site-functions/_leasereap, packager: rpm}
  - {src: share/LICENSE, dst: /usr/share/doc/leasereap/copyright, packager: deb}
  - {src: share/LICENSE, dst: /usr/share/licenses/leasereap/LICENSE, packager: rpm, type: license}
  - {src: share/CHANGELOG.md, dst: /usr/share/doc/leasereap/CHANGELOG.md}
  - {src: share/README.md, dst: /usr/share/doc/leasereap/README.md}
  - {src: share/docs, dst: /usr/share/doc/leasereap/docs, type: tree}
