#!/usr/bin/python3 -B
"""Records one program's replies to the acceptance cases and to simulation seeds, and holds another
program to them. It is for changes that should alter no answer."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat, zip_longest
from pathlib import Path

from harness import EPOCH, ROOT, environment
from simulation.history import History, differences


class RecordedHistory(History):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.lines = []

    def send(self, site, *requests):
        if site is not self.twin:
            self.lines += [json.dumps({"now": self.now, **request}) for request in requests]
        return super().send(site, *requests)


def answers(program, requests):
    with tempfile.TemporaryDirectory() as scratch, requests.open() as lines:
        done = subprocess.run([program, "--db", f"{scratch}/db", "--now", str(EPOCH), "batch"],
                              stdin=lines, capture_output=True, env=environment())
    return done.stdout


def write_cases(folder):
    for path in (ROOT / "tests" / "acceptance" / "cases").glob("*.case"):
        for number, case in enumerate(("\n" + path.read_text()).split("\n## ")[1:]):
            lines = [line[2:] + "\n" for line in case.splitlines() if line.startswith("> ")]
            (folder / f"{path.stem}-{number}.requests").write_text("".join(lines))


def write_seed(folder, program, seed, steps):
    with tempfile.TemporaryDirectory() as scratch:
        with RecordedHistory(Path(scratch), seed, program) as history:
            for _ in range(steps):
                history.step()
    (folder / f"seed-{seed}.requests").write_text("".join(line + "\n" for line in history.lines))


def record(program, requests):
    requests.with_suffix(".replies").write_bytes(answers(program, requests))


def first_difference(program, requests, ignored):
    """Members may come in another order, and those that are `ignored` may differ."""
    def read(line):
        return json.loads(line, object_hook=lambda members: {
            key: value for key, value in members.items() if key not in ignored})
    rows = zip_longest(requests.read_text().splitlines(), answers(program, requests).splitlines(),
                       requests.with_suffix(".replies").read_bytes().splitlines(), fillvalue="{}")
    for number, (request, ours, theirs) in enumerate(rows, 1):
        if ours != theirs and read(ours) != read(theirs):
            return "\n  ".join([f"{requests}:{number}: {request}",
                                *differences(read(ours), read(theirs))])
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("program", type=os.path.abspath)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=24, help="how many to record")
    parser.add_argument("--steps", type=int, default=150, help="for each")
    parser.add_argument("--ignore", nargs="*", default=[], help="members that may differ")
    args = parser.parse_args()
    with ProcessPoolExecutor() as workers:
        if args.action == "record":
            args.folder.mkdir(parents=True, exist_ok=True)
            write_cases(args.folder)
            list(workers.map(write_seed, repeat(args.folder), repeat(args.program),
                             range(args.seeds), repeat(args.steps)))
        files = sorted(args.folder.glob("*.requests"))
        if args.action == "record":
            list(workers.map(record, repeat(args.program), files))
            return False
        found = [text for text in workers.map(first_difference, repeat(args.program), files,
                                              repeat(args.ignore)) if text]
    print(*found, f"{len(files) - len(found)} passed, {len(found)} failed", sep="\n")
    return bool(found) or not files


if __name__ == "__main__":
    sys.exit(main())
