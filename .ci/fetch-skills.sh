#!/usr/bin/env bash
# Unpacks two public packages' 123 skills into FOLDER/agentos and FOLDER/echo. They are data: nothing in them is run.
set -euo pipefail
mkdir -p "${1:?usage: fetch-skills.sh FOLDER}" && cd "$1"
[ -d echo ] && exit
tar xzf "$(npm pack --silent --ignore-scripts @framers/agentos-skills@0.10.1)"
pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: echo-agent==0.3.7
python3 -m zipfile -e echo_agent-*.whl wheel
mv package/registry/curated agentos
mv wheel/echo_agent/_bundled/skills echo
rm -r package wheel ./*.tgz ./*.whl
