"""Measures `hook` and a `sync` with nothing to do, on a machine with 200 assigned skills. docs/performance.md has the
method."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import ADMIN, BIN, TOKEN, Server, build, call, environment, manifest, send_all, serve, zip_of

SKILLS = 200
ROUNDS = 100


def requests_to(server: Server) -> int:
    lines = call(server.connect(), "GET", "/metrics").decode().splitlines()
    return sum(int(line.split()[-1]) for line in lines if "requests_total" in line and 'route="/v1/' in line)


def fill(server: Server) -> None:
    names = [f"skill-{number}" for number in range(SKILLS)]
    more = {"references/guide.md": "A guide.\n", "references/more.md": "More.\n", "assets/table.csv": "a,b\n"}
    server.publish(zip_of({"SKILL.md": manifest(name, "1.0.0", 1000), **more}) for name in names)
    call(server.connect(), "POST", "/v1/collections", b'{"name": "base"}', ADMIN)
    send_all(server.url, (("PUT", f"/v1/collections/base/skills/{name}", b'{"range": "^1"}') for name in names), ADMIN)
    call(server.connect(), "PUT", "/v1/assignments/base/everyone", None, ADMIN)
    policy = "{ skills: { policy: { unmanaged: 'block', scripts: 'sandbox', deny: ['wallet'] } } }"
    call(server.connect(), "PUT", "/v1/policy", json.dumps({"text": policy}).encode(), ADMIN)


def measure(server: Server, home: Path) -> None:
    project = home / "project"
    (project / ".git").mkdir(parents=True)
    variables = {name: value for name, value in environment(HOME=str(home)).items() if not name.startswith("XDG_")}

    def milliseconds(line: str, event: dict[str, object] | None = None) -> float:
        given = json.dumps({"session_id": "one", "cwd": str(project), **(event or {})}).encode()
        start = time.perf_counter()
        command = [str(BIN / "registry"), *line.split()]
        done = subprocess.run(command, cwd=project, env=variables, input=given, capture_output=True, check=True)
        took = (time.perf_counter() - start) * 1000
        if b"may not be used" in done.stdout or b"could not check" in done.stdout:
            raise RuntimeError(done.stdout)
        return took

    def report(what: str, line: str, event: dict[str, object] | None = None) -> None:
        milliseconds("sync")
        before = requests_to(server)
        times = sorted(milliseconds(line, event) for _ in range(ROUNDS))
        each = (requests_to(server) - before) / ROUNDS
        print(f"| {what} | {statistics.median(times):.1f} | {times[ROUNDS * 95 // 100]:.1f} | {each:g} |")

    def tool(name: str, /, **arguments: str) -> dict[str, object]:
        return {"hook_event_name": "PreToolUse", "tool_name": name, "tool_input": arguments}

    milliseconds(f"login {server.url} --token {TOKEN} --key {server.key}")
    first = milliseconds("setup --agent claude-code,codex,gemini-cli,opencode --no-service --yes")
    print(f"The first sync took {first / 1000:.1f} s.\n\n| | Median, ms | 95th percentile | Requests |")
    report("`sync`", "sync")
    for agent in ("claude-code", "gemini-cli", "opencode"):
        report(f"{agent}: a session starts", f"hook {agent}", {"hook_event_name": "SessionStart"})
    report("claude-code: a skill", "hook claude-code", tool("Skill", skill="skill-99"))
    report("gemini-cli: a skill", "hook gemini-cli", tool("activate_skill", name="skill-99"))
    report("opencode: a skill", "hook opencode", tool("skill", name="skill-99"))
    report("codex: a skill, read", "hook codex", tool("Bash", command="cat ~/.agents/skills/skill-99/SKILL.md"))
    report("codex: a skill, typed", "hook codex", {"hook_event_name": "UserPromptSubmit", "prompt": "Use $skill-99"})
    report("Any other command", "hook claude-code", tool("Bash", command="cargo test --workspace | tail -5"))


if __name__ == "__main__":
    build()
    with tempfile.TemporaryDirectory() as scratch, serve(Path(scratch) / "data") as running:
        fill(running)
        measure(running, Path(scratch) / "home")
