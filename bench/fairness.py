#!/usr/bin/env python3
"""While one member sends the heaviest requests that they can, time another's one-node leases."""

import argparse
import http.client
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from commands import EPOCH

HOUR = 3600
DAY = 24 * HOUR
MOST_ELSEWHERE, MOST_BESIDE, MOST_MEBIBYTES = 0.2, 1.0, 700

Request = dict[str, Any]


class Scene(NamedTuple):
    setup: list[Request]  # by an admin; it adds the pool p
    requests: list[Request]  # by the member, all at once


def pool(nodes: int | str, **shape: object) -> Request:
    return {"op": "pool.add", "pool": "p", "nodes": nodes, **shape}


def booking(op: str, **fields: object) -> Request:
    return {"op": op, "pool": "p", "project": "heavy", **fields}


def leases(count: int) -> list[Request]:
    return [booking("lease", nodes=1, start=EPOCH + 60 * number, duration=HOUR)
            for number in range(count)]


def hourly(number: int) -> Request:
    return booking("reserve", nodes=1, start=EPOCH + 60 + number, duration=1800,
                   repeat="FREQ=HOURLY")


def rows(count: int) -> Request:
    lines = "".join(f"p,heavy,r{number},lease,1,{EPOCH + 60 * number},"
                    f"{EPOCH + 60 * number + HOUR}\n" for number in range(count))
    return {"op": "import", "format": "csv",
            "text": "pool,project,name,kind,nodes,start,end\n" + lines}


def charts() -> Scene:
    histories = [booking("lease", on=f"n{node}", duration=60 + node) for node in range(1, 1501)]
    nightly = booking("reserve", on="n[1-1500]", start=EPOCH + DAY, duration=HOUR,
                      repeat="FREQ=DAILY")
    return Scene([pool("n[1-1510]"), *histories, nightly],
                 [{"op": "gantt", "pool": "p", "duration": f"{days}d"} for days in (3650, 300)] * 4)


def parts() -> list[Request]:
    return [pool("n[1-520]", cores=32, memory="256G", gpus=4),
            *(booking("lease", slots=1, slot={"cores": 5 + number % 4, "gpus": 1, "memory": "40G"},
                      duration=HOUR + 97 * number) for number in range(2000))]


def pins() -> list[Request]:
    return [pool("n[1-64]"),
            *(booking("reserve", nodes=2 + number % 5, start=EPOCH + HOUR * (1 + 2 * number),
                      duration=HOUR * (9 + number % 17),
                      on=f"n[{1 + number * 7 % 40}-{20 + number * 7 % 40}]")
              for number in range(3000))]


def contracts(count: int) -> Request:
    return {"op": "atomic", "requests": [
        booking("contract", nodes=500, gang=1, duration=60 + number, arrival="+1d",
                deadline="+300d") for number in range(count)]}


SCENES: dict[str, Callable[[], Scene]] = {
    "charts": charts,
    "atomic-of-series": lambda: Scene(
        [pool(2000)], [{"op": "atomic", "requests": [hourly(number) for number in range(1000)]}]),
    "series": lambda: Scene([pool("n[1-100]")], [hourly(number) for number in range(3)]),
    "atomic-of-leases": lambda: Scene(
        [pool(1000)], [{"op": "atomic", "requests": leases(10_000)}] * 2),
    "imports": lambda: Scene([pool(1000)], [rows(80_000), rows(10_000)]),
    "refusals": lambda: Scene(parts(), [
        booking("lease", slots=600, slot={"cores": 20, "gpus": 2}, duration=HOUR)] * 20),
    "weekly-search": lambda: Scene(pins(), [
        booking("reserve", nodes=nodes, on="n[1-45]", start=EPOCH + DAY, duration=DAY,
                repeat="FREQ=WEEKLY", skip_conflicts=nodes % 2 == 1) for nodes in range(14, 18)]),
    "contracts": lambda: Scene([pool("n[1-1000]")], [contracts(10), contracts(10_000)]),
    "checks": lambda: Scene([pool(1000, cores=8), *leases(40_000)], [
        {"op": "check", "pool": "p", "cores": 1, "duration": HOUR}] * 4),
    "lists": lambda: Scene([pool(1000), *leases(100_000)], [{"op": "list"}] * 6),
    "quotas": lambda: Scene(
        [pool(100), hourly(0), {"op": "policy.set", "project": "heavy", "max_nodes": 50,
                                "quota": {"core_hours": 10_000_000, "window": "365d"}}],
        [booking("lease", nodes=50, duration="3000d")] * 20),
    "hostlists": lambda: Scene([pool("n[1-100]")], [
        booking("lease", on="n[1-1000000]", nodes=1, duration=HOUR)] * 20),
    "flood": lambda: Scene([pool(10_000)], leases(2000)),
    "large-bodies": lambda: Scene([pool(10)], [
        {"op": "atomic", "requests": [{"op": ["x"] * 1_900_000}]}] * 8),
}


class Server:
    def __init__(self, program: str, folder: str, setup: list[Request]) -> None:
        self.command = [program, "--db", f"{folder}/bench.db", "--now", str(EPOCH)]
        setup = [*setup, {"op": "pool.add", "pool": "elsewhere", "nodes": 10},
                 *({"op": "project.set", "project": user, "members": [user]}
                   for user in ("heavy", "beside", "elsewhere"))]
        subprocess.run([*self.command, "batch"], capture_output=True, check=False, text=True,
                       input="".join(json.dumps(request) + "\n" for request in setup))
        self.tokens = {user: subprocess.check_output([*self.command, "token", "add", user],
                                                     text=True, stderr=subprocess.DEVNULL).strip()
                       for user in ("heavy", "beside", "elsewhere")}
        self.process = subprocess.Popen([*self.command, "serve", "--listen", "0", "--test-clock"],
                                        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                                        text=True)
        assert self.process.stdout
        self.address = urllib.parse.urlsplit(self.process.stdout.readline().split()[-1]).netloc

    def post(self, user: str, op: str, body: bytes) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection(self.address, timeout=600)
        try:
            connection.request("POST", f"/v1/{op}", body,
                               {"Authorization": f"Bearer {self.tokens[user]}"})
            response = connection.getresponse()
            return response.status, response.read()
        except ConnectionError as error:  # a body that is turned away is not read to its end
            return 0, str(error).encode()
        finally:
            connection.close()

    def peak_mebibytes(self) -> float:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        assert found
        return int(found[1]) / 1024


def waits(server: Server, user: str, name: str, done: threading.Event) -> Iterator[float]:
    """A lease and its release, ten times a second."""
    lease = {"pool": name, "project": user, "name": "probe", "nodes": 1, "duration": 60}
    while True:
        for op, request in ("lease", lease), ("release", {"id": f"{user}/probe"}):
            began = time.monotonic()
            status, reply = server.post(user, op, json.dumps(request).encode())
            if status != 200:
                raise RuntimeError(reply)
            yield time.monotonic() - began
        if done.wait(0.1):
            return


def play(server: Server, name: str, requests: list[Request]) -> bool:
    bodies = [json.dumps(request).encode() for request in requests]
    done = threading.Event()
    with ThreadPoolExecutor(2) as others, ThreadPoolExecutor(200) as member:
        beside = others.submit(lambda: max(waits(server, "beside", "p", done)))
        elsewhere = others.submit(lambda: max(waits(server, "elsewhere", "elsewhere", done)))
        began = time.monotonic()
        try:
            statuses = list(member.map(
                lambda request, body: server.post("heavy", request["op"], body)[0],
                requests, bodies))
        finally:
            done.set()
    memory = server.peak_mebibytes()
    print(f"{name:18}{elsewhere.result():10.3f}{beside.result():8.3f}{memory:6.0f}"
          f"{time.monotonic() - began:8.1f}  ",
          ", ".join(f"{statuses.count(each)} x {each}" for each in sorted(set(statuses))),
          flush=True)
    return (elsewhere.result() < MOST_ELSEWHERE and beside.result() < MOST_BESIDE
            and memory < MOST_MEBIBYTES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("scenes", nargs="*", help=f"any of {', '.join(SCENES)} (default: all)")
    parser.add_argument("--folder", default="build", help="somewhere on the disk to be measured")
    parser.add_argument("--scale", type=int, default=1,
                        help="how many times over the member sends each scene's requests")
    args = parser.parse_args()
    print(f"{'longest wait, s':18}{'elsewhere':>10}{'beside':>8}{'MiB':>6}{'took':>8}   answers")
    print(f"{'target':18}{MOST_ELSEWHERE:10.3f}{MOST_BESIDE:8.3f}{MOST_MEBIBYTES:6}")
    met = []
    for name in args.scenes or SCENES:
        scene = SCENES[name]()
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            server = Server(args.program, folder, scene.setup)
            try:
                met.append(play(server, name, scene.requests * args.scale))
            finally:
                server.process.kill()
                server.process.communicate()
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
