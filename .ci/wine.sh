#!/usr/bin/env bash
# Runs the Windows client's main path under Wine: wine.sh REGISTRY_EXE. The server, from BIN, is Linux's.
set -euo pipefail
client=$(realpath "$1")
# shellcheck source=examples/scratch.sh
source "$(dirname "$0")/../examples/scratch.sh"

export WINEPREFIX=$scratch/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='
mkdir "$WINEPREFIX"
wineserver --persistent
trap 'wineserver --kill; kill $server; wait $server || true; rm -rf "$scratch"' EXIT
wine wineboot --init >"$scratch/wine.txt" 2>&1

# Rust gets random numbers from a library that Debian 12's Wine lacks. This one passes the call on to an older function.
library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
if [ ! -e "$library" ]; then
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$scratch/random.def"
    x86_64-w64-mingw32-gcc -shared -o "$library" "$scratch/random.def"
fi
registry() { wine "$client" "$@"; }
user=$WINEPREFIX/drive_c/users/$(id -un)
mkdir "$user/my project" && cd "$user/my project"
cp -R "$examples/skills" source
cp -R "$examples/updates" .

step 0 "${login[@]:1}"
step 0 publish source
step 0 search notes
step 0 install release-notes --yes
step 0 publish 'updates\release-notes'
step 5 update
step 0 diff release-notes 1.0.0 1.1.0
step 0 update --approve release-notes@1.1.0
step 0 verify
rm -r skills
step 0 install --locked
step 0 path release-notes
says 'C:\users'
[[ $said != *'\\?'* ]]
step 0 prompt
[[ $said == *release-notes* && $said != *'\\?'* ]]

step 0 collection create base
step 0 collection add base meeting-minutes
step 0 assign base --to everyone
step 0 setup --agent claude-code --no-service --yes
grep -q 'registry.exe' "$user/.claude/settings.json"
step 0 sync
[ -f "$user/.claude/skills/meeting-minutes/SKILL.md" ]
step 0 revoke meeting-minutes@1.0.0 --reason Harmful --yes
step 0 revoke release-notes@1.1.0 --reason Harmful --yes
step 4 audit
echo '{"hook_event_name": "SessionStart", "session_id": "one", "cwd": "."}' | registry hook claude-code
[ ! -e "$user/.claude/skills/meeting-minutes" ]
[ ! -e skills/release-notes/scripts/announce.sh ]
echo "The main path passes under $(wine --version)."
