#!/usr/bin/env python3
"""Measure placing in a busy GPU pool: what is wrongly refused, and the CPU time of each answer."""

import argparse
import csv
import ctypes
import gzip
import itertools
import json
import math
import random
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from commands import DAY, EPOCH, HOUR, bookings
from past import Request

Shape = tuple[int, ...]  # cores, MiB and GPUs

NODE: Shape = (96, 384 * 1024, 8)
MINUTES = 3 * 24 * 60
FIRST = EPOCH + HOUR
TIMED_GRANTS = 1000
TRIES = 12  # shapes in a row that don't fit, after which a node is taken to be full

ASKED: Request = {"pool": "p", "project": "large", "start": FIRST + 6 * HOUR}
BOOKED: Request = {**ASKED, "dry_run": True}
QUESTIONS: dict[str, Request] = {
    "fit, of whole nodes": {"op": "fit", **ASKED},
    "fit, of slots": {"op": "fit", **ASKED, "slot": {"cores": 8, "memory": "32G", "gpus": 1}},
    "64 nodes weekly": {"op": "reserve", **BOOKED, "nodes": 64, "duration": "8h",
                        "repeat": "FREQ=WEEKLY"},
    "a contract of 64 nodes": {"op": "contract", "pool": "p", "project": "large", "nodes": 64,
                               "duration": "8h", "deadline": "+2d", "dry_run": True},
    "128 nodes, first available": {"op": "reserve", **BOOKED, "nodes": 128, "duration": "30d",
                                   "first_available": True},
}


def read_shapes(path: Path | None) -> list[Shape]:
    """One for each pod of a trace like Alibaba's cluster-trace-gpu-v2023, or else made up."""
    if path is None:
        draw = random.Random(0)
        counts = draw.choices([0, 1, 2, 4, 8], [13, 80, 3, 2, 2], k=1000)
        return [(draw.choice([3, 4, 8, 11, 12, 16]) * max(gpus, 1) if gpus < 4 else 8 * gpus,
                 draw.choice([6, 16, 32, 48]) * 1024 * max(gpus, 1), gpus) for gpus in counts]
    with gzip.open(path, "rt") as file:
        shapes = [(math.ceil(int(row["cpu_milli"]) / 1000), max(1, int(row["memory_mib"])),
                   int(row["num_gpu"])) for row in csv.DictReader(file)]
    return [shape for shape in shapes if all(map(int.__le__, shape, NODE))]


@dataclass
class Pod:
    """One slot, from one minute to another."""

    start: int
    end: int
    shape: Shape

    def request(self, number: int) -> Request:
        return {"op": "lease", "pool": "p", "project": f"project-{number % 50}",
                "start": FIRST + 60 * self.start, "end": FIRST + 60 * self.end,
                **slots(1, self.shape)}


def slots(count: int, shape: Shape) -> Request:
    slot = {"cores": shape[0], "memory": f"{shape[1]}M", "gpus": shape[2]}
    return {"slots": count, "slot": {key: value for key, value in slot.items() if value}}


def fill_node(shapes: list[Shape], draw: random.Random) -> Iterator[Pod]:
    """Whenever a pod ends, others start until the node is full. They last from 1 to 24 hours."""
    running: list[Pod] = []
    minute = 0
    while minute < MINUTES:
        running = [pod for pod in running if pod.end > minute]
        free = [NODE[i] - sum(pod.shape[i] for pod in running) for i in range(3)]
        misses = 0
        while misses < TRIES:
            shape = draw.choice(shapes)
            if any(map(int.__gt__, shape, free)):
                misses += 1
                continue
            free = list(map(int.__sub__, free, shape))
            running.append(Pod(minute, min(minute + draw.randint(60, 1440), MINUTES), shape))
            yield running[-1]
        minute = min(pod.end for pod in running)


def satisfiable_calendar(nodes: int, load: float, shapes: list[Shape], seed: int) -> list[Pod]:
    """Fills each node, and takes pods out until no resource is fuller than `load` on average."""
    draw = random.Random(seed)
    pods = [pod for _ in range(nodes) for pod in fill_node(shapes, draw)]
    draw.shuffle(pods)
    used = [sum((pod.end - pod.start) * pod.shape[i] for pod in pods) for i in range(3)]
    while any(used[i] > load * NODE[i] * nodes * MINUTES for i in range(3)):
        pod = pods.pop()
        used = [used[i] - (pod.end - pod.start) * pod.shape[i] for i in range(3)]
    return pods


@dataclass
class Cost:
    """Of one request: the process's CPU time, and its count of work where the program gives one."""

    milliseconds: float
    work: int | None


class Process:
    """One `batch` process, asked one request at a time."""

    def __init__(self, program: str, database: Path, now: int = EPOCH) -> None:
        self.process = subprocess.Popen(
            [program, "--db", str(database), "--now", str(now), "batch"], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(self.clock))
        self.extra: Request = {"count_work": True}
        if not self.exchange({"op": "whoami"})["ok"]:
            self.extra = {}

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def exchange(self, request: Request) -> Any:
        assert self.process.stdin and self.process.stdout
        before = time.clock_gettime(self.clock.value)
        print(json.dumps(request | self.extra), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        self.cost = Cost((time.clock_gettime(self.clock.value) - before) * 1000, reply.get("work"))
        return reply

    def ask(self, request: Request) -> Any:
        reply = self.exchange(request)
        if not reply["ok"] and reply["error"] != "refused":
            raise RuntimeError(reply)
        return reply

    def add_pool(self, nodes: int) -> None:
        self.ask({"op": "pool.add", "pool": "p", "nodes": f"n[1-{nodes}]", "cores": NODE[0],
                  "memory": f"{NODE[1]}M", "gpus": NODE[2]})

    def book(self, pods: list[Pod]) -> list[tuple[bool, Cost]]:
        return [(self.ask(pod.request(number))["ok"], self.cost)
                for number, pod in enumerate(pods)]


@dataclass
class Run:
    program: str
    folder: Path
    shapes: list[Shape]
    seeds: range
    loads: list[float]
    scale: int

    def process(self, name: str, now: int = EPOCH) -> Process:
        return Process(self.program, self.folder / f"{name}.db", now)


def load_in_blocks(run: Run, name: str, nodes: int, blocks: list[list[Pod]]) -> int:
    """Makes a pool with so many nodes for each block, and returns how many pods were refused.
    A grant looks through the nodes that are full, so each block is pinned while it is booked."""
    with run.process(name) as process:
        process.add_pool(nodes * len(blocks))
    database, requests = run.folder / f"{name}.db", run.folder / f"{name}.jsonl"
    with requests.open("w") as lines:
        for block, pods in enumerate(blocks):
            pin = {"on": f"n[{block * nodes + 1}-{(block + 1) * nodes}]"} if blocks[1:] else {}
            lines.writelines(json.dumps(pod.request(number) | pin) + "\n"
                             for number, pod in enumerate(pods))
    replies = subprocess.run([run.program, "--db", str(database), "--now", str(EPOCH), "batch",
                              str(requests)], capture_output=True).stdout.splitlines()
    assert len(replies) == sum(map(len, blocks))
    with closing(sqlite3.connect(database, isolation_level=None)) as site:
        site.execute("UPDATE detail SET on_nodes = NULL")
    return sum(not json.loads(reply)["ok"] for reply in replies)


def show(what: str, costs: list[Cost], outcome: object = "") -> None:
    times = [cost.milliseconds for cost in costs]
    works = [cost.work for cost in costs if cost.work is not None]
    figures = [f"{statistics.mean(times):.2f} ms",
               len(times) > 1 and f"median {statistics.median(times):.2f}, most {max(times):.1f}",
               works and f"work {statistics.mean(works):,.0f}", outcome]
    print(f"  {what}: " + "; ".join(str(figure) for figure in figures if figure), flush=True)


def measure_yield(run: Run) -> None:
    """Large shapes are rare among pods, so drawing each shape as often as any other is harder."""
    mixes = {"as in the trace": run.shapes, "all equally often": sorted(set(run.shapes))}
    nodes = 48 * run.scale
    for load, (mix, shapes) in itertools.product(run.loads, mixes.items()):
        results = []
        for seed in run.seeds:
            with run.process(f"{mix}-{load}-{seed}") as process:
                process.add_pool(nodes)
                results += process.book(satisfiable_calendar(nodes, load, shapes, seed))
        refused = sum(not granted for granted, _ in results)
        show(f"{nodes} nodes at {load:.0%}, shapes {mix}", [spent for _, spent in results],
             f"{refused} of {len(results)} wrongly refused, {refused / len(results):.2%}")


def measure_large_requests(process: Process, scale: int) -> None:
    """Sizes up to half of the pool, of which the smaller can be granted by moving others."""
    draw = random.Random(0)
    times: dict[str, list[Cost]] = {}
    for _ in range(40):
        gpus = draw.choice([1, 2, 4, 8])
        reply = process.ask({
            "op": draw.choice(["lease", "reserve"]), "pool": "p", "project": "large",
            "dry_run": True,
            "start": FIRST + draw.randrange(48) * HOUR, "duration": draw.randint(2, 24) * HOUR,
            **slots(draw.randint(256, 1024) * scale // gpus, (8 * gpus, 32768 * gpus, gpus))})
        what = "a large grant" if reply["ok"] else "a refusal with its offers"
        times.setdefault(what, []).append(process.cost)
    for what, spent in sorted(times.items()):
        show(what, spent, f"{len(spent)} of them")


def measure_busy(run: Run) -> None:
    nodes = 256 * run.scale
    blocks = [satisfiable_calendar(256, 0.7, run.shapes, run.seeds[0] + block)
              for block in range(run.scale)]
    each = TIMED_GRANTS // run.scale
    refused = load_in_blocks(run, "busy", 256, [pods[:-each] for pods in blocks])
    with run.process("busy") as process:
        process.ask({"op": "pool.list"})
        results = process.book([pod for pods in blocks for pod in pods[-each:]])
        refused += sum(not granted for granted, _ in results)
        show(f"{nodes} nodes at 70%, a grant", [spent for _, spent in results],
             f"{refused} of {sum(map(len, blocks))} wrongly refused")
        measure_large_requests(process, run.scale)
        for what, request in QUESTIONS.items():
            reply = process.ask(request)
            sizes = [next(iter(option.values())) for option in reply.get("options", [])]
            show(what, [process.cost], sizes or reply.get("reason", "granted"))
        process.ask({"op": "outage", "pool": "p", "on": f"n[1-{nodes // 4}]", "duration": "4d"})
        show(f"an outage of {nodes // 4} nodes", [process.cost])
        reply = process.ask({"op": "conflicts", "pool": "p"})
        show("conflicts", [process.cost], f"{len(reply['drop'])} to drop")


def measure_time_passing(run: Run) -> None:
    """Each quarter of each node has a lease, and half of those are followed by another."""
    draw = random.Random(0)
    blocks = []
    for _ in range(10 * run.scale):
        pods = [Pod(0, draw.randint(60, 2 * 24 * 60), (24, 96 * 1024, 2)) for _ in range(4 * 200)]
        blocks.append(pods + [Pod(pod.end, pod.end + draw.randint(60, 1440), pod.shape)
                              for pod in pods[::2]])
    booked = sum(map(len, blocks)) - load_in_blocks(run, "day", 200, blocks)
    with run.process("day", EPOCH + DAY) as process:
        process.ask({"op": "pool.list"})
        show("pool list, a day later", [process.cost],
             f"{booked} leases on {200 * len(blocks):,} nodes")


def measure_sync(run: Run) -> None:
    for jobs in 2000 * run.scale, 4000 * run.scale, 8000 * run.scale:
        leases = [{"project": f"project-{i % 50}", "name": f"job-{i}", "end": FIRST + 7 * i,
                   "per_node": f"n{1 + i // 8}:1", "slot": {"cores": 8, "gpus": 1}}
                  for i in range(jobs)]
        with run.process(f"sync-{jobs}") as process:
            process.add_pool(1000 * run.scale)
            process.ask({"op": "follower.claim", "cluster": "c", "follower": "f"})
            process.ask({"op": "pool.set", "pool": "p", "cluster": "c"})
            reply = process.ask({"op": "sync", "pool": "p", "leases": leases})
            show(f"sync of {jobs} jobs", [process.cost], f"{len(reply['added'])} added")


def measure_counted(run: Run) -> None:
    requests = run.folder / "counted.jsonl"
    count = 40_000 * run.scale
    requests.write_text("".join(json.dumps(request) + "\n" for request in bookings(count, FIRST)))
    with run.process("counted") as process:
        process.ask({"op": "pool.add", "pool": "p", "nodes": 50_000 * run.scale, "cores": NODE[0]})
    subprocess.run([run.program, "--db", str(run.folder / "counted.db"), "--now", str(EPOCH),
                    "batch", str(requests)], capture_output=True)
    with run.process("counted") as process:
        for size in "nodes", "cores":
            process.ask({"op": "check", "pool": "p", "project": "a", size: 1, "duration": "1h"})
        show(f"check of a core, beside {count:,} promises by count", [process.cost])


MEASURES: dict[str, Callable[[Run], None]] = {
    "yield": measure_yield, "busy": measure_busy, "day": measure_time_passing,
    "sync": measure_sync, "counted": measure_counted}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+", help="each is measured in turn")
    parser.add_argument("--pods", type=Path, help="a trace's pods, as .csv.gz, for their shapes")
    parser.add_argument("--only", choices=MEASURES, action="append")
    parser.add_argument("--seed", type=int, default=0, help="of the first calendar")
    parser.add_argument("--loads", type=float, nargs="+", default=[0.8, 0.9],
                        help="how full the calendars for the yield are")
    parser.add_argument("--calendars", type=int, default=3, help="at each load")
    parser.add_argument("--scale", type=int, default=1, help="how many times the usual size")
    args = parser.parse_args()
    shapes, seeds = read_shapes(args.pods), range(args.seed, args.seed + args.calendars)
    for name in args.only or MEASURES:
        for program in args.programs:
            print(program)
            with tempfile.TemporaryDirectory() as folder:
                MEASURES[name](Run(program, Path(folder), shapes, seeds, args.loads, args.scale))


if __name__ == "__main__":
    main()
