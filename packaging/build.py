"""Builds the client as an archive, a wheel and an npm package, with their checksums. It publishes nothing.

It needs Rust, and Python 3.11 or later. It installs maturin and Zig into the target folder by itself.
"""

import argparse
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET_FOLDER = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["workspace"]["package"]["version"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
TOOLS = ["maturin~=1.17", "ziglang~=0.17.1"]
# Zig links against glibc 2.17, as CentOS 7 has it, whichever glibc this machine has.
OLD_LINUX = ["--zig", "--compatibility", "manylinux2014"]
NPM_SYSTEMS = {"linux-gnu": "linux", "darwin": "darwin", "windows": "win32"}
NPM_PROCESSORS = {"x86_64": "x64", "aarch64": "arm64"}

Files = dict[str, bytes]


def install_tools() -> Path:
    """Gives the folder of their commands."""
    folder = TARGET_FOLDER / "packaging"
    commands = folder / ("Scripts" if os.name == "nt" else "bin")
    venv.create(folder, with_pip=not any(commands.glob("pip*")))
    subprocess.run(
        [commands / "python", "-m", "pip", "install", "-q", "--disable-pip-version-check", *TOOLS], check=True
    )
    return commands


def build_wheel(commands: Path, target: str, profile: str, flags: list[str], out: Path) -> Path:
    command = [str(commands / "maturin"), "build", "--target", target, "--profile", profile, "--out", str(out), *flags]
    path = f"{commands}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        command + (OLD_LINUX if "linux-gnu" in target else []), cwd=ROOT, env=os.environ | {"PATH": path}, check=True
    )
    return next(out.glob("*.whl"))


def program_in(wheel: Path, name: str) -> Files:
    with zipfile.ZipFile(wheel) as archive:
        entry = next(
            path for path in map(Path, archive.namelist()) if path.parent.name == "scripts" and path.stem == name
        )
        return {entry.name: archive.read(entry.as_posix())}


def pack(path: Path, programs: Files, others: Files, prefix: str = "") -> None:
    files = programs | others | {file.name: file.read_bytes() for file in sorted(ROOT.glob("LICENSE-*"))}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(prefix + name, content)
        return
    with tarfile.open(path, "w:gz") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(prefix + name)
            entry.size, entry.mode = len(content), 0o755 if name in programs else 0o644
            entry.mtime = int((ROOT / "Cargo.toml").stat().st_mtime)
            tar.addfile(entry, io.BytesIO(content))


def pack_for_npm(out: Path, target: str, client: Files) -> None:
    """Its command is the program itself, so a hook never waits for Node to start."""
    system = next(theirs for ours, theirs in NPM_SYSTEMS.items() if ours in target)
    processor = NPM_PROCESSORS[target.split("-")[0]]
    fields = {key: PROJECT[key] for key in ("name", "description", "license")}
    fields |= {"version": VERSION, "bin": {"registry": next(iter(client))}, "os": [system], "cpu": [processor]}
    manifest = {"package.json": json.dumps(fields, indent=2).encode()}
    pack(out / f"{PROJECT['name']}-{VERSION}-{system}-{processor}.tgz", client, manifest, "package/")


def write_checksums(out: Path) -> None:
    files = sorted(file for file in out.iterdir() if file.suffix in (".gz", ".zip", ".whl", ".tgz"))
    lines = "".join(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
    (out / "SHA256SUMS").write_bytes(lines.encode())
    print(lines, end="")


def main() -> None:
    host = subprocess.run(["rustc", "--print", "host-tuple"], capture_output=True, text=True, check=True).stdout.strip()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="the folder to fill [default: dist]")
    parser.add_argument("--target", default=host, help="a Rust target that is installed [default: this machine's]")
    parser.add_argument("--server", action="store_true", help="also an archive of the server, with search by meaning")
    parser.add_argument("--profile", default="release", help="Cargo's profile [default: release]")
    options = parser.parse_args()
    out, target = options.out, options.target
    if target.split("-")[0] not in NPM_PROCESSORS or not any(system in target for system in NPM_SYSTEMS):
        parser.error(
            f"there are no packages for {target}; choose Linux with glibc, macOS or Windows, on x86_64 or aarch64"
        )
    ending, commands = "zip" if "windows" in target else "tar.gz", install_tools()
    out.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch:
        wheel = build_wheel(commands, target, options.profile, [], Path(scratch, "client"))
        client = program_in(wheel, "registry")
        (out / wheel.name).write_bytes(wheel.read_bytes())
        pack(out / f"registry-{VERSION}-{target}.{ending}", client, {})
        pack_for_npm(out, target, client)
        if options.server:
            # Only its program is kept. Going through maturin gives it the same linker, and the same check of its glibc.
            flags = ["--features", "server,embeddings"]
            server = program_in(
                build_wheel(commands, target, options.profile, flags, Path(scratch, "server")), "registry-server"
            )
            pack(out / f"registry-server-{VERSION}-{target}.{ending}", server, {})
    write_checksums(out)


if __name__ == "__main__":
    try:
        main()
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"error: {error}")
