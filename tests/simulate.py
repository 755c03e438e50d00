#!/usr/bin/python3 -B
"""Runs the simulation at length on the optimised build, and tells of each seed that fails.
Ctrl-C stops it, with the counts so far."""

import argparse
import shutil
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from harness import OPTIMISED
from simulation.history import live


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--seeds", type=int, default=1000, help="how many")
    parser.add_argument("--steps", type=int, default=150, help="for each")
    parser.add_argument("--only", type=int, nargs="+", metavar="SEED", help="these seeds instead")
    parser.add_argument("--program", default=OPTIMISED)
    args = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="earmark-simulation-"))
    seen, passed, failures = Counter(), 0, 0
    for seed in args.only or range(args.first, args.first + args.seeds):
        try:
            seen += live(folder, seed, args.steps, args.program)
            passed += 1
        except KeyboardInterrupt:
            break
        except Exception as error:
            if isinstance(error.__context__, KeyboardInterrupt):  # which ended its processes too
                break
            failures += 1
            print(*traceback.format_exception(error, limit=-1), sep="", flush=True)
        for database in folder.glob("*.db*"):
            database.unlink()
    print(", ".join(f"{what} {count}" for what, count in sorted(seen.items())))
    print(f"{passed} seeds passed, {failures} failed")
    if not failures:
        shutil.rmtree(folder)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
