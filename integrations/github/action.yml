name: Skill registry
description: Scans skills, publishes them, or installs and audits what skills.lock lists

inputs:
  job:
    description: scan, publish or install
    required: true
  path:
    description: The skills to scan or publish, or the project to install in
    default: .
  flags:
    description: Further flags for that command, split at white space
  sarif:
    description: A file that scan also writes its findings to, as SARIF
  client-url:
    description: The URL of a release's archive. Without it, the `registry` on PATH is used
  client-sha256:
    description: That archive's SHA-256, which is required with client-url

runs:
  using: composite
  steps:
    - name: Get the client
      shell: bash
      env:
        SKILLS_CLIENT_URL: ${{ inputs.client-url }}
        SKILLS_CLIENT_SHA256: ${{ inputs.client-sha256 }}
      run: |
        fail() { printf 'error: %s\n' "$1" >&2 && exit 1; }
        if [ -z "$SKILLS_CLIENT_URL$SKILLS_CLIENT_SHA256" ]; then
          command -v registry >/dev/null || fail "registry is not on PATH; set client-url and client-sha256"
          exit
        fi
        if [ -z "$SKILLS_CLIENT_URL" ] || [ -z "$SKILLS_CLIENT_SHA256" ]; then
          fail "set both client-url and client-sha256"
        fi
        client=$(mktemp -d "$RUNNER_TEMP/registry.XXXXXX")
        cd "$client"
        curl -fsSL --retry 3 --proto '=http,https' -o archive --url "$SKILLS_CLIENT_URL"
        sum=$(if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <archive)
        [ "${sum%% *}" = "$(printf %s "$SKILLS_CLIENT_SHA256" | tr A-F a-f)" ] || fail "the archive's SHA-256 is ${sum%% *}, not $SKILLS_CLIENT_SHA256"
        case $SKILLS_CLIENT_URL in
          *.zip) unzip -q archive ;;
          *) tar -xzf archive ;;
        esac
        printf '%s\n' "$client" >>"$GITHUB_PATH"

    - name: Run the job
      shell: bash
      env:
        SKILLS_JOB: ${{ inputs.job }}
        SKILLS_PATH: ${{ inputs.path }}
        SKILLS_FLAGS: ${{ inputs.flags }}
        SKILLS_SARIF: ${{ inputs.sarif }}
      run: |
        set -f
        set -- $SKILLS_FLAGS
        case $SKILLS_JOB in
          scan)
            code=0
            registry scan "$@" -- "$SKILLS_PATH" || code=$?
            [ -z "$SKILLS_SARIF" ] || registry scan --sarif "$@" -- "$SKILLS_PATH" >"$SKILLS_SARIF"
            exit "$code"
            ;;
          publish)
            registry publish "$@" -- "$SKILLS_PATH"
            ;;
          install)
            cd -- "$SKILLS_PATH"
            registry install --locked "$@"
            registry audit
            ;;
          *)
            echo "error: job must be scan, publish or install" >&2
            exit 2
            ;;
        esac
