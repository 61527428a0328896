#!/usr/bin/env bash
# Builds both Dockerfiles with no daemon and no registry, and lays each image out as FOLDER/NAME/{rootfs,config.json}.
set -euo pipefail
cd "$(dirname "$0")/../.."

folder=${1:?Usage: build.sh FOLDER}
for program in buildah mmdebstrap bwrap; do
  command -v "$program" >/dev/null || { echo "Install buildah, mmdebstrap and bubblewrap." >&2; exit 1; }
done
((EUID == 0)) || { echo "Building and running the images needs root." >&2; exit 1; }
mkdir -p "$folder/tmp"

buildah() {
  TMPDIR=$folder/tmp BUILDAH_ISOLATION=chroot command buildah --root "$folder/storage" --runroot "$folder/run" \
    --storage-driver vfs "$@"
}

has_image() { buildah inspect --type image "$1" &>/dev/null; }

# Stands in for debian:trixie-slim. It trusts this machine's own authorities, which a mirror may need.
make_debian() {
  local container
  mmdebstrap --quiet --variant=apt --dpkgopt='path-exclude=/usr/share/doc/*' \
    --customize-hook='copy-in /usr/local/share/ca-certificates /usr/local/share' trixie "$folder/debian.tar"
  container=$(buildah from scratch)
  buildah add --quiet "$container" "$folder/debian.tar" /
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah commit --quiet --rm "$container" localhost/debian
  rm "$folder/debian.tar"
}

# Stands in for rust:slim, with this machine's toolchain.
make_rust() {
  local container part
  container=$(buildah from localhost/debian)
  buildah run "$container" sh -c 'apt-get update -qq && apt-get install -qq --no-install-recommends ca-certificates gcc libc6-dev'
  for part in bin lib; do
    buildah copy --quiet "$container" "$(rustc --print sysroot)/$part" "/usr/local/$part"
  done
  buildah config --env CARGO_HOME=/usr/local/cargo "$container"
  buildah commit --quiet --rm "$container" localhost/rust
}

# build NAME DOCKERFILE
build() {
  local container
  buildah build --pull-never --network host --tag "localhost/$1" --file "$2" \
    --build-arg BASE_IMAGE=localhost/debian --build-arg RUST_IMAGE=localhost/rust .
  container=$(buildah from "localhost/$1")
  rm -rf "${folder:?}/$1"
  mkdir "$folder/$1"
  cp -a "$(buildah mount "$container")" "$folder/$1/rootfs"
  buildah inspect --type image "localhost/$1" >"$folder/$1/config.json"
  buildah rm "$container"
  buildah rmi "localhost/$1"
}

has_image localhost/debian || make_debian
has_image localhost/rust || make_rust
build indexpipe-connect Dockerfile.connect
build indexpipe Dockerfile
