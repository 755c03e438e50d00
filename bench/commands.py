#!/usr/bin/env python3
"""Time whole earmark processes: durable writes through `batch`, and one `fit` on a long history."""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from past import Period, Request

HOUR, DAY, YEAR = 3600, 86400, 365 * 86400
EPOCH = 1_800_000_000
ROUNDS = 3
PERIOD = 10_000  # past promises that are booked; the rest are copies
LINES_PER_COMMIT = 1000


def bookings(count: int, now: int, first: int = 0) -> Iterator[Request]:
    """The workload of workload.h, over the year from `now`."""
    draw = random.Random(first)
    for number in range(first, first + count):
        yield {
            "op": "lease" if draw.random() < 0.1 else "reserve",
            "pool": "p",
            "project": f"project-{draw.randrange(50)}",
            "name": f"experiment-{number}",
            "nodes": draw.randint(1, 16),
            "start": now + draw.randrange(YEAR),
            "duration": int(math.exp(draw.uniform(math.log(HOUR), math.log(14 * DAY)))),
        }


class Site:
    """A scratch database with one pool, large enough that every booking is a write."""

    def __init__(self, program: str, database: Path) -> None:
        self.database = database
        self.command = [program, "--db", str(database)]
        self.requests = database.with_suffix(".jsonl")
        self.run(EPOCH, "pool", "add", "p", "--nodes", "1000000")

    def run(self, now: int, *words: str) -> float:
        start = time.perf_counter()
        subprocess.run([*self.command, "--now", str(now), *words], check=True,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        return time.perf_counter() - start

    def book(self, requests: Iterator[Request], now: int) -> float:
        self.requests.write_text("".join(json.dumps(request) + "\n" for request in requests))
        return self.run(now, "batch", str(self.requests))


def plain_appends(requests: Path) -> float:
    """The floor that the disk sets: the same lines, appended and synced in the same groups."""
    lines = requests.read_bytes().splitlines(keepends=True)
    start = time.perf_counter()
    with requests.with_suffix(".copy").open("wb", buffering=0) as copy:
        for first in range(0, len(lines), LINES_PER_COMMIT):
            copy.write(b"".join(lines[first:first + LINES_PER_COMMIT]))
            os.fdatasync(copy.fileno())
    return time.perf_counter() - start


def time_writes(program: str, folder: Path, scale: int) -> None:
    count = 100_000 * scale
    ours, floor = [], []
    for number in range(ROUNDS if scale == 1 else 1):
        site = Site(program, folder / f"writes{number}.db")
        ours.append(count / site.book(bookings(count, EPOCH), EPOCH))
        floor.append(count / plain_appends(site.requests))
    print(f"batch of {count} bookings: {statistics.median(ours):.0f} durable writes a second "
          f"({min(ours):.0f} to {max(ours):.0f}); plain appends: {statistics.median(floor):.0f}",
          flush=True)


def time_fit(program: str, folder: Path, scale: int, verify: bool) -> None:
    """Each tenth of the unfinished promises is booked between two tenths of the past ones."""
    site = Site(program, folder / "history.db")
    today = EPOCH + 8 * YEAR
    past, unfinished = 100_000 * scale, 1000 * scale
    first = Period(program, site.database,
                   ({**request, "now": EPOCH} for request in bookings(PERIOD, EPOCH)),
                   EPOCH + YEAR + 14 * DAY)
    copies = past // PERIOD
    step = YEAR // 2 // copies
    for tenth in range(10):
        now = first.repeat(range(max(1, tenth * copies) * step, (tenth + 1) * copies * step, step))
        site.book(bookings(unfinished, today, PERIOD + tenth * unfinished), now)
    site.run(today, "pool", "set", "p", "--nodes", str(800 * scale))
    question = ["fit", "p", "--project", "project-1", "--find", "start", "--nodes",
                str(400 * scale), "--duration", "7d"]
    times = [site.run(today, *question) * 1000 for _ in range(max(5, 50 // scale))]
    idle = [site.run(today, "--version") * 1000 for _ in range(max(5, 50 // scale))]
    print(f"fit with {10 * unfinished} unfinished and {10 * past} past promises: "
          f"{statistics.median(times):.1f} ms (slowest {max(times):.1f}); "
          f"a process that does nothing: {statistics.median(idle):.1f}", flush=True)
    if verify:
        print(f"verify: {site.run(today, 'verify'):.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--folder", default="build", help="somewhere on the disk to be measured")
    parser.add_argument("--scale", type=int, default=1, help="how many times the usual size")
    parser.add_argument("--only", choices=["writes", "fit", "verify"], action="append")
    args = parser.parse_args()
    parts = args.only or ["writes", "fit", "verify"]
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        if "writes" in parts:
            time_writes(args.program, Path(folder), args.scale)
        if "fit" in parts or "verify" in parts:
            time_fit(args.program, Path(folder), args.scale, "verify" in parts)


if __name__ == "__main__":
    main()
