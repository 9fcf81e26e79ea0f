"""How well search finds the skill for a request, and how fast. docs/search.md has the figures.

Usage: python3 benches/search.py quality FOLDER [--model MODEL], with MetaTool's `dataset` folder
       python3 benches/search.py speed [--model FOLDER] [--keep DIR]
"""

import argparse
import csv
import hashlib
import itertools
import json
import random
import re
import sqlite3
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import programs
import scale
from harness import ADMIN, BIN, Server, build, call, environment, memory_of, serve, zip_of

LONGEST_REQUEST = 200
SKILLS = 100_000
SEARCHES = 500
# English words take the first ranks, as they do in real text.
ENGLISH = ["the", "to", "a", "and", "for", "in", "is", "of", "with", "it", "do", "how", "i", "can", "my", "this"]
VOCABULARY = ENGLISH + scale.VOCABULARY[len(ENGLISH) :]


def found(server: Server, requests: list[str]) -> list[list[str]]:
    connection = server.connect()
    paths = (f"/v1/search?{urlencode({'q': request, 'related': 'true', 'limit': 5})}" for request in requests)
    return [[skill["name"] for skill in json.loads(call(connection, "GET", path))["items"]] for path in paths]


def wait_for_vectors(data: Path, count: int) -> None:
    with closing(sqlite3.connect(data / "registry.db")) as database:
        while database.execute("SELECT count(*) FROM skill_vectors").fetchall()[0][0] < count:
            time.sleep(0.2)
    time.sleep(1)


def quality(scratch: Path, folder: Path, model: str | None) -> None:
    tools: dict[str, str] = json.loads((folder / "plugin_des.json").read_text())
    names = {tool: re.sub("[^a-z0-9]+", "-", tool.lower()).strip("-") for tool in tools}
    with (folder / "data" / "all_clean_data.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if len(row["Query"]) <= LONGEST_REQUEST]
    with serve(scratch, *(["--embedding-model", model] if model else [])) as server:
        start = time.perf_counter()
        for tool, description in tools.items():
            manifest = (
                f"---\nname: {json.dumps(tool)}\ndescription: {json.dumps(description, ensure_ascii=False)}\n---\n"
            )
            call(server.connect(), "POST", f"/v1/skills?name={names[tool]}", zip_of({"SKILL.md": manifest}), ADMIN)
        if model:
            wait_for_vectors(scratch, len(tools))
        print(f"{len(tools)} tools were ready after {time.perf_counter() - start:.1f} s")
        halves = rows[::2], rows[1::2]
        with ThreadPoolExecutor(2) as pool:
            results = pool.map(lambda half: found(server, [row["Query"] for row in half]), halves)
        pairs = zip(itertools.chain(*halves), itertools.chain(*results), strict=True)
        hits = sum(names[row["Tool"]] in first for row, first in pairs)
    print(f"in the first five: {hits} of {len(rows)}, {hits / len(rows):.1%}; target {'79' if model else '56'}%")


def words(chance: random.Random, count: int) -> list[str]:
    return chance.choices(VOCABULARY, cum_weights=scale.WEIGHTS, k=count)


def skill(number: int) -> bytes:
    chance = random.Random(number)
    description, body = (" ".join(words(chance, count)) for count in (25, 100))
    return zip_of({"SKILL.md": f"---\nname: {scale.name_of(number)}\ndescription: {description}\n---\n{body}\n"})


def request(chance: random.Random, kind: str) -> str:
    topic = [word for word in words(chance, 40) if word not in ENGLISH]
    return {
        "a sentence": "how do I {} the {} for my {} {}".format(*topic),
        "two words": "{} {}".format(*topic),
        "a typo": f"{topic[0][:3]}{topic[0][4:]}x {topic[1]}",
    }[kind]


def made_up_vectors(model: Path, data: Path) -> list[tuple[int, str, bytes]]:
    """Making real ones would take most of an hour, and comparing them takes the same time."""
    files = [model / name for name in ("config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json")]
    hashes = "".join(hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.exists())
    fingerprint, size = hashlib.sha256(hashes.encode()).hexdigest(), json.loads(files[0].read_text())["hidden_size"]
    with closing(sqlite3.connect(data / "registry.db")) as database:
        skills = database.execute("SELECT id, display_name, description FROM skills").fetchall()
    sources = ((id, f"1 {fingerprint} {title.replace('-', ' ')}: {text}") for id, title, text in skills)
    return [(id, hashlib.sha256(source.encode()).hexdigest(), random.randbytes(size)) for id, source in sources]


def measure(title: str, data: Path, *flags: str) -> None:
    with serve(data, *flags) as server:
        # The first search waits for the index, and the vectors are read after it.
        start = time.perf_counter()
        found(server, ["first search"])
        ready = time.perf_counter() - start
        time.sleep(15 if "--embedding-model" in flags else 0)
        print(f"{title}: the first search took {ready:.1f} s", flush=True)
        connection, chance = server.connect(), random.Random(1)
        for kind in ("a sentence", "two words", "a typo"):
            times = []
            for turn in range(SEARCHES):
                query = urlencode({"q": request(chance, kind), "related": "true", "turn": turn})
                start = time.perf_counter()
                call(connection, "GET", f"/v1/search?{query}")
                times.append((time.perf_counter() - start) * 1000)
            print(
                f"  {kind:12} median {statistics.median(times):5.1f} ms, p99 {statistics.quantiles(times, n=100)[-1]:5.1f} ms"
            )
        print(
            f"  memory {memory_of(server.pid, 'VmRSS'):.0f} MiB, peak {memory_of(server.pid, 'VmHWM'):.0f} MiB",
            flush=True,
        )


def speed(scratch: Path, model: str | None) -> None:
    sqlite, postgres, program = scratch / "SQLite", scratch / "PostgreSQL", str(BIN / "registry-server")
    if not sqlite.exists():
        with serve(scratch / "draft") as server:
            server.publish(map(skill, range(SKILLS)))
        (scratch / "draft").rename(sqlite)
    vectors = made_up_vectors(Path(model), sqlite) if model else []
    with closing(sqlite3.connect(sqlite / "registry.db")) as database, database:
        database.executemany("INSERT OR REPLACE INTO skill_vectors VALUES (?, ?, ?)", vectors)
    with_model = ["--embedding-model", model] if model else []
    measure("SQLite, by words", sqlite)
    if model:
        measure("SQLite, with the model", sqlite, *with_model)

    is_new = not postgres.exists()
    postgres.mkdir(exist_ok=True)
    with programs.postgres(postgres / "database") as url:
        if is_new:
            backup = str(scratch / "backup")
            for command in (
                [program, "backup", backup, "--data-dir", str(sqlite)],
                [program, "restore", backup, "--data-dir", str(postgres), "--database-url", url],
            ):
                subprocess.run(command, env=environment(), stdout=subprocess.DEVNULL, check=True)
        rows = "".join(f"{id},{source},\\x{vector.hex()}\n" for id, source, vector in vectors)
        steps = ["-c", "TRUNCATE skill_vectors", "-c", "COPY skill_vectors FROM STDIN CSV", "-c", "VACUUM ANALYZE"]
        subprocess.run(["psql", "-q", url, *steps], input=rows, text=True, check=True)
        measure("PostgreSQL, by words", postgres, "--database-url", url)
        if model:
            measure("PostgreSQL, with the model", postgres, "--database-url", url, *with_model)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=["quality", "speed"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--model")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the filled registries for another run")
    given = parser.parse_args()
    if given.part == "quality" and not given.folder:
        parser.error("name MetaTool's `dataset` folder")
    build("--features", "embeddings")
    with tempfile.TemporaryDirectory() as top:
        # PostgreSQL runs as another user.
        Path(top).chmod(0o755)
        if given.part == "quality":
            quality(Path(top), given.folder, given.model)
        else:
            speed(given.keep or Path(top), given.model)


if __name__ == "__main__":
    main()
