name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 180
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup update stable --no-self-update && rustup default stable
      - run: cargo test --workspace --locked
      - run: python packaging/build.py --server
      - name: Install the wheel, and run it
        run: python -m pip install --no-index dist/*.whl && registry scan examples/skills
      - name: Run the tour with the archives
        if: runner.os != 'Windows'
        run: |
          mkdir unpacked
          for archive in dist/*.tar.gz; do tar -xf "$archive" -C unpacked; done
          BIN=unpacked examples/tour.sh
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: |
            dist
            !dist/SHA256SUMS

  # A person publishes the draft. Nothing goes to a package index.
  draft:
    if: github.ref_type == 'tag'
    needs: packages
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Attach them to a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes -- *
