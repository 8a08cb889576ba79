#!/bin/sh
# Builds one OCI archive from static Linux binaries. Needs umoci, jq and GNU tar.
#
# usage: image.sh ARCHIVE VERSION FOLDER    FOLDER holds ARCH/leasereap and ARCH/LICENSE.
set -eu
archive=$1 version=$2
cd "$3"
architectures=$(ls)
name=localhost/leasereap
pack() { tar --owner=0 --group=0 --numeric-owner --sort=name -cf "$@"; }
blob() { echo "blobs/sha256/${1#sha256:}"; }

umoci init --layout layout
for arch in $architectures; do
	pack layer.tar -C "$arch" LICENSE leasereap
	umoci new --image "layout:$arch"
	umoci raw add-layer --image "layout:$arch" layer.tar
	umoci config --image "layout:$arch" --no-history --os linux --architecture "$arch" \
		--config.entrypoint /leasereap \
		--config.label org.opencontainers.image.title=leasereap \
		--config.label org.opencontainers.image.licenses=MIT \
		--config.label "org.opencontainers.image.version=$version"
done
umoci gc --layout layout
cd layout

# Docker's classic image store reads only manifest.json, and has no image for several
# architectures. There each has its own tag, and the first is also "latest".
for arch in $architectures; do
	digest=$(jq -r --arg arch "$arch" '.manifests[] | select(.annotations["org.opencontainers.image.ref.name"] == $arch).digest' index.json)
	jq --arg tag "$name:$arch" 'def file: "blobs/" + (.digest | sub(":"; "/"));
		{Config: (.config | file), RepoTags: [$tag], Layers: (.layers | map(file))}' "$(blob "$digest")"
done | jq -s --arg tag "$name:latest" '.[0].RepoTags += [$tag]' >manifest.json

# umoci cannot join its images into one index.
type=application/vnd.oci.image.index.v1+json
jq --arg type $type '{schemaVersion: 2, mediaType: $type, manifests: .manifests | map({mediaType, digest, size,
	platform: {os: "linux", architecture: .annotations["org.opencontainers.image.ref.name"]}})}' index.json >platforms.json
digest=sha256:$(sha256sum platforms.json | cut -d' ' -f1)
jq -n --arg type $type --arg digest "$digest" --argjson size "$(wc -c <platforms.json)" --arg name "$name:latest" \
	'{schemaVersion: 2, mediaType: $type, manifests: [{mediaType: $type, digest: $digest, size: $size,
	annotations: {"org.opencontainers.image.ref.name": $name, "io.containerd.image.name": $name}}]}' >index.json
mv platforms.json "$(blob "$digest")"
pack "$archive" --mode=a+rX oci-layout index.json manifest.json blobs
