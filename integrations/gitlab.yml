# Hidden jobs to include and extend: .skills-scan, .skills-publish and .skills-install. docs/ci.md lists their variables.
# The defaults are in the scripts, since a job's own `variables` would hide those at the top of your pipeline.

.skills-client:
  script:
    - &client |
      fail() { printf 'error: %s\n' "$1" >&2 && exit 1; }
      if [ -z "${SKILLS_CLIENT_URL:-}${SKILLS_CLIENT_SHA256:-}" ]; then
        command -v registry >/dev/null || fail "registry is not on PATH; set SKILLS_CLIENT_URL and SKILLS_CLIENT_SHA256"
      elif [ -z "${SKILLS_CLIENT_URL:-}" ] || [ -z "${SKILLS_CLIENT_SHA256:-}" ]; then
        fail "set both SKILLS_CLIENT_URL and SKILLS_CLIENT_SHA256"
      else
        client=$(mktemp -d)
        trap 'rm -rf "$client"' EXIT
        curl -fsSL --retry 3 --proto '=http,https' -o "$client/archive" --url "$SKILLS_CLIENT_URL"
        sum=$(if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$client/archive")
        [ "${sum%% *}" = "$(printf %s "$SKILLS_CLIENT_SHA256" | tr A-F a-f)" ] || fail "the archive's SHA-256 is ${sum%% *}, not $SKILLS_CLIENT_SHA256"
        tar -xzf "$client/archive" -C "$client"
        export PATH="$client:$PATH"
      fi
    - &flags |
      set -f
      set -- ${SKILLS_FLAGS:-}
      set +f

.skills-scan:
  script:
    - *client
    - *flags
    - |
      code=0
      registry scan "$@" -- "${SKILLS_PATH:-.}" || code=$?
      [ -z "${SKILLS_SARIF:-}" ] || registry scan --sarif "$@" -- "${SKILLS_PATH:-.}" >"$SKILLS_SARIF"
      [ "$code" = 0 ] || exit "$code"

.skills-publish:
  script:
    - *client
    - *flags
    - registry publish "$@" -- "${SKILLS_PATH:-.}"

.skills-install:
  script:
    - *client
    - *flags
    - cd -- "${SKILLS_PATH:-.}"
    - registry install --locked "$@"
    - registry audit
