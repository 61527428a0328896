# Runs the tests, and publishes the images, the chart and the binaries for a tag such as v0.1.0.
#
# Set the repository variable REGISTRY to the host of an OCI registry. GitHub's own needs nothing
# more; for another, also set the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  REGISTRY: ${{ vars.REGISTRY }}

jobs:
  check:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
      - id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml || { echo "::error::Cargo.toml is not at $version."; exit 1; }
          test -n "$REGISTRY" || { echo "::error::Set the repository variable REGISTRY."; exit 1; }
          echo "version=$version" >> "$GITHUB_OUTPUT"
          echo "image=$REGISTRY/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  # Nothing is pushed before the tests have passed. The upgrade test builds former releases from the history.
  test:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
      - name: Compiler and headers
        run: |
          rustup default "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)"
          sudo apt-get update
          sudo apt-get install --yes build-essential curl libssl-dev maven pkg-config zlib1g-dev
      - run: .ci/run
      - run: make test-more
      - run: make upgrade

  build:
    needs: [check, test]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.check.outputs.image }}
      TAG: ${{ needs.check.outputs.version }}-${{ matrix.arch }}
      ARCHIVE: indexpipe-${{ needs.check.outputs.version }}-linux-${{ matrix.arch }}.tar.gz
    steps:
      - uses: actions/checkout@v5
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - name: Images
        run: |
          source="org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          docker build --tag "$IMAGE:$TAG" --label "$source" .
          docker build --tag "$IMAGE-connect:$TAG" --label "$source" --file Dockerfile.connect .
          docker run --rm --read-only "$IMAGE:$TAG" --help
          docker push "$IMAGE:$TAG"
          docker push "$IMAGE-connect:$TAG"
      # On Debian 12, whose C library is older than the runner's, so that the binary runs on more systems.
      - name: Binary
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          docker run --rm --user "$(id -u)" --volume "$PWD:/src" --workdir /src "rust:$rust-bookworm" cargo build --locked --release
          ln -s indexpipe target/release/kubectl-indexpipe
          tar -czf "$ARCHIVE" LICENSE -C target/release indexpipe kubectl-indexpipe
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.arch }}
          path: ${{ env.ARCHIVE }}

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.check.outputs.image }}
      VERSION: ${{ needs.check.outputs.version }}
    steps:
      - uses: actions/checkout@v5
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER || github.actor }}
          password: ${{ secrets.REGISTRY_PASSWORD || github.token }}
      - uses: actions/download-artifact@v4
        with:
          path: dist
          pattern: binary-*
          merge-multiple: true
      - name: Images for both architectures
        run: |
          for image in "$IMAGE" "$IMAGE-connect"; do
            docker buildx imagetools create --tag "$image:$VERSION" "$image:$VERSION"-{amd64,arm64}
          done
      - name: Chart
        run: |
          sed -i "s|^  repository: indexpipe$|  repository: $IMAGE|" charts/indexpipe/values.yaml
          helm package charts/indexpipe --version "$VERSION" --app-version "$VERSION" --destination dist
          helm push "dist/indexpipe-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cp crds/indexpipelines.yaml dist
          (cd dist && sha256sum -- * > ../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/* SHA256SUMS
