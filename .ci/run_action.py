"""Runs a composite GitHub action whose steps are all bash: run_action.py FILE [INPUT=VALUE]..."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

INPUT = re.compile(r"\$\{\{ inputs\.([\w-]+) \}\}")


def main(file: str, *pairs: str) -> int:
    action = yaml.safe_load(Path(file).read_text())
    inputs: dict[str, str] = {name: spec.get("default", "") for name, spec in action["inputs"].items()}
    for pair in pairs:
        name, value = pair.split("=", 1)
        assert name in inputs, f"no input is named {name}"
        inputs[name] = value

    with tempfile.TemporaryDirectory() as folder:
        script, added = Path(folder, "step.sh"), Path(folder, "path")
        added.touch()
        for step in action["runs"]["steps"]:
            assert step.keys() == {"name", "shell", "env", "run"} and step["shell"] == "bash", "can't run this step"
            assert "${{" not in step["run"], "an expression in a script would make an input into code"
            env = {name: INPUT.sub(lambda match: inputs[match[1]], text) for name, text in step["env"].items()}
            path = os.pathsep.join([*reversed(added.read_text().splitlines()), os.environ["PATH"]])
            env |= {"CI": "true", "RUNNER_TEMP": folder, "GITHUB_PATH": str(added), "PATH": path}
            script.write_text(step["run"])
            bash = ["bash", "--noprofile", "--norc", "-eo", "pipefail", str(script)]
            if code := subprocess.run(bash, env=os.environ | env, check=False).returncode:
                return code
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
