"""Measures the registry against nginx, Verdaccio and `skills add`. docs/performance.md has the figures.

Usage: python3 benches/peers.py [reads] [installs] [publishes] [scale]. It needs Node 22, nginx, wrk, PostgreSQL and
GNU time, and installs the npm packages itself.
"""

import base64
import hashlib
import io
import json
import random
import re
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import programs
import scale
from harness import TOKEN, build, call, environment, manifest, memory_of, send_all, serve, zip_of

RUNS = 7
SECONDS = 2
INSTALLED = 50
PUBLISHED = 1000


def alternate(contenders: dict[str, Callable[[], float]], runs: int = RUNS) -> dict[str, float]:
    """Each one's median. They take turns, so that a slow spell of the machine hits them all."""
    rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(runs)]
    return {name: statistics.median(figures[name] for figures in rounds) for name in contenders}


def report(what: str, ours: float, theirs: float, peer: str, target: str) -> None:
    print(f"{what:34}{ours:10.6g}   {peer:12}{theirs:10.6g}   ratio {ours / theirs:6.2f}   target {target}", flush=True)


def files_of(name: str) -> dict[str, str]:
    """Three files, which pack into about 8 KB."""
    noise = random.Random(name)
    table = "\n".join(" ".join(str(noise.randrange(10**6)) for _ in range(10)) for _ in range(180))
    guide = manifest(f"{name}-guide", "1.0.0").split("---\n")[2]
    return {"SKILL.md": manifest(name, "1.0.0", 600), "references/guide.md": guide, "references/table.txt": table}


def npm_package(name: str) -> bytes:
    """The same files, as `npm publish` sends them."""
    fields, buffer = {"name": name, "version": "1.0.0"}, io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in (files_of(name) | {"package.json": json.dumps(fields)}).items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    tarball, file = buffer.getvalue(), f"{name}-1.0.0.tgz"
    dist = {"shasum": hashlib.sha1(tarball).hexdigest(), "tarball": f"http://127.0.0.1/{name}/-/{file}"}
    attachment = {"data": base64.b64encode(tarball).decode(), "length": len(tarball)}
    versions = {"1.0.0": fields | {"dist": dist}}
    document = {
        "name": name,
        "dist-tags": {"latest": "1.0.0"},
        "versions": versions,
        "_attachments": {file: attachment},
    }
    return json.dumps(document).encode()


def wrk(url: str, *flags: str) -> float:
    command = ["wrk", "-t1", "-c32", f"-d{SECONDS}s", *flags, url]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in output:
        raise RuntimeError(output)
    return float(re.findall(r"Requests/sec: *([\d.]+)", output)[0])


def reads(scratch: Path, commands: Path) -> None:
    with ExitStack() as stack:
        database = stack.enter_context(programs.postgres(scratch / "postgres"))
        servers = {
            "SQLite": stack.enter_context(serve(scratch / "sqlite", "--workers", "1")),
            "PostgreSQL": stack.enter_context(serve(scratch / "pg", "--workers", "1", "--database-url", database)),
        }
        for server in servers.values():
            server.publish([zip_of(files_of("public"))])
            server.publish([zip_of(files_of("secret"))], "private=true")
        npm, npm_pid = stack.enter_context(programs.verdaccio(commands, scratch / "verdaccio"))
        send_all(npm, [("PUT", "/public", npm_package("public"))], {"Content-Type": "application/json"})
        paths = {"metadata": ("", "/public"), "archive": ("/1.0.0/archive", "/public/-/public-1.0.0.tgz")}
        served = {
            what: call(servers["SQLite"].connect(), "GET", f"/v1/skills/public{path}")
            for what, (path, _) in paths.items()
        }
        static = stack.enter_context(programs.nginx(scratch / "nginx", served))

        for what, (path, npm_path) in paths.items():
            contenders: dict[str, Callable[[], float]] = {
                "nginx": partial(wrk, f"{static}/{what}"),
                "Verdaccio": partial(wrk, npm + npm_path),
            }
            for name, server in servers.items():
                contenders[name] = partial(wrk, f"{server.url}/v1/skills/public{path}")
                bearer = f"Authorization: Bearer {TOKEN}"
                contenders[f"{name} token"] = partial(wrk, f"{server.url}/v1/skills/secret{path}", "-H", bearer)
            rates = alternate(contenders)
            print(f"{what}, {len(served[what])} bytes, in requests a second")
            for name in servers:
                report(f"  {name}", rates[name], rates["nginx"], "nginx", ">= 1")
                report(f"  {name}", rates[name], rates["Verdaccio"], "Verdaccio", ">= 30")
                report(f"  {name}, private", rates[f"{name} token"], rates[name], "anonymous", ">= 0.7")
        for name, server in servers.items():
            report(
                f"memory on {name}, MiB",
                memory_of(server.pid, "VmRSS"),
                memory_of(npm_pid, "VmRSS"),
                "Verdaccio",
                "<= 0.33",
            )


def installs(scratch: Path, commands: Path) -> None:
    names = [f"skill-{number}" for number in range(INSTALLED)]
    with serve(scratch / "data") as server:
        server.publish(zip_of(files_of(name)) for name in names)

        def skills_add() -> float:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            command = [str(commands / "skills"), "add", server.url, "--yes", "--agent", "codex", "--copy"]
            settings = environment(HOME=str(folder), DO_NOT_TRACK="1", DISABLE_TELEMETRY="1")
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, env=settings, stdin=subprocess.DEVNULL, capture_output=True, check=True)
            seconds = time.perf_counter() - start
            if len(list(folder.glob(".agents/skills/*/SKILL.md"))) != INSTALLED:
                raise RuntimeError("`skills add` left some out")
            return seconds

        def ours() -> float:
            return server.run(Path(tempfile.mkdtemp(dir=scratch)), "install", "--yes", *names)[0]

        seconds = alternate({"ours": ours, "skills": skills_add}, 15)
        report(f"`skills add` of {INSTALLED} skills, s", seconds["skills"], seconds["ours"], "registry", ">= 10")

        def requests() -> int:
            lines = call(server.connect(), "GET", "/metrics").decode().splitlines()
            return sum(
                int(line.split()[-1]) for line in lines if line.startswith("registry_requests_total") and "/v1" in line
            )

        server.run(scratch / "project", "install", "--yes", *names)
        before = requests()
        server.run(scratch / "project", "update")
        print(f"update with nothing new: {requests() - before} requests, target <= 2")


def publishes(scratch: Path, commands: Path) -> None:
    names = [f"skill-{number}" for number in range(PUBLISHED)]
    archives = [zip_of(files_of(name)) for name in names]
    packages = [("PUT", f"/{name}", npm_package(name)) for name in names]

    def ours() -> float:
        with serve(Path(tempfile.mkdtemp(dir=scratch))) as server:
            return PUBLISHED / server.publish(archives)

    def theirs() -> float:
        with programs.verdaccio(commands, Path(tempfile.mkdtemp(dir=scratch), "npm")) as (url, _):
            return PUBLISHED / send_all(url, packages, {"Content-Type": "application/json"})

    rates = alternate({"ours": ours, "Verdaccio": theirs}, 5)
    report("publishes a second", rates["ours"], rates["Verdaccio"], "Verdaccio", ">= 3")


def main() -> None:
    parts: dict[str, Callable[[Path, Path], None]] = {
        "reads": reads,
        "installs": installs,
        "publishes": publishes,
        "scale": lambda folder, _: scale.measure(folder),
    }
    chosen = [parts[name] for name in sys.argv[1:] or parts]
    build()
    with tempfile.TemporaryDirectory() as top:
        # nginx's worker and PostgreSQL run as another user.
        Path(top).chmod(0o755)
        commands = programs.install_packages(Path(top, "packages"))
        for number, part in enumerate(chosen):
            Path(top, str(number)).mkdir()
            part(Path(top, str(number)), commands)


if __name__ == "__main__":
    main()
