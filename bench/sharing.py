#!/usr/bin/env python3
"""Time a release beside a long waiting list, and measure what lending idle GPUs buys."""

import argparse
import csv
import gzip
import json
import math
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from commands import DAY, EPOCH, HOUR

NODES, GPUS = 16, 8
DAYS = 14
SHIFT = 12 * HOUR  # for which the holder uses its reservation, and then doesn't

Pod = tuple[dict[str, object], int]  # its slot, and its seconds


class Batch:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def ask(self, op: str, now: int = EPOCH, **fields: object) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps({"op": op, "now": now, **fields}), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


@contextmanager
def scratch(program: str) -> Iterator[Batch]:
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            [program, "--db", f"{folder}/db", "batch"], text=True, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        yield Batch(process)


def time_releases(program: str, nodes: object, waiting: int, scale: int) -> str:
    """Each of 100 days is fully reserved, and is then released."""
    draw = random.Random(1)
    days = [EPOCH + (1 + day) * DAY for day in range(100)]
    with scratch(program) as site:
        site.ask("pool.add", pool="p", nodes=nodes)
        for day in days:
            site.ask("reserve", pool="p", project="a", name=str(day), nodes=64 * scale,
                     start=day, duration=DAY)
        for number in range(waiting):
            reply = site.ask("reserve", pool="p", project=f"w{number % 50}", waitlist=True,
                             nodes=draw.randint(8, 64), start=draw.choice(days), duration=DAY)
            assert reply["state"] == "waiting"
        seconds = []
        for day in days[:20]:
            start = time.perf_counter()
            assert site.ask("release", id=f"a/{day}")["ok"]
            seconds.append(time.perf_counter() - start)
        granted = waiting - len(site.ask("list", state="waiting")["promises"])
    return (f"median {statistics.median(seconds) * 1e3:.1f} ms, slowest {max(seconds) * 1e3:.1f} "
            f"ms, {granted} granted")


def read_pods(trace: Path) -> list[Pod]:
    """Those with GPUs that ran. Fractions are rounded up, and none lasts more than a day."""
    with gzip.open(trace, "rt") as lines:
        return [({"cores": max(1, math.ceil(int(row["cpu_milli"]) / 1000)),
                  "memory": f"{max(1, int(row['memory_mib']))}M", "gpus": int(row["num_gpu"])},
                 min(DAY, max(1, int(row["deletion_time"]) - int(row["scheduled_time"]))))
                for row in csv.DictReader(lines) if row["scheduled_time"] and int(row["num_gpu"])]


def replay(program: str, pods: list[Pod], lending: bool, nodes: int) -> str:
    """The pods arrive evenly and in order. One that can't start at once is turned away."""
    end = EPOCH + DAYS * DAY
    events: list[tuple[int, Pod | None]] = [(at, None) for at in range(EPOCH, end, 2 * SHIFT)]
    events += [(EPOCH + i * DAYS * DAY // len(pods), pod) for i, pod in enumerate(pods)]
    waited = turned_away = 0
    with scratch(program) as site:
        site.ask("pool.add", pool="p", nodes=f"g[1-{nodes}]", cores=96, memory="384G", gpus=GPUS,
                 lending=lending)
        site.ask("reserve", pool="p", project="holder", nodes=nodes // 2, end=end + DAY)
        for at, pod in sorted(events, key=lambda event: event[0]):
            if not pod:
                waited += not site.ask("lease", at, pool="p", project="holder", nodes=nodes // 2,
                                       duration=SHIFT)["ok"]
                continue
            turned_away += not any(
                site.ask("lease", at, pool="p", project="pods", slots=1, slot=pod[0],
                         duration=pod[1], preemptible=borrows)["ok"]
                for borrows in [False, True][:1 + lending])
        used = site.ask("usage", end, project="pods")["total"]
        ended = site.ask("list", end, project="pods", all=True)["promises"]
    return (f"{used['gpu_hours'] + used['borrowed_gpu_hours']:.0f} GPU-hours to the pods, "
            f"{used['borrowed_gpu_hours']:.0f} of them borrowed; {turned_away} of {len(pods)} "
            f"turned away, {sum('preempted_by' in pod for pod in ended)} preempted; "
            f"the holder was refused {waited} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--pods", type=Path, help="Alibaba's trace of 2023, as a gzipped CSV")
    parser.add_argument("--load", type=int, default=3, help="how many times the trace is played")
    parser.add_argument("--scale", type=int, default=1, help="how many times the usual size")
    parser.add_argument("--only", choices=["waiting", "unlent", "lent"], action="append")
    args = parser.parse_args()
    parts, scale = args.only or ["waiting", "unlent", "lent"], args.scale
    for name, nodes in [("counted", 64 * scale), ("named", f"n[1-{64 * scale}]")]:
        for waiting in (0, 1000 * scale) if "waiting" in parts else ():
            print(f"a release in a {name} pool, {waiting} waiting:",
                  time_releases(args.program, nodes, waiting, scale), flush=True)
    for part, title in ("unlent", "without:"), ("lent", "with lending:"):
        if args.pods and part in parts:
            pods = read_pods(args.pods) * args.load * scale
            print(title, replay(args.program, pods, part == "lent", NODES * scale), flush=True)


if __name__ == "__main__":
    main()
