#!/usr/bin/env bash
# Publishes the 123 real skills with one command for each package, installs them, and compares every byte.
# Usage: real-skills.sh FOLDER [SERVER FLAGS...]
set -euo pipefail
skills=$(realpath -m "$1")
shift
"$(dirname "$0")/fetch-skills.sh" "$skills"
PATH=$(realpath "${CARGO_TARGET_DIR:-target}/debug"):$PATH

work=$(mktemp -d) && cd "$work"
export REGISTRY_HOME=$work/home
registry-server --listen 127.0.0.1:0 "$@" >server.txt &
server=$!
trap 'kill $server; wait $server || true; rm -rf "$work"' EXIT
until grep -q 'registry login' server.txt; do kill -0 $server && sleep 0.1 || exit 1; done
read -ra login < <(grep 'registry login' server.txt)
"${login[@]}"

registry publish "$skills/agentos" --json >published.json
registry publish "$skills/echo" --prefix echo --json >>published.json
jq -r '.[].name' published.json | xargs registry install --yes >/dev/null
compared=0
while IFS=$'\t' read -r name source; do
    # --prefix writes the new name into SKILL.md, and changes nothing else.
    renamed=()
    [[ $source != "$skills"/echo/* ]] || renamed=(--ignore-matching-lines '^name: ')
    diff -r --exclude .clawhub "${renamed[@]}" "$source" "skills/$name"
    compared=$((compared + 1))
done < <(jq -r '.[] | [.name, .path] | @tsv' published.json)
echo "$compared skills installed as they were published"
[ $compared = 123 ]
