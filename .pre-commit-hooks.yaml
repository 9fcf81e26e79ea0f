- id: registry-scan
  name: Scan skills
  description: Checks skills as a registry would, offline, with the `registry` on PATH
  entry: registry scan
  language: system
  # A skill is scanned as a whole, not file by file.
  pass_filenames: false
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"
