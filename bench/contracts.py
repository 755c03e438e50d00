#!/usr/bin/env python3
"""Measure the contract planner: its verdicts on small problems, and its yield in a full week."""

import argparse
import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

from commands import EPOCH, HOUR
from past import Request
from placing import Session

Record = dict[str, Any]
PLANNERS: dict[str, Request] = {
    "flat": {}, "early": {"prefer": "early"}, "late": {"prefer": "late"},
    "fixed": {"prefer": "early", "fixed": True}}


def request_for(contract: Record, origin: int) -> Request:
    stages = [{"nodes": s["count"], "gang": s["gang"], "duration": s["duration"]}
              for s in contract["stages"]]
    return {"op": "contract", "project": "user", "mode": contract["mode"], "stages": stages,
            "arrival": origin + contract["arrival"], "deadline": origin + contract["deadline"]}


def measure_verdicts(program: str, folder: Path, path: Path) -> None:
    session = Session(program, folder / f"{path.stem}.db")
    problems = [json.loads(line) for line in path.read_text().splitlines()]
    right, times = 0, []
    for number, problem in enumerate(problems):
        pool = {"pool": f"p{number}"}
        session.grants({"op": "pool.add", "nodes": problem["capacity"], **pool})
        for block in problem["existing"]:
            session.grants({"op": "outage", "nodes": block["count"], **pool,
                            "start": EPOCH + block["start"], "end": EPOCH + block["end"]})
        granted = session.ask({**request_for(problem["contract"], EPOCH), **pool})["ok"]
        right += granted == problem["exact_accepts"]
        times.append(session.milliseconds[-1])
    session.close()
    yarn = sum(p["yarn_accepts"] == p["exact_accepts"] for p in problems)
    print(f"{path.name}: {right} of {len(problems)} verdicts exact (YARN: {yarn}); "
          f"{statistics.mean(times):.1f} ms a decision, slowest {max(times):.0f}", flush=True)


def measure_week(program: str, folder: Path, path: Path, title: str, options: Request,
                 scale: int) -> None:
    """At a larger scale, each contract is offered so many times to a pool so many times as big."""
    week = json.loads(path.read_text())
    session = Session(program, folder / f"{title}.db")
    session.add_pool(week["capacity"] * scale)
    granted, node_seconds = 0, 0
    for contract in (each for each in week["contracts"] for _ in range(scale)):
        reply = session.ask({**request_for(contract, EPOCH), "pool": "p", **options,
                             "now": EPOCH + contract["submitted"]})
        granted += reply["ok"]
        node_seconds += sum(wave["count"] * contract["stages"][wave["stage"]]["duration"]
                            for wave in reply.get("plan", []))
    session.close()
    times = session.milliseconds
    print(f"{path.name}, {title}: {node_seconds / HOUR:.0f} container-hours in {granted} "
          f"contracts; {statistics.mean(times):.2f} ms a decision, slowest {max(times):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("data", type=Path, help="has small.jsonl, yarn-tests.jsonl and week.json")
    parser.add_argument("--folder", default="build", help="somewhere on the disk to be measured")
    parser.add_argument("--scale", type=int, default=1, help="how many times the usual size")
    parser.add_argument("--only", choices=["verdicts", *PLANNERS], action="append")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        for part in args.only or ["verdicts", *PLANNERS]:
            if part == "verdicts":
                for problems in ("small.jsonl", "yarn-tests.jsonl"):
                    measure_verdicts(args.program, Path(name), args.data / problems)
            else:
                measure_week(args.program, Path(name), args.data / "week.json", part,
                             PLANNERS[part], args.scale)


if __name__ == "__main__":
    main()
