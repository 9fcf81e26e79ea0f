"""Compares the scanner's CPU time and flag rate with cisco-ai-skill-scanner's. docs/scanner.md has the method.

Usage: python benches/scanner.py FOLDER, where cisco-ai-skill-scanner is installed.
"""

import importlib
import json
import logging
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path

OUR_PASSES = 20
# Other work on a machine only ever adds time, so the least of several rounds is taken for both.
ROUNDS = 5


def cpu_seconds() -> float:
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def build() -> str:
    command = ["cargo", "bench", "-p", "registry-scanner", "--bench", "scan", "--no-run", "--message-format=json"]
    messages = [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]
    return next(str(message["executable"]) for message in messages if message.get("executable"))


def run_ours(program: str, folder: str, passes: int) -> tuple[float, dict[str, str]]:
    start = cpu_seconds()
    rows = subprocess.check_output([program, folder, str(passes)], text=True).splitlines()
    return cpu_seconds() - start, {path: worst for worst, path in (row.split("\t") for row in rows)}


def run_peer(paths: list[str]) -> tuple[float, Counter[str]]:
    """The first pass is slowed by start-up and lazy loading, so it is never the least."""
    logging.disable(logging.CRITICAL)
    scanner = importlib.import_module("skill_scanner.core.scanner").SkillScanner()
    seconds = float("inf")
    for _ in range(ROUNDS + 1):
        start = cpu_seconds()
        worst = Counter(str(scanner.scan_skill(Path(path), lenient=True).max_severity.value) for path in paths)
        seconds = min(seconds, cpu_seconds() - start)
    return seconds, worst


def main() -> None:
    program, folder = build(), sys.argv[1]
    cold, worst = min((run_ours(program, folder, 1) for _ in range(ROUNDS)), key=lambda run: run[0])
    warm = (min(run_ours(program, folder, OUR_PASSES + 1)[0] for _ in range(ROUNDS)) - cold) / OUR_PASSES
    peer, peer_worst = run_peer(list(worst))
    print(f"{len(worst)} skills")
    print(f"registry: {warm:.4f} CPU s ({cold:.4f} with start-up), worst finding {dict(Counter(worst.values()))}")
    print(f"cisco:    {peer:.4f} CPU s, worst finding {dict(peer_worst)}")
    print(f"ratio:    {peer / warm:.0f}")


if __name__ == "__main__":
    main()
