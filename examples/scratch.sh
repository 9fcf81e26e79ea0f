# shellcheck shell=bash
# For the example scripts: starts a registry in a scratch folder, and signs in as its administrator. Each person gets a
# home folder there, so nothing of yours is read or changed. It builds the two programs, unless BIN names their folder.

examples=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
if [ -z "${BIN:-}" ]; then
    (cd "$examples/.." && cargo build --workspace --bins)
    BIN=${CARGO_TARGET_DIR:-$examples/../target}/debug
fi
PATH=$(cd "$BIN" && pwd):$PATH
for variable in ${!REGISTRY_@} ${!XDG_@} ${!CLAUDE_@} ${!CODEX_@} ${!GEMINI_@} ${!OPENCODE_@} CI; do unset "$variable"; done

scratch=$(mktemp -d)
cd "$scratch" || exit
cp -R "$examples/skills" "$examples/updates" .
registry-server --listen 127.0.0.1:0 --fleet >server.txt &
server=$!
trap 'kill $server; wait $server || true; rm -rf "$scratch"' EXIT
until grep -q 'registry login' server.txt; do
    kill -0 $server
    sleep 0.1
done

# as PERSON: the next steps are theirs, in their home folder.
as() {
    person=$1
    export HOME=$scratch/home/$person
    mkdir -p "$HOME" && cd "$HOME" || exit
}

# step EXIT_CODE ARGUMENTS...: runs `registry`, and keeps what it printed in `said`.
step() {
    local expected=$1 code=0
    shift
    printf '\n%s$ registry %s\n' "$person" "$*"
    said=$(registry "$@" </dev/null 2>&1) || code=$?
    printf '%s\n' "$said"
    [ "$code" = "$expected" ] || { echo "Expected exit code $expected, not $code." >&2 && exit 1; }
}

# says TEXT: the last step must have printed this.
says() {
    [[ $said == *"$1"* ]] || { echo "Expected \"$1\" in that." >&2 && exit 1; }
}

# join PERSON ROLE SCOPES: adds a user, and signs them in with a token. A real one signs in through a browser.
join() {
    as admin
    step 0 user add "$1" --role "$2"
    local token
    token=$(registry token create example --user "$1" --scope "$3" 2>/dev/null)
    as "$1"
    step 0 login "${login[2]}" --token "$token" --key "${login[6]}"
}

read -ra login < <(grep 'registry login' server.txt)
as admin
step 0 "${login[@]:1}"
