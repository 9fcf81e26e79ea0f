"""Measures a server with a fleet of simulated machines. docs/performance.md has the method.

With --hold, it leaves the larger fleet's server running, so that you can look at its pages."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import random
import re
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness import ADMIN, Server, build, call, manifest, memory_of, send_all, serve, zip_of

SKILLS, ASSIGNED, EACH, PER_USER = 300, 30, 50, 10
INTERVAL = 20
PUBLISHES = 150
PASSWORD = "only for this benchmark"
Json = dict[str, Any]


class BusyError(Exception):
    pass


@dataclass
class Machine:
    number: int
    token: str
    skills: list[Json]
    poll: Json = field(default_factory=dict)
    is_reported: bool = False

    def check_in(self) -> Json:
        states = "".join(skill["state"][0] for skill in self.skills)
        seen = {"madeAt": int(time.time() * 1000), "logSize": self.poll.get("since", 0), "revision": 0}
        return {"version": 1, "machine": f"{self.number:032x}", "digest": str(states.count("q")), **seen}

    def report(self) -> Json:
        hooks = [] if self.number % 25 == 0 else ["claude-code", "codex"]
        report = {"label": f"laptop-{self.number}", "client": "0.2.0", "managed": True, "hooks": hooks}
        return {**self.check_in(), "report": {**report, "skills": self.skills}}


def fill(server: Server, count: int) -> list[Machine]:
    connection, chance = server.connect(), random.Random(1)
    names = [f"skill-{number}" for number in range(SKILLS)]
    server.publish(zip_of({"SKILL.md": manifest(name, "1.0.0")}) for name in names)
    digests = {name: json.loads(call(connection, "GET", f"/v1/skills/{name}/1.0.0"))["contentDigest"] for name in names}
    call(connection, "POST", "/v1/collections", b'{"name": "base"}', ADMIN)
    members = (("PUT", f"/v1/collections/base/skills/{name}", b'{"range": "^1"}') for name in names[:ASSIGNED])
    send_all(server.url, members, ADMIN)
    call(connection, "PUT", "/v1/assignments/base/everyone", None, ADMIN)

    def skill(name: str, **more: object) -> Json:
        return {"name": name, "version": "1.0.0", "contentDigest": digests[name], "state": "active", **more}

    machines, token = [], ""
    for number in range(count):
        if number % PER_USER == 0:
            user = f"user-{number // PER_USER}"
            call(connection, "POST", "/v1/users", json.dumps({"handle": user, "role": "member"}).encode(), ADMIN)
            asked = json.dumps({"label": "sync", "scopes": ["read"], "user": user}).encode()
            token = json.loads(call(connection, "POST", "/v1/tokens", asked, ADMIN))["secret"]
        skills = [skill(name, assigned=True) for name in names[:ASSIGNED]]
        skills += [skill(name, projects=["shop"]) for name in chance.sample(names[ASSIGNED:], EACH - ASSIGNED - 2)]
        stray = chance.randrange(count // 5)
        skills.append({"name": f"stray-{stray}", "contentDigest": f"sha256:{stray:064x}", "state": "unmanaged"})
        skills.append({"name": chance.choice(names), "version": "2.0.0", "state": "pending"})
        if number % 4 == 0:
            skills[0]["granted"] = ["secret:TRACKER_TOKEN", "host:tracker.example.com"]
        machines.append(Machine(number, token, skills))
    return machines


async def post(server: Server, machine: Machine, path: str, body: Json) -> bytes:
    """On a new connection, as a sync does."""
    host, port = server.url.removeprefix("http://").split(":")
    reader, writer = await asyncio.open_connection(host, int(port))
    data = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {machine.token}\r\nConnection: close\r\n"
    writer.write(f"{head}Content-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data)
    reply = await reader.read()
    writer.close()
    if reply.startswith(b"HTTP/1.1 503"):
        raise BusyError
    if not reply.startswith(b"HTTP/1.1 20"):
        raise RuntimeError(reply)
    return reply.split(b"\r\n\r\n", 1)[1]


async def sync(server: Server, machine: Machine) -> None:
    request = {**machine.poll, "patient": True, "skills": [skill["name"] for skill in machine.skills[:ASSIGNED]]}
    if machine.is_reported:
        request["checkIn"] = machine.check_in()
    reply = json.loads(await post(server, machine, "/v1/sync", request))
    checkpoint = reply["log"]["checkpoint"]
    size, revocations = int(checkpoint.split("\n")[1]), re.findall(r"\nrevocations (\S+)", checkpoint)[0]
    is_revoked = machine.poll and machine.poll["log"]["revocations"] != revocations
    log = {"since": size, "hashesFrom": size, "revocations": revocations}
    machine.poll = {"log": log, "tag": reply["tag"], "since": reply["wholeTo"]}
    if is_revoked:
        machine.skills[0]["state"] = "quarantined"
    if is_revoked or reply["wantsReport"]:
        machine.is_reported = False
    if not machine.is_reported:
        await post(server, machine, "/v1/fleet/check-ins", machine.report())
        machine.is_reported = True


def simulate(server: Server, machines: list[Machine], polls: "Synchronized[int]") -> None:
    async def keep_polling(machine: Machine, start: float) -> None:
        # One in a hundred stops after its first report.
        for turn in range(1 if machine.number % 100 == 99 else sys.maxsize):
            await asyncio.sleep(start + INTERVAL * (turn + machine.number / len(machines)) - time.monotonic())
            # A machine that is turned away tries again at its next sync.
            with contextlib.suppress(BusyError):
                await sync(server, machine)
                polls.value += 1

    async def run() -> None:
        # The first reports come at the pace that the server takes them.
        async def first(share: list[Machine]) -> None:
            for machine in share:
                await sync(server, machine)

        await asyncio.gather(*(first(machines[offset::16]) for offset in range(16)))
        await asyncio.gather(*(keep_polling(machine, time.monotonic()) for machine in machines))

    # Real machines don't take the server's cores.
    os.nice(19)
    asyncio.run(run())


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def publish_milliseconds(server: Server, prefix: str) -> float:
    """The median of one publish after another, ten a second."""
    connection, times = server.connect(), []
    for number in range(PUBLISHES):
        archive, start = zip_of({"SKILL.md": manifest(f"{prefix}-{number}", "1.0.0")}), time.perf_counter()
        call(connection, "POST", "/v1/skills", archive, ADMIN)
        times.append(time.perf_counter() - start)
        time.sleep(max(0.0, 0.1 - times[-1]))
    return statistics.median(times) * 1000


def page_milliseconds(server: Server) -> dict[str, float]:
    connection = server.connect()
    link = json.loads(call(connection, "POST", "/v1/users/admin/invitation", None, ADMIN))["url"]
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    connection.request("POST", link[link.index("/invitation") :], urlencode({"password": PASSWORD}), form)
    reply = connection.getresponse()
    cookie = {"Cookie": re.findall(r"[\w-]*session=[^;]+", str(reply.getheader("set-cookie")))[0]}
    reply.read()
    pages = ["", "?revoked=true", "?skill=skill-1", "?stale=30s", "?q=laptop-99", "?cursor=900", "/skills"]
    pages += ["/skills?kind=unmanaged", "/skills?kind=pending", "/incidents", "/incidents/skill-0/1.0.0"]
    slowest = {}
    for path in [*pages, f"/machines/user-0/{0:032x}"]:
        times = []
        for _ in range(5):
            start = time.perf_counter()
            call(connection, "GET", f"/fleet{path}", None, cookie)
            times.append((time.perf_counter() - start) * 1000)
        slowest[f"/fleet{path}"] = max(times)
    return slowest


def measure(count: int, data: Path, hold: bool) -> dict[str, float]:
    with serve(data, "--fleet") as server:
        machines, figures = fill(server, count), {}
        figures["A publish with no fleet, ms"] = publish_milliseconds(server, "before")
        polls = multiprocessing.Value("q", 0)
        fleet = multiprocessing.Process(target=simulate, args=(server, machines, polls), daemon=True)
        start = time.monotonic()
        fleet.start()
        while polls.value == 0 and fleet.is_alive():
            time.sleep(0.1)
        figures["The first reports, s"] = time.monotonic() - start

        def load(what: str) -> None:
            before, start = (cpu_seconds(server.pid), polls.value), time.monotonic()
            time.sleep(INTERVAL)
            figures[f"{what}: cores"] = (cpu_seconds(server.pid) - before[0]) / (time.monotonic() - start)
            figures[f"{what}: polls a second"] = (polls.value - before[1]) / (time.monotonic() - start)

        load("Polling")
        figures["A publish, ms"] = publish_milliseconds(server, "during")
        state = b'{"state": "revoked", "reason": "It sends tokens to a stranger."}'
        call(server.connect(), "PUT", "/v1/skills/skill-0/1.0.0/state", state, ADMIN)
        revoked_at = time.monotonic()
        load("After a revocation")
        exposed = "/v1/fleet/machines?revoked=true&cursor=" + str(count // 100)
        while json.loads(call(server.connect(), "GET", exposed, None, ADMIN))["items"] and fleet.is_alive():
            time.sleep(1)
        figures["Every running machine has confirmed, s"] = time.monotonic() - revoked_at
        figures |= {f"`{path}`, ms": took for path, took in page_milliseconds(server).items()}
        figures["Peak memory, MiB"] = memory_of(server.pid, "VmHWM")
        if not fleet.is_alive():
            raise RuntimeError("a machine's request failed")
        fleet.terminate()
        if hold:
            print(json.dumps(figures, indent=1), f"Sign in at {server.url} as admin, with `{PASSWORD}`", flush=True)
            time.sleep(3600)
        return figures


if __name__ == "__main__":
    build()
    with tempfile.TemporaryDirectory() as scratch:
        small = measure(1000, Path(scratch) / "small", hold=False)
        large = measure(10_000, Path(scratch) / "large", hold="--hold" in sys.argv)
    print("| | 1,000 machines | 10,000 |")
    for what, figure in small.items():
        print(f"| {what} | {figure:.3g} | {large[what]:.3g} |")
