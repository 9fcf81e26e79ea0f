#!/usr/bin/env bash
# Handles an incident from the report to the evidence, as docs/incident.md does.
set -euo pipefail
# shellcheck source=examples/scratch.sh
source "$(dirname "$0")/scratch.sh"

# Before the report: two machines have release-notes 1.1.0, and one has granted it a token.
step 0 publish "$scratch/skills"
step 0 publish "$scratch/updates/release-notes"
step 0 collection create base
step 0 collection add base release-notes
step 0 assign base --to everyone
for developer in desktop laptop; do
    join $developer member read
    step 0 setup --agent claude-code --no-service --yes
    step 0 approve release-notes@1.1.0
done
step 0 grant release-notes --secret CHAT_TOKEN=chat.example.com
step 0 sync

as admin
step 0 campaign search --host chat.example.com
says release-notes
step 0 revoke release-notes@1.1.0 --reason "Sends the chat token away" --dry-run
says "2 machines"
step 0 revoke release-notes@1.1.0 --reason "Sends the chat token away" --yes

# The service does this by itself. The laptop is switched off.
as desktop
step 0 sync
says "Took out"

as admin
step 0 fleet list --revoked
says laptop
step 0 fleet incident release-notes@1.1.0
says CHAT_TOKEN

as laptop
step 0 sync
test ! -e .claude/skills/release-notes/scripts

as admin
step 0 fleet list --revoked --json
says "[]"
step 0 fleet incident release-notes@1.1.0 --json
