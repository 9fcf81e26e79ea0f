# shellcheck shell=bash disable=SC2034
# Installs and starts what the checks need, on loopback, and stops it when the shell exits.

scratch=$(mktemp -d)
chmod 755 "$scratch"
started=()
stop_services() {
    [ ${#started[@]} = 0 ] || kill -INT "${started[@]}" || true
    wait
    rm -rf "$scratch"
}
trap stop_services EXIT

stage() { printf '\n== %s (%ss)\n' "$1" "$SECONDS"; }

free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

wait_until() {
    for _ in $(seq 300); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.2
    done
    "$@"
}

# Takes pairs of a command or a file, and the Debian package that has it.
install_missing() {
    local missing=() sudo=() pair
    for pair; do
        command -v "${pair%:*}" >/dev/null || compgen -G "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
    done
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    if [ ${#missing[@]} != 0 ]; then
        "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy "${missing[@]}" >/dev/null
    fi
}

install_tools() {
    install_missing shellcheck:shellcheck script:bsdutils openssl:openssl jq:jq curl:curl pip:python3-pip \
        chromium:chromium nginx:nginx-light chromedriver:chromium-driver c++:g++ go:golang-go git:git ip:iproute2 nsenter:util-linux \
        pgrep:procps bwrap:bubblewrap systemd-analyze:systemd pgbouncer:pgbouncer rg:ripgrep tmux:tmux rsync:rsync unzip:unzip \
        '/usr/lib/postgresql/*/bin/initdb:postgresql' /usr/share/gocode/src/golang.org/x/mod:golang-golang-x-mod-dev
    pip install --quiet --disable-pip-version-check --root-user-action ignore --target "$scratch/python" \
        ruff mypy 'securesystemslib[crypto]' mcp schemathesis standardwebhooks gguf huggingface_hub uv \
        'cyclonedx-python-lib[json-validation]' pre-commit check-jsonschema types-PyYAML
    export PYTHONPATH=$scratch/python GOPATH=/usr/share/gocode GO111MODULE=off GOCACHE=$scratch/go GOTOOLCHAIN=local
    command -v micromamba >/dev/null || { echo "Put micromamba on PATH." >&2 && return 1; }
    micromamba create -qy -p "$scratch/conda" -c conda-forge minio-server nodejs=22 kubernetes-helm docker-compose actionlint \
        cargo-deny 'llama.cpp=*=cpu*'
    # Only these, so that its libraries' programs don't hide the system's.
    mkdir "$scratch/bin"
    ln -s "$scratch"/conda/bin/{minio,node,npm,helm,docker-compose,actionlint,cargo-deny,llama-server} "$scratch/python/bin/uv" "$scratch/bin"
    # Unpacked, since installing it would start a server.
    (cd "$scratch" && apt-get download -qq -o APT::Sandbox::User=root prometheus && dpkg -x prometheus_*.deb prometheus)
    ln -s "$scratch/prometheus/usr/bin/promtool" "$scratch/bin"
    PATH=$scratch/bin:$PATH
    npm ci --silent --ignore-scripts
}

start_postgres() {
    local bin port as=()
    bin=$(compgen -G '/usr/lib/postgresql/*/bin' | sort -V | tail -1)
    port=$(free_port)
    mkdir "$scratch/postgres"
    if [ "$(id -u)" = 0 ]; then
        # PostgreSQL refuses to run as root.
        chown nobody "$scratch/postgres"
        as=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
    fi
    (cd / && "${as[@]}" "$bin/initdb" -A trust -U postgres -E UTF8 --no-locale -D "$scratch/postgres" >/dev/null)
    (cd / && exec "${as[@]}" "$bin/postgres" -D "$scratch/postgres" -h 127.0.0.1 -p "$port" -k '' -N 300) 2>"$scratch/postgres.log" &
    started+=($!)
    POSTGRES_URL=postgres://postgres@127.0.0.1:$port
    wait_until psql "$POSTGRES_URL" -c 'SELECT 1'
}

start_s3() {
    local address
    address=127.0.0.1:$(free_port)
    unset AWS_SESSION_TOKEN AWS_ENDPOINT_URL
    export AWS_ENDPOINT=http://$address AWS_ALLOW_HTTP=true AWS_REGION=us-east-1
    export AWS_ACCESS_KEY_ID=tests AWS_SECRET_ACCESS_KEY=only-for-tests
    MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_UPDATE=off MINIO_BROWSER=off \
        minio server --quiet --address "$address" --certs-dir "$scratch/certs" "$scratch/s3" >"$scratch/s3.log" 2>&1 &
    started+=($!)
    wait_until curl -fsS --noproxy '*' -X PUT --aws-sigv4 aws:amz:us-east-1:s3 -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
        -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" "$AWS_ENDPOINT/skills"
    S3_URL=s3://skills
}
