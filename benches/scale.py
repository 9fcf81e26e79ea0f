"""The slowest of a hundred requests, in a registry of 10,000 skills and in one of 100,000. peers.py runs it."""

import itertools
import json
import os
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import programs
from harness import ADMIN, BIN, Server, call, environment, serve, zip_of

SIZES = (10_000, 100_000)
OWNERS = 20
REQUESTS = 300
RUNS = 3
# One skill in so many waits for review.
FLAGGED = 100
SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
VOCABULARY = ["".join(random.Random(rank).choices(SYLLABLES, k=4)) for rank in range(20_000)]
# As in real text, a word's frequency falls with its rank.
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))

Request = tuple[str, str, bytes | None]


def name_of(number: int) -> str:
    return "-".join(random.Random(f"name {number}").choices(VOCABULARY, k=3))


def skill(number: int) -> bytes:
    chance = random.Random(number)
    description, body = (" ".join(chance.choices(VOCABULARY, cum_weights=WEIGHTS, k=count)) for count in (12, 100))
    labels = f"category: {chance.choice(VOCABULARY[:30])}\ntags: [{', '.join(chance.choices(VOCABULARY[:500], k=2))}]"
    files = {"SKILL.md": f"---\nname: {name_of(number)}\ndescription: {description}\n{labels}\n---\n{body}\n"}
    return zip_of(files | ({"run.sh": "echo done\n"} if number % FLAGGED == 0 else {}))


def fill(server: Server, start: int, end: int) -> None:
    """Teams own them, so that each new name is compared with those of other owners."""
    for team in range(OWNERS):
        if start == 0:
            call(server.connect(), "POST", "/v1/teams", json.dumps({"handle": f"team-{team}"}).encode(), ADMIN)
        server.publish(map(skill, range(start + team, end, OWNERS)), f"owner=team-{team}")


def slowest(server: Server, requests: list[Request]) -> float:
    """The 99th percentile, in milliseconds."""
    connection, times = server.connect(), []
    for method, path, body in requests:
        start = time.perf_counter()
        call(connection, method, path, body, ADMIN)
        times.append(time.perf_counter() - start)
    return statistics.quantiles(times, n=100)[-1] * 1000


def kinds(size: int, run: int) -> dict[str, Callable[[int], Request]]:
    """No request is made twice, so that no cache answers it."""
    chance, fresh = random.Random(run), time.time_ns()

    def proof(_: int) -> Request:
        wanted = [{"name": name_of(chance.randrange(size)), "selector": "latest"}]
        return "POST", "/v1/resolve", json.dumps({"wanted": wanted, "log": {"since": chance.randrange(size)}}).encode()

    return {
        "search, a skill's name": lambda _: ("GET", f"/v1/search?q={name_of(chance.randrange(size))}", None),
        "search, a word of any rank": lambda turn: ("GET", f"/v1/search?q={chance.choice(VOCABULARY)}&{turn}", None),
        "search, a top-100 word": lambda turn: ("GET", f"/v1/search?q={VOCABULARY[turn % 100]}&{turn}", None),
        "search, one letter": lambda turn: ("GET", f"/v1/search?q={chance.choice(SYLLABLES)[0]}&{turn}", None),
        "front page": lambda _: ("GET", "/", None),
        "skill page": lambda _: ("GET", f"/skills/{name_of(chance.randrange(size))}", None),
        "review queue": lambda _: ("GET", "/v1/review", None),
        "publish": lambda turn: ("POST", "/v1/skills", skill(fresh + turn)),
        "proofs": proof,
    }


def prepare(scratch: Path) -> None:
    """Each registry is published into SQLite, and then moved to PostgreSQL by a backup."""
    draft = scratch / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    for start, size in itertools.pairwise((0, *SIZES)):
        sqlite, postgres = scratch / f"SQLite-{size}", scratch / f"PostgreSQL-{size}"
        if not sqlite.exists():
            if start > 0:
                shutil.copytree(scratch / f"SQLite-{start}", draft)
            with serve(draft) as server:
                fill(server, start, size)
            draft.rename(sqlite)
        if not postgres.exists():
            draft.mkdir()
            with programs.postgres(draft / "database") as url:
                backup, program = str(draft / "backup"), str(BIN / "registry-server")
                for command in (
                    [program, "backup", backup, "--data-dir", str(sqlite)],
                    [program, "restore", backup, "--data-dir", str(draft), "--database-url", url],
                    # Or PostgreSQL would do it during the first run.
                    ["psql", url, "--command", "VACUUM ANALYZE"],
                ):
                    subprocess.run(command, env=environment(), stdout=subprocess.DEVNULL, check=True)
                os.remove(backup)
            draft.rename(postgres)


@contextmanager
def opened(folder: Path) -> Iterator[Server]:
    with ExitStack() as stack:
        database = folder / "database"
        flags = ["--database-url", stack.enter_context(programs.postgres(database))] if database.exists() else []
        yield stack.enter_context(serve(folder, *flags))


def measure(scratch: Path) -> None:
    """Filling takes most of the time, so SCALE_DATA may name a folder that keeps the registries. Each use adds 900
    skills to each."""
    scratch = Path(os.environ.get("SCALE_DATA", scratch))
    prepare(scratch)
    for database in ("SQLite", "PostgreSQL"):
        figures: dict[str, list[list[float]]] = {}
        with opened(scratch / f"{database}-{SIZES[0]}") as small, opened(scratch / f"{database}-{SIZES[1]}") as large:
            for run in range(RUNS):
                for which, (server, size) in enumerate(zip((small, large), SIZES, strict=True)):
                    for kind, request in kinds(size, run).items():
                        requests = [request(turn) for turn in range(REQUESTS)]
                        figures.setdefault(kind, [[], []])[which].append(slowest(server, requests))
        print(f"{f'p99 on {database}, ms':34}{SIZES[0]:10}{SIZES[1]:10}     ratio   target <= 1.3")
        for kind, runs in figures.items():
            few, many = map(statistics.median, runs)
            print(f"{kind:34}{few:10.1f}{many:10.1f}{many / few:10.2f}", flush=True)
