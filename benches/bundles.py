"""Times the export and import of 1,000 versions and of 10,000. docs/mirroring.md has the figures.

Usage: python benches/bundles.py. It needs GNU time.
"""

import statistics
import tempfile
from pathlib import Path

from harness import build, manifest, memory_of, serve, zip_of

SIZES = (1_000, 10_000)
VERSIONS_EACH = 5
RUNS = 3
FIGURES = ("export, s", "  server, MiB", "  client, MiB", "import, s", "  server, MiB", "  client, MiB")


def fill(folder: Path, size: int) -> None:
    with serve(folder / "origin") as origin:
        for minor in range(VERSIONS_EACH):
            names = (f"skill-{number}" for number in range(size // VERSIONS_EACH))
            origin.publish(zip_of({"SKILL.md": manifest(name, f"1.{minor}.0")}) for name in names)


def carry(folder: Path, run: int) -> list[float]:
    """Each server is fresh, so that its peak is this work's alone."""
    bundle = str(folder / "all.bundle")
    with serve(folder / "origin") as origin:
        seconds, client = origin.run(folder / "exporter", "mirror", "export", bundle)
        figures = [seconds, memory_of(origin.pid, "VmHWM"), client]
    with serve(folder / f"mirror-{run}", "--offline", "--mirror-of", origin.url, "--mirror-key", origin.key) as mirror:
        seconds, client = mirror.run(folder / "importer", "mirror", "import", bundle)
        return [*figures, seconds, memory_of(mirror.pid, "VmHWM"), client]


def main() -> None:
    build()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(size)) for size in SIZES]
        for folder, size in zip(folders, SIZES, strict=True):
            fill(folder, size)
        runs = [[carry(folder, run) for folder in folders] for run in range(RUNS)]
    print(f"{'versions':14}{SIZES[0]:10}{SIZES[1]:10}     ratio")
    for index, figure in enumerate(FIGURES):
        small, large = (statistics.median(run[which][index] for run in runs) for which in range(2))
        print(f"{figure:14}{small:10.2f}{large:10.2f}{large / small:10.2f}")


if __name__ == "__main__":
    main()
