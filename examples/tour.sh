#!/usr/bin/env bash
# Starts a registry in a scratch folder, publishes, installs, has an update blocked, and approves it.
# It builds the two programs, unless BIN names a folder that holds them.
set -euo pipefail

examples=$(cd "$(dirname "$0")" && pwd)
if [ -z "${BIN:-}" ]; then
    (cd "$examples/.." && cargo build --workspace --bins)
    BIN=${CARGO_TARGET_DIR:-$examples/../target}/debug
fi
PATH=$(cd "$BIN" && pwd):$PATH
for variable in ${!REGISTRY_@}; do unset "$variable"; done

scratch=$(mktemp -d)
cd "$scratch"
cp -R "$examples/skills" "$examples/updates" .
export REGISTRY_HOME=$scratch/home
registry-server --listen 127.0.0.1:0 >server.txt &
server=$!
trap 'kill $server; wait $server || true; rm -rf "$scratch"' EXIT
until grep -q 'registry login' server.txt; do
    kill -0 $server
    sleep 0.1
done

# step EXIT_CODE ARGUMENTS...
step() {
    local expected=$1 code=0
    shift
    printf '\n$ registry %s\n' "$*"
    registry "$@" </dev/null 2>&1 || code=$?
    [ "$code" = "$expected" ] || { echo "The tour expected exit code $expected, not $code." >&2 && exit 1; }
}

read -ra login < <(grep 'registry login' server.txt)
step 0 "${login[@]:1}"
mkdir project && cd project
step 0 publish ../skills
step 0 search notes
step 0 install release-notes --yes
step 0 publish ../updates/release-notes
step 5 update
step 0 diff release-notes 1.0.0 1.1.0
step 0 update --approve release-notes@1.1.0
step 0 verify
