"""Measures holds and the gate's stops on the skills in git repositories. docs/scanner.md has the method.

Usage: python benches/repositories.py REGISTRY OUT REPOSITORY..., where each repository is a clone with its history.
OUT gets every skill and pair of versions, and held.json, sample.json and stops.json for someone to label.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

# The rules were corrected on the updates and the skills that come before these.
UPDATES_OF_EACH_REPOSITORY = slice(80, 180)
SAMPLED_SKILLS = slice(490, 650)
NEEDS_APPROVAL = 5


def git(repository: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    return subprocess.run(["git", "-C", repository, *arguments], input=stdin, capture_output=True, check=False).stdout


def files_of(repository: Path, tree: str) -> list[tuple[str, str, str]]:
    """The mode, the hash and the path of each plain file."""
    rows = [row.split("\t", 1) for row in git(repository, "ls-tree", "-rz", tree).decode().split("\0") if row]
    return [(about.split()[0], about.split()[2], path) for about, path in rows if about.startswith("100")]


def skill_folders(repository: Path) -> list[str]:
    """A skill inside another is a part of that one."""
    found = {Path(path).parent for _, _, path in files_of(repository, "HEAD") if path.endswith("/SKILL.md")}
    return sorted(str(folder) for folder in found if found.isdisjoint(folder.parents))


def export(repository: Path, tree: str, to: Path) -> None:
    files = files_of(repository, tree)
    blobs, at = git(repository, "cat-file", "--batch", stdin="".join(f"{id}\n" for _, id, _ in files).encode()), 0
    for mode, _, path in files:
        end = blobs.index(b"\n", at)
        header, at = blobs[at:end].split(), end + 1
        # A partial clone lacks its largest files.
        if header[1] == b"blob":
            (to / path).parent.mkdir(parents=True, exist_ok=True)
            (to / path).write_bytes(blobs[at : at + int(header[2])])
            (to / path).chmod(int(mode[3:], 8))
            at += int(header[2]) + 1


def shuffled(items: list[Any]) -> list[Any]:
    """In an order that is the same on every run, and that nobody chose."""
    return sorted(items, key=lambda item: hashlib.sha256(str(item).encode()).digest())


def updates(repository: Path, folders: list[str]) -> list[tuple[str, str, str]]:
    """A folder with two commits that changed it, one after the other."""
    commits: dict[str, list[str]] = {folder: [] for folder in folders}
    log = git(repository, "log", "--first-parent", "--reverse", "--no-renames", "--name-only", "--format=%x00%H")
    for commit, *paths in (entry.splitlines() for entry in log.decode().split("\0")[1:]):
        for folder in commits.keys() & {str(parent) for path in paths for parent in Path(path).parents}:
            commits[folder].append(commit)
    pairs = [(folder, old, new) for folder, changes in commits.items() for old, new in pairwise(changes)]
    return shuffled(pairs)[UPDATES_OF_EACH_REPOSITORY]


def run(registry: str, folder: Path, *arguments: str) -> tuple[int, Any]:
    home = {"HOME": str(folder / "home"), "PATH": os.environ["PATH"]}
    done = subprocess.run([registry, "--json", *arguments], cwd=folder, env=home, capture_output=True, check=False)
    return done.returncode, json.loads(done.stdout or "null")


def gains_in(reply: Any) -> list[Any]:
    if isinstance(reply, dict):
        return list(reply.get("escalations") or gains_in(list(reply.values())))
    return [gain for part in reply for gain in gains_in(part)] if isinstance(reply, list) else []


def gate(registry: str, pair: Path) -> list[Any] | None:
    """What stops the update from `old` to `new`. None if either can't be installed at all."""
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        if not (pair / "old/SKILL.md").exists() or not (pair / "new/SKILL.md").exists():
            return None
        shutil.copytree(pair / "old", project / "source/skill")
        if run(registry, project, "install", "./source/skill", "--yes")[0] != 0:
            return None
        shutil.rmtree(project / "source/skill")
        shutil.copytree(pair / "new", project / "source/skill")
        code, reply = run(registry, project, "update")
        return {0: [], NEEDS_APPROVAL: gains_in(reply)}.get(code)


def main() -> None:
    registry, out = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2]).resolve()
    scans, pairs = [], []
    for repository in map(Path, sys.argv[3:]):
        folders, skills = skill_folders(repository), out / "skills" / repository.name
        for folder in folders:
            export(repository, f"HEAD:{folder}", skills / folder.replace("/", "~"))
        paths = [str(path.relative_to(out)) for path in sorted(skills.iterdir())]
        scanned = run(registry, out, "scan", "--no-ignore", *paths)[1]
        scans += scanned
        worst = [scan["findings"][0]["severity"] for scan in scanned if scan["findings"]]
        print(f"{repository.name}: {len(scanned)} skills, {worst.count('high')} held, {worst.count('block')} rejected")
        for folder, old, new in updates(repository, folders):
            pairs.append(out / "updates" / repository.name / f"{Path(folder).name}-{new[:8]}")
            export(repository, f"{old}:{folder}", pairs[-1] / "old")
            export(repository, f"{new}:{folder}", pairs[-1] / "new")

    held = [scan for scan in scans if scan["findings"] and scan["findings"][0]["severity"] == "high"]
    with ThreadPoolExecutor(2) as pool:
        gated = dict(zip(map(str, pairs), pool.map(lambda pair: gate(registry, pair), pairs), strict=True))
    stops = {pair: gains for pair, gains in gated.items() if gains}
    # Chosen by what a search of the files finds, and not by the scan, so that what the scan misses is in it too.
    wanted = r"(curl|fetch\(|requests\.|urlopen|httpx|axios|environ|process\.env|\$\{?[A-Z_]*(KEY|TOKEN|SECRET))"
    with_code = subprocess.check_output(["grep", "-rlE", wanted, "skills"], cwd=out, text=True).splitlines()
    chosen = shuffled(sorted({"/".join(path.split("/")[:3]) for path in with_code}))[SAMPLED_SKILLS]
    sample = {scan["path"]: scan["observed"] for scan in scans if scan["path"] in chosen}
    for name, content in {"held": held, "sample": sample, "stops": stops}.items():
        (out / f"{name}.json").write_text(json.dumps(content, indent=1))
    tried = sum(gains is not None for gains in gated.values())
    print(f"{len(scans)} skills, {len(held)} held; {tried} updates, {len(stops)} stopped")


if __name__ == "__main__":
    main()
