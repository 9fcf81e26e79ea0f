#!/usr/bin/env bash
# Publishes, installs, has an update blocked, and approves it.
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

step 0 assign meeting-minutes --to everyone
step 0 setup --agent claude-code --no-service --yes
test -f ~/.claude/skills/meeting-minutes/SKILL.md

# What Claude Code does as a session starts: it runs the hook that `setup` wrote.
step 0 revoke meeting-minutes@1.0.0 --reason "Leaks the notes" --yes
step 0 sync
test ! -e ~/.claude/skills/meeting-minutes
step 0 setup --remove --yes
