#!/usr/bin/env bash
# Checks the client for Windows and macOS. With `wine`, it builds the Windows client with MinGW instead, and runs it
# under Wine against the server in BIN.
set -euo pipefail
cd "$(dirname "$0")/.."

# conda-forge has the other systems' standard libraries, which fit only its own compiler.
version=1.96.0
rust=${XDG_CACHE_HOME:-$HOME/.cache}/skill-registry-ci/rust-$version
packages=(rust rust-src rust-std-{x86_64-unknown-linux-gnu,x86_64-pc-windows-msvc,aarch64-apple-darwin})
[ -x "$rust/bin/cargo" ] || micromamba create -qy --no-deps -p "$rust" -c conda-forge "${packages[@]/%/=$version}"
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}/other-systems")
export PATH=$rust/bin:$PATH CARGO_TARGET_DIR
mkdir -p "$CARGO_TARGET_DIR"

if [ "${1:-}" != wine ]; then
    # A check links nothing, so the C libraries need not be compiled. This makes an empty file wherever one is asked for.
    cat >"$CARGO_TARGET_DIR/no-compiler" <<'SCRIPT'
#!/bin/sh
for word; do
    case $last in -o | cq | cqD) : >"$word" ;; esac
    case $word in -Fo*) : >"${word#-Fo}" ;; -out:*) : >"${word#-out:}" ;; esac
    last=$word
done
SCRIPT
    chmod +x "$CARGO_TARGET_DIR/no-compiler"
    TARGET_CC=$CARGO_TARGET_DIR/no-compiler TARGET_AR=$CARGO_TARGET_DIR/no-compiler AWS_LC_SYS_PREBUILT_NASM=1 \
        cargo clippy --locked --no-default-features --target x86_64-pc-windows-msvc --target aarch64-apple-darwin -- -D warnings
    exit
fi

# It has none for MinGW, so that one is built from source, with the two objects that start and end a program.
target=x86_64-pc-windows-gnu
mkdir -p "$rust/lib/rustlib/$target/lib"
export RUSTC_BOOTSTRAP=1
for object in rsbegin rsend; do
    rustc --target $target --emit obj -o "$rust/lib/rustlib/$target/lib/$object.o" \
        "$rust/lib/rustlib/src/rust/library/rtstartup/$object.rs"
done
AWS_LC_SYS_PREBUILT_NASM=1 cargo build --locked --no-default-features --target $target -Z build-std
.ci/wine.sh "$CARGO_TARGET_DIR/$target/debug/registry.exe"
