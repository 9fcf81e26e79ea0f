# Prometheus rules for a registry that runs with --fleet. Every replica reports the same numbers, hence `max`.
groups:
  - name: skill-registry
    rules:
      - alert: RevokedSkillOnMachines
        expr: max by (job) (registry_fleet_exposed_machines) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} machines were last seen with a revoked skill"
          description: "`registry fleet list --revoked` names them, and /fleet/incidents says which secrets to rotate."
      - alert: ManyMachinesAreStale
        expr: max by (job) (registry_fleet_stale_machines) / max by (job) (registry_fleet_machines) > 0.2
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the machines have not checked in lately"
          description: "A revocation may not reach them. On one of them, `registry doctor` says why."
