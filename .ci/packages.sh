#!/usr/bin/env bash
# Builds the packages, installs the client in each way outside the checkout, and runs the tour with it. The server is
# that of `cargo install --git`. PROFILE=release checks an optimised build.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

python3 packaging/build.py --profile "${PROFILE:-dev}" --out "$work/dist"
cd "$work"
(cd dist && sha256sum --check SHA256SUMS)

cargo install --quiet --debug --locked --git "file://$checkout" --root cargo --target-dir "$target/installed" skill-registry
python3 -m venv wheel
wheel/bin/pip install --quiet --no-index --disable-pip-version-check dist/*.whl
npm install --silent --global --offline --prefix "$work/npm" ./dist/*.tgz

# The line that the server's page gives, as a person pastes it.
cargo/bin/registry-server --listen 127.0.0.1:0 --client-folder dist >server.txt &
server=$!
trap 'kill $server; wait $server || true; rm -rf "$work"' EXIT
until url=$(grep -om1 'http://[0-9.:]*' server.txt); do kill -0 $server; sleep 0.1; done
line=$(curl -fsS --noproxy '*' "$url/start" | python3 -c 'import html, re, sys
print(html.unescape(re.findall("<code>(mkdir.*?)</code>", sys.stdin.read())[0]))')
HOME=$work/page no_proxy='*' sh -c "$line && registry --version"

newest=$(objdump -T page/.local/bin/registry | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -1)
[ "$(printf '%s\n' "$newest" GLIBC_2.17 | sort -V | tail -1)" = GLIBC_2.17 ] || { echo "It needs $newest." >&2 && exit 1; }
micromamba create -qy -p "$work/old" -c conda-forge sysroot_linux-64=2.17
old=$(echo "$work"/old/*/sysroot/lib64)
"$old/ld-2.17.so" --library-path "$old" page/.local/bin/registry scan "$checkout/examples/skills"

for way in cargo wheel npm page/.local; do
    [ $way = cargo ] || ln -s "$work/cargo/bin/registry-server" $way/bin
    BIN=$work/$way/bin "$checkout/examples/tour.sh" >tour.txt || { cat tour.txt && exit 1; }
    echo "The tour passes with $way/bin/registry."
done
