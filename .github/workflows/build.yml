name: Build

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup update stable --no-self-update && rustup default stable
      - run: cargo test --workspace --locked
      - name: Pack the release binaries
        if: github.ref_type == 'tag'
        run: |
          cargo build --release --locked
          ending=$([ "$RUNNER_OS" != Windows ] || echo .exe)
          mkdir dist
          cp LICENSE-* target/release
          tar -czf "dist/skill-registry-$GITHUB_REF_NAME-$RUNNER_OS-$RUNNER_ARCH.tar.gz" -C target/release \
            "registry$ending" "registry-server$ending" LICENSE-MIT LICENSE-APACHE
      - uses: actions/upload-artifact@v4
        if: github.ref_type == 'tag'
        with:
          name: ${{ matrix.os }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Attach them to a release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- *.tar.gz SHA256SUMS
