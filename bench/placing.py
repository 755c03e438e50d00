#!/usr/bin/env python3
"""Measure placement through whole earmark processes: what is wrongly refused, and how quickly."""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from commands import DAY, EPOCH, HOUR, bookings
from past import Request, book

HOURS = 14 * 24
CALENDARS = {16: 40, 64: 20, 256: 10}
# Whether the nodes are named, the share that is pinned, and how many times wider each promise is.
LARGE_POOLS = {"counted": (False, 0, 1), "named": (True, 0, 1), "pinned": (True, 0.01, 1),
               "wide": (True, 0.01, 50)}
# Whether the nodes are named, and the one that is pinned.
SERIES_POOLS = {"counted": (False, ""), "named": (True, ""), "pinned": (True, "n256")}


@dataclass
class Block:
    """Some nodes, from one hour to another."""

    start: int
    end: int
    nodes: list[int]
    pinned: bool


class Session:
    """One `batch` process on a scratch database, asked one request at a time."""

    def __init__(self, program: str, database: Path) -> None:
        self.command = [program, "--db", str(database), "--now", str(EPOCH)]
        self.process = subprocess.Popen([*self.command, "batch"], stdin=subprocess.PIPE, text=True,
                                        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.milliseconds: list[float] = []

    def ask(self, request: Request) -> Any:
        assert self.process.stdin and self.process.stdout
        start = time.perf_counter()
        print(json.dumps(request), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        self.milliseconds.append((time.perf_counter() - start) * 1000)
        return json.loads(line)

    def grants(self, request: Request) -> bool:
        reply = self.ask(request)
        if not reply["ok"] and reply["error"] != "refused":
            raise RuntimeError(reply)
        return bool(reply["ok"])

    def add_pool(self, nodes: object) -> None:
        self.grants({"op": "pool.add", "pool": "p", "nodes": nodes})
        self.milliseconds.clear()

    def close(self) -> None:
        self.process.communicate()


def satisfiable_calendar(nodes: int, draw: random.Random) -> list[Block]:
    """Tiles two weeks of the pool from left to right, and takes blocks out until it is 95% full."""
    free_at = [0] * nodes
    blocks = []
    while (start := min(free_at)) <= HOURS - 2:
        idle = [node for node in range(nodes) if free_at[node] == start]
        chosen = draw.sample(idle, min(len(idle), draw.randint(1, nodes // 8)))
        end = min(start + draw.randint(2, 72), HOURS)
        blocks.append(Block(start, end, chosen, draw.random() < 0.2))
        for node in chosen:
            free_at[node] = end
    draw.shuffle(blocks)
    while sum((b.end - b.start) * len(b.nodes) for b in blocks[1:]) >= 0.95 * nodes * HOURS:
        blocks.pop(0)
    return blocks


def first_fit_refusals(nodes: int, blocks: list[Block]) -> int:
    """The baseline: each block gets the lowest free nodes when it is made, and keeps them."""
    busy = [0] * nodes
    refused = 0
    for block in blocks:
        hours = (1 << block.end) - (1 << block.start)
        free = [n for n in (block.nodes if block.pinned else range(nodes)) if not busy[n] & hours]
        if len(free) < len(block.nodes):
            refused += 1
            continue
        for node in free[:len(block.nodes)]:
            busy[node] |= hours
    return refused


def request_for(block: Block, number: int) -> Request:
    size: Request = ({"on": ",".join(f"n{node}" for node in block.nodes)} if block.pinned
                     else {"nodes": len(block.nodes)})
    return {"op": "reserve", "pool": "p", "project": f"project-{number}", **size,
            "start": EPOCH + DAY + block.start * HOUR, "end": EPOCH + DAY + block.end * HOUR}


def measure_refusals(program: str, folder: Path, nodes: int, seeds: range) -> None:
    refused = baseline = 0
    times = []
    for seed in seeds:
        blocks = satisfiable_calendar(nodes, random.Random(seed))
        session = Session(program, folder / f"full-{nodes}-{seed}.db")
        session.add_pool(f"n[0-{nodes - 1}]")
        refused += sum(not session.grants(request_for(b, i)) for i, b in enumerate(blocks))
        session.close()
        baseline += first_fit_refusals(nodes, blocks)
        times += session.milliseconds
    print(f"{nodes} nodes: {refused} of {len(times)} wrongly refused; "
          f"first fit {baseline / len(times):.1%}; {statistics.mean(times):.2f} ms a decision, "
          f"slowest {max(times):.0f}", flush=True)


def measure_large(program: str, folder: Path, named: bool, pinned: float, widen: int,
                  scale: int) -> None:
    """The counting workload with its sizes multiplied, and then more, timed both ways. All but the
    pinned ones are booked before the nodes are named, which places them in one sweep."""
    draw = random.Random(0)
    count, loaded = 50_000 * scale, 10_000 * scale
    nodes = f"n[0-{count - 1}]" if named else count
    requests = list(bookings(loaded + 2000 // scale, EPOCH + DAY))
    for request in requests:
        request["nodes"] = size = int(str(request["nodes"])) * widen
        if draw.random() < pinned:
            first = draw.randrange(count - size)
            request["on"] = f"n[{first}-{first + size - 1}]"
    database = folder / f"large-{named}-{pinned}-{widen}.db"
    book(program, database, [{"op": "pool.add", "pool": "p", "nodes": count, "now": EPOCH},
                             *(request for request in requests[:loaded] if "on" not in request)])
    session = Session(program, database)
    session.grants({"op": "pool.set", "pool": "p", "nodes": nodes})
    for request in requests[:loaded]:
        if "on" in request:
            session.grants(request)
    session.milliseconds.clear()
    refused = sum(not session.grants({**request, "dry_run": dry_run})
                  for request in requests[loaded:] for dry_run in (True, False)) // 2
    session.close()
    decided, stored = session.milliseconds[::2], session.milliseconds[1::2]
    print(f"pool of {nodes}, {pinned:.0%} pinned, {widen} to {16 * widen} nodes each: median "
          f"{statistics.median(decided):.2f} ms to decide, {statistics.median(stored):.2f} "
          f"stored; slowest {max(stored):.0f}; {refused} of {len(stored)} refused",
          flush=True)


def measure_series(program: str, folder: Path, named: bool, pin: str, scale: int) -> None:
    nodes = f"n[1-{256 * scale}]" if named else 256 * scale
    draw = random.Random(0)
    session = Session(program, folder / f"series-{named}{pin}.db")
    session.add_pool(nodes)
    for number in range(100 * scale):
        assert session.grants({
            "op": "reserve", "pool": "p", "project": f"class-{number}", "repeat": "FREQ=WEEKLY",
            "tz": "America/Denver", "nodes": draw.randint(1, 16),
            "duration": draw.randint(1, 8) * HOUR,
            "start": EPOCH + draw.randrange(7 * 24 * 4) * HOUR // 4})
    assert not pin or session.grants({"op": "reserve", "pool": "p", "project": "pinned", "on": pin,
                                      "start": EPOCH + DAY, "duration": HOUR})
    session.close()
    large = ["--nodes", str(250 * scale), "--duration", "6h", "--find", "start"]
    questions: list[list[str]] = [large, []]
    for question in questions:
        times = []
        for _ in range(max(1, 30 // scale)):
            start = time.perf_counter()
            subprocess.run([*session.command, "fit", "p", *question], check=True,
                           capture_output=True)
            times.append((time.perf_counter() - start) * 1000)
        print(f"{100 * scale} endless weekly series in a pool of {nodes}{pin and ', one pin'}, "
              f"fit {' '.join(question)}: {statistics.median(times):.1f} ms "
              f"(slowest {max(times):.1f})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--folder", default="build", help="somewhere on the disk to be measured")
    parser.add_argument("--only", choices=["full", "large", "series"])
    parser.add_argument("--pool", choices=LARGE_POOLS, help="just one of the large or series pools")
    parser.add_argument("--seed", type=int, default=0, help="of the first full calendar")
    parser.add_argument("--scale", type=int, default=1, help="how many times the usual size")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        folder = Path(name)
        if args.only in (None, "full"):
            for nodes, count in CALENDARS.items():
                seeds = range(args.seed, args.seed + max(1, count // args.scale))
                measure_refusals(args.program, folder, nodes * args.scale, seeds)
        for pool, large in LARGE_POOLS.items():
            if args.only in (None, "large") and args.pool in (None, pool):
                measure_large(args.program, folder, *large, args.scale)
        for pool, series in SERIES_POOLS.items():
            if args.only in (None, "series") and args.pool in (None, pool):
                measure_series(args.program, folder, *series, args.scale)


if __name__ == "__main__":
    main()
