#!/usr/bin/env bash
# Checks today's code against the last release: its programs with today's, and its libraries' public items.
# What is built from the release, and cargo-semver-checks, are kept in the user's cache folder.
set -euo pipefail
cd "$(dirname "$0")/.."

released=8b2ab10
semver_checks=0.51
libraries=(protocol scanner client runtime server)

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/skill-registry-ci
built=$cache/$released-$(rustc --version | cut -d' ' -f2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Writes the libraries' items as JSON to a folder. Only rustdoc is told to allow that, so no crate is built again.
describe() {
    printf '#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n' >"$work/rustdoc"
    chmod +x "$work/rustdoc"
    rm -f "$target"/doc/registry_*.json
    RUSTDOC=$work/rustdoc RUSTDOCFLAGS="-Z unstable-options --output-format json --document-private-items --document-hidden-items --cap-lints allow" \
        cargo doc --quiet --locked --workspace --lib --no-deps --target-dir "$target"
    mkdir -p "$1"
    mv "$target"/doc/registry_*.json "$1"
}

if [ ! -d "$built" ]; then
    # It shares today's target folder, and so the crates that both use. The examples turn on the tests' features.
    mkdir "$work/source" "$work/built"
    git archive "$released" | tar -x -m -C "$work/source"
    (cd "$work/source" && cargo build --quiet --locked --workspace --bins --examples --target-dir "$target" && describe "$work/built")
    cp "$target"/debug/{registry,registry-server} "$work/built"
    # Cargo would take the release's crates, which have the same names and versions, for today's.
    for package in skill-registry registry-migrations "${libraries[@]/#/registry-}"; do
        cargo clean --quiet --package "$package" --target-dir "$target"
    done
    mkdir -p "$cache"
    mv "$work/built" "$built.part"
    mv "$built.part" "$built"
fi
TEST_RELEASED_BIN=$built cargo test --workspace --test e2e -- --ignored compatibility::

# Unoptimised, it builds much faster, and still runs in seconds.
CARGO_PROFILE_DEV_DEBUG=false cargo install --quiet --locked --debug --root "$cache/semver-checks" \
    --target-dir "$work/tool" cargo-semver-checks --version "~$semver_checks"
describe "$work/today"
for library in "${libraries[@]}"; do
    "$cache/semver-checks/bin/cargo-semver-checks" semver-checks --release-type minor \
        --baseline-rustdoc "$built/registry_$library.json" --current-rustdoc "$work/today/registry_$library.json"
done
