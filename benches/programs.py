"""The other programs that the benchmarks run: each on loopback, in a scratch folder, and ended afterwards."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import environment

PACKAGES = ("verdaccio@6.8.0", "skills@1.7.4")


@contextmanager
def listening(command: list[str], port: int, folder: Path) -> Iterator[int]:
    """Gives the process's id, once it takes connections."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=folder, env=environment(HOME=str(folder)), stdout=quiet, stderr=quiet
    ) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            else:
                raise RuntimeError(f"{command} did not start")
            yield process.pid
        finally:
            process.terminate()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def install_packages(folder: Path) -> Path:
    """Gives the folder of their commands."""
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(folder), *PACKAGES], check=True)
    return folder / "node_modules" / ".bin"


@contextmanager
def nginx(folder: Path, files: dict[str, bytes]) -> Iterator[str]:
    """One worker with no log and its files kept open, which is as fast as it serves files."""
    port = free_port()
    (folder / "site").mkdir(parents=True)
    for name, content in files.items():
        (folder / "site" / name).write_bytes(content)
    paths = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        "daemon off; worker_processes 1; pid nginx.pid; error_log stderr; events {} "
        f"http {{ {paths} access_log off; sendfile on; tcp_nopush on; open_file_cache max=10; "
        f"keepalive_requests 1000000000; server {{ listen 127.0.0.1:{port}; root site; }} }}"
    )
    with listening(["nginx", "-p", str(folder), "-c", "nginx.conf"], port, folder):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def verdaccio(commands: Path, folder: Path) -> Iterator[tuple[str, int]]:
    """With no uplink, no web pages, no request log and no passwords to check. Gives its URL and its process's id."""
    port = free_port()
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(
        "storage: ./storage\nuplinks: {}\nweb: { enable: false }\nlog: { type: stdout, format: json, level: error }\n"
        "packages: { '**': { access: $all, publish: $all } }\n"
    )
    command = [str(commands / "verdaccio"), "--config", "config.yaml", "--listen", f"127.0.0.1:{port}"]
    with listening(command, port, folder) as pid:
        yield f"http://127.0.0.1:{port}", pid


@contextmanager
def postgres(folder: Path) -> Iterator[str]:
    """With its default settings, so it syncs each commit, and any data that `folder` has. Gives its database's URL."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: int(path.parent.name))
    port = free_port()
    folder.mkdir(exist_ok=True)
    folder.chmod(0o777)
    # It refuses to run as root.
    user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.geteuid() == 0 else []
    create = [str(programs / "initdb"), "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "data"]
    if not (folder / "data").exists():
        subprocess.run([*user, *create], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    with listening(
        [*user, str(programs / "postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""], port, folder
    ):
        while subprocess.run([programs / "pg_isready", "-qh", "127.0.0.1", "-p", str(port)], check=False).returncode:
            time.sleep(0.1)
        yield f"postgres://postgres@127.0.0.1:{port}/postgres"
