"""Measures what a warm granted run adds to the bare interpreter. docs/grants.md has the method.

Usage: python benches/granted_run.py REGISTRY. It needs bubblewrap and uv, and the package index for its first run.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 100
OTHER_SKILLS = 50
SCRIPT = "import sys\nopen(sys.argv[2], 'w').write(open(sys.argv[1]).read())\n"


def milliseconds(command: list[str], project: Path, variables: dict[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=project, env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return (time.perf_counter() - start) * 1000


def measure(registry: str, home: Path) -> None:
    project, state = home / "project", home / "state"
    # The same interpreter for both, with no shim in front of it.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {**os.environ, "HOME": str(home), "REGISTRY_HOME": str(state), "PATH": path, "TOKEN": "not-a-secret"}
    for name in ["tool", *(f"other-{number}" for number in range(OTHER_SKILLS))]:
        (project / "source" / name).mkdir(parents=True)
        (project / "source" / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: Copies a file.\n---\n")
        (project / "source" / name / "go.py").write_text(SCRIPT)
    for number in range(5000):
        (project / f"file-{number}.txt").write_text("text")
    state.mkdir()
    (state / "config.json5").write_text("{ skills: { run: { sandbox: 'bubblewrap' } } }")
    for source in (project / "source").iterdir():
        milliseconds([registry, "install", f"./source/{source.name}", "--yes"], project, variables)
    grant = "grant tool --secret TOKEN=api.test --write . --package pip:six"
    milliseconds([registry, *grant.split()], project, variables)

    bare = ["python3", "skills/tool/go.py", "file-0.txt", "out.txt"]
    granted = [registry, "run", "tool", "go.py", "--", "file-0.txt", "out.txt"]
    milliseconds(granted, project, variables)
    rounds = [[milliseconds(command, project, variables) for command in (bare, granted)] for _ in range(ROUNDS)]
    without, within = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"bare {without:.1f} ms, granted {within:.1f} ms, added {within - without:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(str(Path(sys.argv[1]).resolve()), Path(scratch))
