#!/usr/bin/env bash
# Checks the deployment files with their own tools. Nothing is built or started.
set -euo pipefail
cd "$(dirname "$0")/.."

REGISTRY_ADMIN_TOKEN=a DATABASE_PASSWORD=b docker-compose -f deploy/compose.yaml config --quiet
REGISTRY_ADMIN_TOKEN=a DATABASE_PASSWORD=b STORAGE_PASSWORD=c STORAGE_IMAGE=d \
    docker-compose -f deploy/compose.yaml -f deploy/compose.minio.yaml config --quiet
helm lint --strict --quiet deploy/helm
helm template skills deploy/helm --set ingress.enabled=true,env.REGISTRY_HOLD=warn | grep -c 'skills.example.com' | grep -qx 3
actionlint
promtool check rules deploy/alerts.yaml

# The check wants the unit's program to exist.
unit=$(mktemp -d)/skill-registry.service
sed 's|/usr/local/bin/registry-server|/bin/true|' deploy/skill-registry.service >"$unit"
diff /dev/null <(systemd-analyze verify "$unit" 2>&1 | grep skill-registry)
systemd-analyze verify "$unit"
systemd-analyze security --offline=true --threshold=20 "$unit" | tail -1
rm -r "${unit%/*}"
