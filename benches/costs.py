"""What the cheapest requests can cost, at a usual size and at ten times that. docs/performance.md has the figures.

Usage: python benches/costs.py. It needs GNU time.
"""

import asyncio
import hashlib
import itertools
import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import ADMIN, Server, build, call, manifest, memory_of, send_all, serve, zip_of

Figures = Iterator[tuple[str, float]]
RUNS = 31


def milliseconds(work: Callable[[], object], runs: int = RUNS) -> float:
    """The median."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def get(server: Server, path: str) -> bytes:
    return call(server.connect(), "GET", path)


def skill(name: str, version: str = "1.0.0", files: dict[str, str] | None = None) -> bytes:
    return zip_of({"SKILL.md": manifest(name, version), **(files or {})})


def table(seed: str, size: int) -> str:
    chance = random.Random(seed)
    return "".join(f"{chance.randrange(10**9):09},{chance.randrange(10**9):09}\n" for _ in range(size // 20))


def resolve_body(names: list[str]) -> bytes:
    return json.dumps({"wanted": [{"name": name, "selector": "1.0.0"} for name in names]}).encode()


def comparisons(folder: Path, scale: int) -> Figures:
    shapes: dict[str, Callable[[str], dict[str, str]]] = {
        "tables": lambda seed: {f"{n}.csv": table(f"{seed}{n}", 900_000 * scale) for n in range(5)},
        "lines": lambda seed: {f"{n}.txt": f"{seed}\n" * 450_000 * scale for n in range(5)},
        "files": lambda seed: {f"{n}.csv": table(f"{seed}{n}", 100_000) for n in range(30 * scale)},
    }
    with serve(folder) as server:
        server.publish([skill("other")])
        for name, files in shapes.items():
            for version, seed in (("1.0.0", "a"), ("2.0.0", "b")):
                server.publish([skill(name, version, files(seed))])
    for name in shapes:
        # A fresh server, so that its peak is this work's alone.
        with serve(folder) as server, ThreadPoolExecutor(2) as pool:
            path = f"/skills/{name}/diff?from=1.0.0&to=2.0.0"
            both = [pool.submit(milliseconds, partial(get, server, path), 1) for _ in range(2)]
            slowest = 0.0
            while not all(one.done() for one in both):
                slowest = max(slowest, milliseconds(partial(get, server, "/skills/other"), 1))
            yield f"two comparisons of {name}, ms", max(one.result() for one in both)
            yield "  server, MiB", memory_of(server.pid, "VmHWM")
            yield "  another skill's page meanwhile, worst ms", slowest
    with serve(folder) as server:
        yield "one small file of tables, ms", milliseconds(partial(get, server, "/skills/tables/1.0.0/raw/SKILL.md"))


async def crowd(server: Server, body: bytes, count: int) -> int:
    """Sends all the resolves at once, and counts those that succeed."""
    host, port = server.url.removeprefix("http://").split(":")
    head = f"POST /v1/resolve HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Type: application/json\r\n"

    async def one() -> bool:
        reader, writer = await asyncio.open_connection(host, port)
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        reply = await reader.read()
        writer.close()
        return reply.startswith(b"HTTP/1.1 200")

    return sum(await asyncio.gather(*(one() for _ in range(count))))


def resolves(folder: Path, scale: int) -> Figures:
    names = [f"skill-{number}" for number in range(50)]
    body = resolve_body(names)
    with serve(folder) as server:
        for minor in range(10 * scale):
            server.publish(skill(name, f"1.{minor}.0") for name in names)
    with serve(folder) as server:
        yield (
            "resolve 50 exact versions, ms",
            milliseconds(lambda: call(server.connect(), "POST", "/v1/resolve", body, ADMIN), 201),
        )
        yield "resolves at once that succeed", asyncio.run(crowd(server, body, 300 * scale))
        yield "  server, MiB", memory_of(server.pid, "VmHWM")


def ban(server: Server, count: int) -> None:
    bodies = (
        json.dumps({"target": {"content": f"sha256:{number:064x}"}, "reason": "Bad"}).encode()
        for number in range(count)
    )
    send_all(server.url, (("POST", "/v1/revocations", body) for body in bodies), ADMIN)


def heads(folder: Path, scale: int) -> Figures:
    with serve(folder) as server:
        ban(server, 1000 * scale)
        listed = json.loads(get(server, "/v1/log/head"))["revocations"]
        path = f"/v1/log/head?revocations={hashlib.sha256(listed.encode()).hexdigest()}"
        yield "a head for a client that is up to date, ms", milliseconds(partial(get, server, path), 201)


def searches(folder: Path, scale: int) -> Figures:
    with serve(folder) as server:
        server.publish(skill(f"skill-{number}") for number in range(1000 * scale))
        numbers = itertools.count()

        def search(words: str) -> None:
            # The further parameter keeps it out of the reply cache.
            get(server, f"/v1/search?q={words}&n={next(numbers)}")

        costly = "+".join("sctapr" * 6)
        yield "search for a word, ms", milliseconds(partial(search, "rebale"))
        yield "search for six letters, six times over, ms", milliseconds(partial(search, costly), 5)
        with ThreadPoolExecutor(32) as pool:
            flood = [pool.submit(search, costly) for _ in range(64)]
            body = resolve_body(["skill-0"])
            beside = milliseconds(lambda: call(server.connect(), "POST", "/v1/resolve", body, ADMIN), 5)
            yield "  a resolve beside 32 of those, ms", beside
            for one in flood:
                one.result()


def client(folder: Path, scale: int) -> Figures:
    with serve(folder / "server") as server:
        large = [f"large-{number}" for number in range(16)]
        for name in large:
            # Half of them pack into almost nothing.
            rows = table(name, 1_000_000 * scale) if name[-1] in "02468" else table(name, 100) * 10_000 * scale
            server.publish([skill(name, files={"rows.csv": rows})])
        yield "install 16 large skills, MiB", server.run(folder / "large", "install", *large)[1]

        project, names = folder / "project", [f"skill-{number}" for number in range(50 * scale)]
        server.publish(skill(name) for name in names)
        server.run(project, "install", *names)
        server.run(project, "remove", *names[1:])
        for name in (f"own-{number}" for number in range(10 * scale)):
            (project / "skills" / name).mkdir()
            (project / "skills" / name / "SKILL.md").write_text(manifest(name, "1.0.0"))
        yield "prompt, ms", milliseconds(partial(server.run, project, "prompt"), 7)
        server.run(project, "revoke", "large-0@1.0.0", "--reason", "Bad", "--yes")
        server.run(project, "audit")
        yield "  after an unrelated revocation, ms", milliseconds(partial(server.run, project, "prompt"), 7)


def main() -> None:
    build()
    print(f"{'':46}{'usual':>10}{'ten times':>10}")
    for part in (comparisons, resolves, heads, searches, client):
        with tempfile.TemporaryDirectory() as scratch:
            usual, large = (list(part(Path(scratch, str(scale)), scale)) for scale in (1, 10))
        for (label, first), (_, second) in zip(usual, large, strict=True):
            print(f"{label:46}{first:10.1f}{second:10.1f}", flush=True)


if __name__ == "__main__":
    main()
