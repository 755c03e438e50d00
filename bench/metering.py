#!/usr/bin/env python3
"""Time decisions under a 30-day quota, and a month's usage, after 1,000,000 past promises."""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from past import Period, Request, book

HOUR, DAY = 3600, 86400
EPOCH = 1_800_000_000
PAST, PERIOD, PROJECTS, DECISIONS = 1_000_000, 10_000, 200, 4000
LONGEST = 12 * HOUR


def booking(draw: random.Random) -> Request:
    return {"op": "reserve" if draw.random() < 0.1 else "lease", "pool": "p",
            "project": f"project-{draw.randrange(PROJECTS)}", "nodes": draw.randint(1, 16),
            "duration": draw.randint(600, LONGEST)}


def write_history(program: str, database: Path, days: int, past: int) -> None:
    """The first and last periods are booked, and those between are copies of the first."""
    draw = random.Random(1)
    periods = past // PERIOD
    length = (days * DAY - LONGEST) // periods

    def bookings(start: int) -> Iterator[Request]:
        return ({**booking(draw), "now": start + number * length // PERIOD}
                for number in range(PERIOD))

    pool = {"op": "pool.add", "pool": "p", "nodes": 1_000_000, "cores": 32, "rate": 0.02}
    first = Period(program, database, [{**pool, "now": EPOCH}, *bookings(EPOCH)],
                   EPOCH + length + LONGEST)
    book(program, database, bookings(first.repeat(range(length, (periods - 1) * length, length))))


class Batch:
    """A running process, as a server or a library's caller would have."""

    def __init__(self, command: list[str], now: int) -> None:
        self.now = now
        self.process = subprocess.Popen([*command, "batch"], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True)

    def ask(self, request: Request, ok: bool = True) -> float:
        assert self.process.stdin and self.process.stdout
        line = json.dumps({**request, "now": self.now})
        start = time.perf_counter()
        print(line, file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        elapsed = time.perf_counter() - start
        assert json.loads(reply)["ok"] == ok, reply
        return elapsed * 1000

    def time_decisions(self, label: str, more: Request, ok: bool = True) -> None:
        draw = random.Random(label)
        times = []
        for _ in range(DECISIONS if ok else DECISIONS // 20):
            self.now += 1
            times.append(self.ask({**booking(draw), **more}, ok))
        times.sort()
        print(f"  {label}: median {statistics.median(times):.2f} ms, "
              f"mean {statistics.mean(times):.2f}, p99 {times[len(times) * 99 // 100]:.2f}")


def time_process(label: str, command: list[str], rounds: int) -> None:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    print(f"  {label}: {statistics.median(times) * 1000:.0f} ms")


def measure(program: str, folder: Path, days: int, scale: float, verify: bool) -> None:
    database = folder / f"{days}.db"
    command = [program, "--db", str(database)]
    write_history(program, database, days, round(PAST * scale))
    print(f"{PAST * scale:.0f} promises of {PROJECTS} projects over {days} days:")
    batch = Batch(command, EPOCH + days * DAY)
    dry: Request = {"dry_run": True}
    batch.time_decisions("with no policy", dry)
    quota = {"core_hours": 2e7 * scale, "window": "30d"}
    batch.ask({"op": "policy.set", "pool": "p", "quota": quota})
    batch.time_decisions("under a 30-day quota", dry)
    batch.time_decisions("and stored", {})
    batch.time_decisions("refused, with offers",
                         {**dry, "nodes": round(2000 * scale), "duration": "20d"}, ok=False)
    for project in range(PROJECTS):
        batch.ask({"op": "policy.set", "pool": "p", "project": f"project-{project}", "owns": 4000,
                   "window": "30d", "quota": quota})
    batch.time_decisions("under a 30-day share as well", dry)
    batch.process.communicate()
    command += ["--now", str(batch.now)]
    month = ["usage", "--start", str(EPOCH + (days - 30) // 2 * DAY), "--duration", "30d"]
    processes = {
        "one process that decides under both": [
            "lease", "p", "--project=project-1", "--nodes=1", "--duration=1h", "--dry-run"],
        "a month's usage": month,
        "the same by user and day": [*month, "--by=user", "--per=day", "--csv"],
        "a report": ["report", "project-1"]}
    for label, words in processes.items():
        time_process(label, [*command, *words], 5 if scale <= 1 else 1)
    if verify:
        time_process("verify", [*command, "verify"], 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--days", type=int, nargs="+", default=[365, 30],
                        help="how long each history is")
    parser.add_argument("--scale", type=float, default=1, help="how many times the usual size")
    parser.add_argument("--verify", action="store_true", help="check the site at the end")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for days in args.days:
            measure(args.program, Path(folder), days, args.scale, args.verify)


if __name__ == "__main__":
    main()
