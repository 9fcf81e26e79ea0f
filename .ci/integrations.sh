#!/usr/bin/env bash
# Runs the GitHub action, the GitLab jobs and the pre-commit hook against a registry in a scratch folder.
# It needs pre-commit and check-jsonschema (Python), gitlab-ci-local (npm), rsync, unzip, actionlint, curl, jq and openssl.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$PATH:$root/node_modules/.bin
for variable in ${!SKILLS_@} ${!GIT_@} ${!GCL_@} ${!ACTIONS_@} ${!PRE_COMMIT@}; do unset "$variable"; done
export NO_PROXY=127.0.0.1 no_proxy=127.0.0.1 GIT_CONFIG_NOSYSTEM=1 NO_COLOR=1

# One static site serves the client's archives, and plays the issuer of jobs' tokens.
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
site=http://127.0.0.1:$port
registry-server() { exec env registry-server --ci-issuer "$site" "$@"; }
# shellcheck source=examples/scratch.sh
source "$root/examples/scratch.sh"
mkdir -p "$scratch"/{site/.well-known,client,tools,tmp}
python3 -m http.server --bind 127.0.0.1 --directory "$scratch/site" "$port" >"$scratch/site.txt" 2>&1 &
files=$!
trap 'kill $server $files; wait; rm -rf "$scratch"' EXIT
export TMPDIR=$scratch/tmp

cd "$scratch"
cp "$(command -v registry)" "$root"/LICENSE-* client
archive=registry-$(registry --version | cut -d' ' -f2)-x86_64-unknown-linux-gnu.tar.gz
tar -cf - -C client registry LICENSE-APACHE LICENSE-MIT | gzip -1 >"site/$archive"
sha256() { sha256sum <"$scratch/site/$1" | cut -d' ' -f1; }
download=("client-url=$site/$archive" "client-sha256=$(sha256 "$archive")")

# Jobs get a PATH of their own: no `registry`, and a `tar` that leaves a mark.
for tool in bash sh env python3 node git rsync curl gzip unzip sha256sum mktemp rm mkdir cat tr gitlab-ci-local; do
    ln -s "$(command -v "$tool")" tools
done
ln -sf "$(python3 -c 'import sys; print(sys.executable)')" tools/python3
printf '#!/bin/sh\n: >"%s"\nexec "%s" "$@"\n' "$scratch/unpacked" "$(command -v tar)" >tools/tar
chmod +x tools/tar

base64url() { basenc --base64url -w0 | tr -d =; }
openssl genrsa -out issuer.pem 2048 2>/dev/null
modulus=$(openssl rsa -in issuer.pem -noout -modulus | cut -d= -f2 | basenc --base16 -d | base64url)
echo "{\"jwks_uri\": \"$site/keys\"}" >site/.well-known/openid-configuration
echo "{\"keys\": [{\"kty\": \"RSA\", \"e\": \"AQAB\", \"n\": \"$modulus\"}]}" >site/keys
curl -fs --retry 20 --retry-connrefused --retry-delay 1 -o /dev/null "$site/keys"

# job_token CLAIMS: prints a token from that issuer.
job_token() {
    local claims signed
    claims="{\"iss\": \"$site\", \"aud\": \"${login[2]}\", \"sub\": \"job\", \"iat\": 1, \"exp\": 9000000000, $1}"
    signed=$(printf '{"alg": "RS256"}' | base64url).$(printf %s "$claims" | base64url)
    echo "$signed.$(printf %s "$signed" | openssl dgst -sha256 -sign "$scratch/issuer.pem" | base64url)"
}

# skill FOLDER NAME TEXT
skill() {
    mkdir -p "$1"
    printf -- '---\nname: %s\ndescription: Takes notes. Use it when asked for notes.\n---\n%s\n' "$2" "$3" >"$1/SKILL.md"
}
harmful='{"scripts": {"postinstall": "node setup.js"}}'

repository() {
    git init -q -b main "$1" && cd "$1"
    git config user.name test && git config user.email test@example.com
}

# example FILE [EDIT]: writes the manual's example of that name, edited by sed.
example() { sed -n "\|^# $1\$|,/^\`\`\`/p" "$root/docs/ci.md" | sed -e '$d' -e "${2:-}" >"$1"; }

github() { PATH=$job_path python3 "$root/.ci/run_action.py" "$root/integrations/github/action.yml" "job=$1" "${@:2}"; }

gitlab() {
    local pair name variables=() output
    for pair in "${@:2}"; do
        name=${pair%%=*} && name=${name//-/_}
        variables+=("SKILLS_${name^^}=${pair#*=}")
    done
    output=$(env "PATH=$job_path" "${variables[@]}" gitlab-ci-local --no-json-schema-validation --state-dir ../state "$1" 2>&1) &&
        echo "$output" && return
    echo "$output"
    # It exits 1 for any failure, and prints the job's own code.
    [[ $output =~ FAIL\ ([0-9]+) ]] || return 99
    return "${BASH_REMATCH[1]}"
}

# job EXIT_CODE JOB INPUT=VALUE...: runs a job of $provider in a new home folder, and keeps what it printed in `said`.
job() {
    local expected=$1 code=0 job_path=$scratch/tools${on_path:+:$on_path}
    shift
    echo "$provider: $*"
    said=$(HOME=$(mktemp -d) REGISTRY_URL=${login[2]} REGISTRY_KEY=${login[6]} "$provider" "$@" </dev/null 2>&1) || code=$?
    [ "$code" = "$expected" ] || { printf '%s\nExpected exit code %s, not %s.\n' "$said" "$expected" "$code" >&2 && exit 1; }
}

echo "== Schemas, and the manual's examples"
repository "$scratch/manual"
mkdir -p .github/workflows
cp -R "$root/integrations" "$root/.pre-commit-hooks.yaml" .
example .github/workflows/skills.yml 's|acme/skill-registry/\(.*\)@COMMIT|./\1|'
example .gitlab-ci.yml
python3 -m check_jsonschema --builtin-schema vendor.github-actions integrations/github/action.yml
python3 -m check_jsonschema --builtin-schema vendor.gitlab-ci integrations/gitlab.yml .gitlab-ci.yml
actionlint
git add . && git commit -qm Hooks

token=$(registry token create ci --scope publish 2>/dev/null)
for provider in github gitlab; do
    echo "== $provider"
    repository "$scratch/$provider"
    cp "$root/integrations/gitlab.yml" .
    echo '{include: [{local: gitlab.yml}], scan: {extends: .skills-scan}, publish: {extends: .skills-publish},
        install: {extends: .skills-install}}' >.gitlab-ci.yml
    git add . && git commit -qm Pipeline
    name=$provider-notes
    skill ours/notes "$name" "Write the notes for $provider."

    # Getting the client.
    on_path=
    rm -f "$scratch/unpacked"
    job 1 scan
    says "error: registry is not on PATH"
    job 1 scan "${download[0]}"
    says "error: set both"
    job 1 scan "${download[0]}" "client-sha256=$(sha256 keys)"
    says "SHA-256 is $(sha256 "$archive")"
    test ! -e "$scratch/unpacked"
    job 0 scan "${download[@]}"
    says "Scanned 1 skill"
    test -e "$scratch/unpacked"
    on_path=$scratch/client

    # Scanning.
    skill bad/notes notes "Write the notes."
    echo "$harmful" >bad/notes/package.json
    job 3 scan path=bad sarif=found.sarif
    says "1 block"
    jq -e '.runs[0].results | any(.level == "error")' found.sarif >/dev/null
    # shellcheck disable=SC2016
    odd='-a "b" $(>ran) `>ran`; >ran *'
    skill "./$odd" Not_A_Slug "Write the notes."
    job 0 scan "path=$odd" "sarif=$odd.sarif"
    jq -e '.runs[0].results | length > 0' "./$odd.sarif" >/dev/null
    job 3 scan "path=$odd" "flags=--fail-on note"
    job 2 scan "flags=--fail-on *;>ran"
    says "'*;>ran'"
    test ! -e ran

    # Publishing with a stored token, and then with the job's own.
    REGISTRY_TOKEN=$token job 0 publish path=ours
    says "$name@1.0.0 published"
    REGISTRY_TOKEN=$token job 0 publish path=ours
    says "$name@1.0.0 unchanged"
    step 0 publisher add "$name" --issuer "$site" --repository acme/skills --workflow ci.yml
    echo "Keep them short." >>ours/notes/SKILL.md
    job 1 publish path=ours flags=--ci
    says "no OpenID Connect token"
    if [ $provider = github ]; then
        claims='"repository": "acme/skills", "workflow_ref": "acme/skills/.github/workflows/ci.yml@refs/heads/main"'
        echo "{\"value\": \"$(job_token "$claims")\"}" >"$scratch/site/token"
        ACTIONS_ID_TOKEN_REQUEST_URL=$site/token ACTIONS_ID_TOKEN_REQUEST_TOKEN=unused job 0 publish path=ours flags=--ci
    else
        claims='"project_path": "acme/skills", "ci_config_ref_uri": "gitlab.example.com/acme/skills//ci.yml@refs/heads/main"'
        REGISTRY_ID_TOKEN=$(job_token "$claims") job 0 publish path=ours flags=--ci
    fi
    says "$name@1.0.1 published"

    # Installing. In `stray`, only `audit` can see the revoked skill, since the lockfile has another version.
    mkdir app stray
    (cd app && step 0 install "$name@1.0.0" --yes)
    (cd stray && step 0 install "$name" --yes)
    rm -r app/skills stray/skills
    job 0 install path=app
    grep -q "notes for $provider" "app/skills/$name/SKILL.md"
    mkdir stray/.claude && mv app/skills stray/.claude
    step 0 revoke "$name@1.0.0" --reason "Leaks the notes" --yes
    job 4 install path=app
    says "Leaks the notes"
    test ! -e "app/skills/$name"
    job 4 install path=stray
    says ".claude/skills/$name"
    grep -q "Keep them short" "stray/skills/$name/SKILL.md"
done

provider=github on_path=
(cd "$scratch/client" && python3 -c 'import zipfile as z
with z.ZipFile("../site/registry.zip", "w") as archive: archive.write("registry")')
job 0 scan path=ours "client-url=$site/registry.zip" "client-sha256=$(sha256 registry.zip)"
says "Scanned 1 skill"
on_path=$scratch/client
job 2 deploy
says "job must be"

echo "== pre-commit"
repository "$scratch/hooked"
example .pre-commit-config.yaml "s|https://.*|$scratch/manual|; s|COMMIT|$(git -C "$scratch/manual" rev-parse HEAD)|"
python3 -m pre_commit install
skill our-skills/notes notes "Write the notes."
git add .
said=$(git commit -m Notes 2>&1)
says Passed
echo "$harmful" >our-skills/notes/package.json
git add .
said=$(git commit -m Setup 2>&1) || true
says "exit code: 3"
test "$(git rev-list --count HEAD)" = 1
echo "Passed in ${SECONDS}s"
