"""Release builds of both programs, run on loopback in scratch folders."""

import io
import os
import random
import subprocess
import time
import zipfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"
TOKEN = "the-benchmark-administrator"
ADMIN = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
SENDERS = 4
WORDS = [
    f"{a}{b}{c}" for a in ("re", "con", "pre", "dis") for b in "bdfklmnprstv" for c in ("ale", "ort", "ind", "umb")
]


def build(*flags: str) -> None:
    subprocess.run(["cargo", "build", "--release", "--locked", "--quiet", *flags], cwd=ROOT, check=True)


def environment(**more: str) -> dict[str, str]:
    """The process's own, without any proxy or setting of ours."""
    keep = {k: v for k, v in os.environ.items() if not k.startswith("REGISTRY_") and not k.lower().endswith("_proxy")}
    return keep | more


def memory_of(pid: int, field: str) -> float:
    """A line of /proc/PID/status, in MiB."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def manifest(name: str, version: str, words: int = 300) -> str:
    chance = random.Random(f"{name}{version}")
    description, body = (" ".join(chance.choices(WORDS, k=count)) for count in (12, words))
    return f"---\nname: {name}\nversion: {version}\ndescription: {description}\n---\n{body}\n"


def zip_of(files: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return buffer.getvalue()


def call(
    connection: HTTPConnection, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None
) -> bytes:
    connection.request(method, path, body, headers or {})
    reply = connection.getresponse()
    if reply.status >= 300:
        raise RuntimeError(f"{method} {path}: {reply.status} {reply.read()!r}")
    return reply.read()


def send_all(url: str, requests: Iterable[tuple[str, str, bytes]], headers: dict[str, str]) -> float:
    """Sends them over four connections, and gives the seconds that took."""
    waiting = list(requests)

    def send(share: int) -> None:
        connection = HTTPConnection(url.removeprefix("http://"))
        for request in waiting[share::SENDERS]:
            call(connection, *request, headers)

    start = time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(send, range(SENDERS)))
    return time.perf_counter() - start


@dataclass
class Server:
    url: str
    key: str
    pid: int

    def connect(self) -> HTTPConnection:
        return HTTPConnection(self.url.removeprefix("http://"))

    def publish(self, archives: Iterable[bytes], query: str = "") -> float:
        return send_all(self.url, (("POST", f"/v1/skills?{query}", archive) for archive in archives), ADMIN)

    def run(self, folder: Path, *arguments: str) -> tuple[float, float]:
        """Runs `registry` as the administrator. Gives its seconds, and its peak memory in MiB."""
        folder.mkdir(parents=True, exist_ok=True)
        settings = environment(
            REGISTRY_HOME=str(folder / "state"), REGISTRY_URL=self.url, REGISTRY_KEY=self.key, REGISTRY_TOKEN=TOKEN
        )
        # A child's peak starts at its parent's size, so a small program stands between.
        command = ["/usr/bin/time", "-f", "%M", str(BIN / "registry"), *arguments]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024


@contextmanager
def serve(data: Path, *flags: str) -> Iterator[Server]:
    command = [str(BIN / "registry-server"), "--listen", "127.0.0.1:0", "--no-rate-limit", "--data-dir", str(data)]
    settings = environment(REGISTRY_ADMIN_TOKEN=TOKEN)
    with subprocess.Popen([*command, *flags], env=settings, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = process.stdout or io.StringIO()
            url = lines.readline().split()[-1]
            key = next(line.split("--key ")[1].split()[0] for line in lines if "--key " in line)
            yield Server(url, key, process.pid)
        finally:
            process.terminate()
