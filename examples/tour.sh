#!/usr/bin/env bash
# Publishes, installs, has an update blocked, and approves it. Then gives an agent a skill, and takes it back.
set -euo pipefail
# shellcheck source=examples/scratch.sh
source "$(dirname "$0")/scratch.sh"

mkdir project && cd project
step 0 publish "$scratch/skills"
step 0 search notes
step 0 install release-notes --yes
step 0 publish "$scratch/updates/release-notes"
step 5 update
step 0 diff release-notes 1.0.0 1.1.0
step 0 update --approve release-notes@1.1.0
step 0 verify

step 0 collection create base
step 0 collection add base meeting-minutes
step 0 assign base --to everyone
step 0 setup --agent claude-code --no-service --yes
test -f ~/.claude/skills/meeting-minutes/SKILL.md

step 0 revoke meeting-minutes@1.0.0 --reason "Leaks the notes"
# As Claude Code does when a session starts.
echo '{"hook_event_name": "SessionStart", "session_id": "tour", "cwd": "."}' | registry hook claude-code
test ! -e ~/.claude/skills/meeting-minutes
step 0 setup --remove --yes
