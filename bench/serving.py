#!/usr/bin/env python3
"""Load a server that holds 100,000 promises with wrk: checks, durable writes, and memory."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from commands import EPOCH, bookings

PROMISES = 100_000
CLIENTS = 64
ROUNDS = 3
SCRIPT = Path(__file__).with_suffix(".lua")


class Run(NamedTuple):
    requests: int
    rate: float
    median_ms: float
    p99_ms: float
    cpu_us: float  # the server's, for each request


class Server:
    """It answers a member of every project, and writes its log to a file."""

    def __init__(self, program: str, database: str, log: Path, promises: int) -> None:
        self.command = [program, "--db", database, "--now", str(EPOCH)]
        setup: list[object] = [{"op": "pool.add", "pool": "p", "nodes": 1_000_000}]
        setup += [{"op": "project.set", "project": f"project-{number}", "members": ["user"]}
                  for number in range(50)]
        self.batch(setup)
        self.token = self.run("token", "add", "user").strip()
        self.start(log)
        self.empty_mebibytes = self.mebibytes()
        self.stop()
        self.batch(bookings(promises, EPOCH))
        self.promises = promises
        self.start(log)

    def batch(self, requests: Iterable[object]) -> None:
        self.run("batch", text="".join(json.dumps(request) + "\n" for request in requests))

    def start(self, log: Path) -> None:
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [*self.command, "serve", "--listen", "0", "--test-clock"],
                stdout=subprocess.PIPE, stderr=file, text=True)
        assert self.process.stdout
        self.url = self.process.stdout.readline().split()[-1]

    def run(self, *words: str, text: str = "") -> str:
        return subprocess.run([*self.command, *words], input=text, capture_output=True, text=True,
                              check=True).stdout

    def log_length(self) -> int:
        return int(json.loads(self.run("feed", "--json"))["seq"])

    def get(self, path: str) -> str:
        request = urllib.request.Request(self.url + path,
                                         headers={"Authorization": f"Bearer {self.token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return str(answer.read().decode())

    def calendars(self) -> int:
        found = re.search(r"^earmark_calendars (\d+)", self.get("/metrics"), re.M)
        assert found
        return int(found[1])

    def mebibytes(self, measure: str = "VmRSS") -> float:
        found = re.search(rf"{measure}:\s*(\d+)",
                          Path(f"/proc/{self.process.pid}/status").read_text())
        assert found
        return int(found[1]) / 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def load(self, kind: str, seconds: int) -> Run:
        before = self.cpu_seconds()
        output = subprocess.run(
            ["wrk", "-t1", f"-c{CLIENTS}", f"-d{seconds}", "--timeout", "10s", "-s", str(SCRIPT),
             "-H", f"Authorization: Bearer {self.token}", "-H", "Content-Type: application/json",
             self.url, "--", kind, str(EPOCH), str(time.time_ns())],
            capture_output=True, text=True, check=True).stdout
        requests, microseconds, median, p99, errors = map(int, output.splitlines()[-1].split())
        if errors or not requests:
            raise RuntimeError(output)
        return Run(requests, requests / microseconds * 1e6, median / 1000, p99 / 1000,
                   (self.cpu_seconds() - before) / requests * 1e6)

    def stop(self) -> None:
        self.process.kill()
        self.process.communicate()


def report(title: str, runs: list[Run]) -> None:
    rates = [run.rate for run in runs]
    _, rate, median, p99, cpu = map(statistics.median, zip(*runs))
    print(f"{title}: {rate:.0f} a second ({min(rates):.0f} to {max(rates):.0f}), median "
          f"{median:.1f} ms, p99 {p99:.1f} ms, {cpu:.0f} us of the server's CPU each", flush=True)


def measure_checks(server: Server, seconds: int, total: int) -> None:
    server.load("check", 1)
    runs: list[Run] = []
    memory = [server.mebibytes()]
    while len(runs) < ROUNDS or sum(run.requests for run in runs) < total:
        runs.append(server.load("check", seconds))
        memory.append(server.mebibytes())
    report("checks", runs)
    print(f"memory over {sum(run.requests for run in runs)} checks, in MiB:",
          *(f"{each:.1f}" for each in memory), flush=True)


def measure_writes(server: Server, seconds: int) -> None:
    before = server.log_length()
    runs = [server.load("write", seconds) for _ in range(ROUNDS)]
    stored = server.log_length() - before
    if stored < sum(run.requests for run in runs):
        raise RuntimeError("fewer writes were stored than answered")
    server.promises += stored
    report("durable writes", runs)


def report_memory(server: Server, title: str, measure: str = "VmRSS") -> None:
    mebibytes = server.mebibytes(measure)
    each = (mebibytes - server.empty_mebibytes) * 2 ** 20 / server.promises
    print(f"memory {title}: {mebibytes:.0f} MiB, or {each:.0f} bytes for each of {server.promises} "
          f"promises beyond an empty server's {server.empty_mebibytes:.0f} MiB", flush=True)


def measure_memory(server: Server) -> None:
    """A search of the past is a slow request, which loads its own copy of the pool."""
    server.get("/v1/list?all&limit=1&name=none")
    report_memory(server, "at its peak, with a slow request", "VmHWM")
    while server.calendars() > 1:
        time.sleep(1)
    time.sleep(1)  # the memory is given back just after
    report_memory(server, "at rest")


def measure_beside_search(server: Server, seconds: int) -> None:
    """One search after another, in another pool, takes a core for as long as this lasts."""
    server.run("pool", "add", "hard", "--nodes", "n[1-1000]")
    contracts = [{"op": "contract", "pool": "hard", "project": "project-0", "nodes": 500, "gang": 1,
                  "duration": 60 + number, "deadline": "+300d"} for number in range(200)]
    measured = threading.Event()

    def search() -> None:
        while not measured.is_set():
            subprocess.run([server.command[0], "--server", server.url, "atomic", "-", "--dry-run"],
                           input=json.dumps(contracts), text=True, stdout=subprocess.DEVNULL,
                           env={"EARMARK_TOKEN": server.token}, check=True)

    with ThreadPoolExecutor() as threads:
        searching = threads.submit(search)
        try:
            server.load("write", 2)
            report("checks beside a search", [server.load("check", seconds)])
            report("writes beside a search", [server.load("write", seconds)])
        finally:
            measured.set()
        searching.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--db", metavar="URL", help="an empty PostgreSQL database to use")
    parser.add_argument("--folder", default="build", help="somewhere on the disk to be measured")
    parser.add_argument("--seconds", type=int, default=2, help="the length of each round")
    parser.add_argument("--checks", type=int, default=300_000, help="to watch memory over")
    parser.add_argument("--scale", type=float, default=1, help="how many times the usual size")
    args = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("this needs wrk: apt-get install wrk")
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        server = Server(args.program, args.db or f"{folder}/bench.db", Path(folder, "server.log"),
                        round(PROMISES * args.scale))
        try:
            report_memory(server, "at the start")
            measure_checks(server, args.seconds, args.checks)
            measure_writes(server, args.seconds)
            measure_memory(server)
            measure_beside_search(server, args.seconds)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
