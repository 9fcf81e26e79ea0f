#!/usr/bin/env bash
# Rolls skills out to a team, as docs/rollout.md does.
set -euo pipefail
# shellcheck source=examples/scratch.sh
source "$(dirname "$0")/scratch.sh"

join reviewer reviewer review
join developer member read

as admin
step 0 team create platform
step 0 team add platform developer
step 0 publish "$scratch/skills"
step 0 collection create base
step 0 collection add base release-notes@^1 meeting-minutes
step 0 assign base --to team:platform
echo '{ skills: { policy: { unmanaged: "warn", scripts: "sandbox" } } }' >policy.json5
step 0 policy set policy.json5

as reviewer
step 0 review endorse release-notes@1.0.0 --reason "Only reads the git log"

as developer
step 0 setup --agent claude-code --central-approval --no-service --yes
test -f .claude/skills/release-notes/SKILL.md

as admin
step 0 publish "$scratch/updates/release-notes"
as developer
step 5 sync
says "release-notes@1.1.0 waits for approval"

as reviewer
step 0 diff release-notes 1.0.0 1.1.0
step 0 review endorse release-notes@1.1.0 --reason "Posts to our own chat"
as developer
step 0 sync
says "Updated release-notes 1.0.0 -> 1.1.0"

as admin
step 0 fleet list --skill release-notes@1.1.0
says developer
