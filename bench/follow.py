#!/usr/bin/python3
"""Measures the follower: a step on a large cluster's output, and how soon a change is in Slurm.

    bench/follow.py [--scale N] [--only replay|delay] [--program PATH]

The first part puts commands that replay files in Slurm's place. The files have the lines of a real
Slurm 22.05, multiplied to 10,000 nodes and 20,000 jobs, times the scale. The second part starts a
real Slurm, and so needs root.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
CORES = 64
NODE = ("NodeName={name} Arch=x86_64 CoresPerSocket=32  CPUAlloc=48 CPUEfctv=64 CPUTot=64 "
        "CPULoad=3.56 AvailableFeatures=(null) ActiveFeatures=(null) Gres=gpu:a100:8 "
        "NodeAddr={name} NodeHostName={name} Version=22.05.8 OS=Linux 6.1.0 #1 SMP PREEMPT  "
        "RealMemory=256000 AllocMem=800 FreeMem=23081 Sockets=2 Boards=1 State={state} "
        "ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A Partitions=all  "
        "BootTime=1798267289 SlurmdStartTime=1798267654 LastBusyTime=1798267654 "
        "CfgTRES=cpu=64,mem=256000M,billing=64 AllocTRES=cpu=48,mem=800M CapWatts=n/a "
        "CurrentWatts=0 AveWatts=0 ExtSensorsJoules=n/s ExtSensorsWatts=0 ExtSensorsTemp=n/s\n")
JOB = ("JobId={id} JobName=wrap UserId=games(5) GroupId=games(60) MCS_label=N/A Priority=42949017 "
       "Nice=0 Account=class QOS=normal JobState=RUNNING Reason=None Dependency=(null) Requeue=1 "
       "Restarts=0 BatchFlag=1 Reboot=0 ExitCode=0:0 DerivedExitCode=0:0 RunTime=00:00:01 "
       "TimeLimit=00:10:00 TimeMin=N/A SubmitTime=1798267655 EligibleTime=1798267655 "
       "AccrueTime=1798267655 StartTime=1798267656 EndTime=1798268256 Deadline=N/A "
       "SuspendTime=None SecsPreSuspend=0 LastSchedEval=1798267656 Scheduler=Backfill "
       "Partition=all AllocNode:Sid=localhost:7612 ReqNodeList=(null) ExcNodeList=(null) "
       "NodeList={node} BatchHost={node} NumNodes=1 NumCPUs=24 NumTasks=24 CPUs/Task=1 "
       "ReqB:S:C:T=0:0:*:* TRES=cpu=24,mem=1G,node=1,billing=24 Socks/Node=* "
       "NtasksPerN:B:S:C=0:0:*:* CoreSpec=* JOB_GRES=gpu:a100:3   Nodes={node} "
       "CPU_IDs={ids} Mem=1024 GRES=gpu:a100:3(IDX:0-2) "
       "MinCPUsNode=1 MinMemoryNode=1G MinTmpDiskNode=0 Features=(null) DelayBoot=00:00:00 "
       "OverSubscribe=OK Contiguous=0 Licenses=(null) Network=(null) Command=(null) WorkDir=/ "
       "StdErr=/dev/null StdIn=/dev/null StdOut=/dev/null Power= \n")
HOLD = ("ReservationName={reservation} StartTime={start} EndTime={end} Duration=01:00:00 "
        "Nodes={placement} NodeCnt=8 CoreCnt=512 Features=(null) PartitionName=(null) "
        "Flags=IGNORE_JOBS,SPEC_NODES,NO_HOLD_JOBS_AFTER_END TRES=cpu=512 Users=(null) "
        "Groups=(null) Accounts={project} Licenses=(null) State=INACTIVE BurstBuffer=(null) "
        "Watts=n/a MaxStartDelay=(null)\n")
SCONTROL = """#!/bin/sh
echo "$(date +%s.%N) scontrol $*" >>{folder}/calls
for word; do [ ! -f "{folder}/$word" ] || exec cat "{folder}/$word"; done
exit 1
"""
# The follower chooses what parts the fields.
SQUEUE = """#!/bin/sh
echo "$(date +%s.%N) squeue" >>{folder}/calls
for format; do :; done
mark=${{format#%A}}
exec sed "s/;/${{mark%%\\%*}}/g" {folder}/queue
"""


class Cost(NamedTuple):
    """In seconds. The processor's time includes that of the commands that are run."""
    processor: float
    wall: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.processor:.2f} s of processor time)"


class Site:
    def __init__(self, program: str, folder: Path, **env: str):
        self.program = program
        self.env = {**os.environ, "EARMARK_DB": str(folder / "bench.db"), **env}

    def run(self, *words: str, text: str = "") -> str:
        return subprocess.run([self.program, *words], env=self.env, check=True, input=text,
                              capture_output=True, encoding="utf-8").stdout

    def timed_step(self) -> Cost:
        start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        self.run("follow", "slurm", "--once")
        return Cost(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used,
                    time.perf_counter() - start)

    def follow(self, *words: str) -> "subprocess.Popen[bytes]":
        return subprocess.Popen([self.program, "follow", "slurm", *words], env=self.env,
                                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def until(condition: Callable[[], Any], pause: float) -> None:
    deadline = time.monotonic() + 3000
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


def record_nodes(folder: Path, nodes: int, draining: range) -> None:
    (folder / "node").write_text("".join(
        NODE.format(name=f"c{node:05}", state="MIXED+DRAIN" if node in draining else "MIXED")
        for node in range(nodes)))


def record_jobs(folder: Path, nodes: int, jobs: range, now: int) -> None:
    queue, details = [], []
    for job in jobs:
        node, first = f"c{job % nodes:05}", job // nodes % 2 * 24
        queue.append(f"{job};{job};RUNNING;u{job % 500};a{job % 100};normal;(null);24;{node};"
                     f"{now - 600};{now + 3600 + job};1-00:00:00;None;(null);(null);\n")
        details.append(JOB.format(id=job, node=node, ids=f"{first}-{first + 23}"))
    (folder / "queue").write_text("".join(queue))
    (folder / "job").write_text("".join(details))


def record_reservations(site: Site, folder: Path, count: int, now: int) -> None:
    starts = [now + 4 * 86400 + 600 * number for number in range(count)]
    tag = json.loads(site.run("follower", "claim", "big", "--follower", "x", "--resign", "--json"))
    site.run("batch", text="".join(
        json.dumps({"op": "reserve", "pool": "c", "project": f"p{start}", "name": "r", "nodes": 8,
                    "start": start, "duration": 3600}) + "\n" for start in starts))
    promises = json.loads(site.run("follower", "plan", "big", "--json"))["promises"]
    (folder / "reservation").write_text("".join(
        HOLD.format(reservation=f"{tag['tag']}.{promise['project']}.r", project=promise["project"],
                    start=promise["project"][1:], end=int(promise["project"][1:]) + 3600,
                    placement=promise["placement"]) for promise in promises))


def processor_time(pid: int) -> float:
    """In seconds, with that of the commands that it has run."""
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:17]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def resident_steps(site: Site, folder: Path) -> tuple[Cost, set[int]]:
    """For a follower that stays: a step, less its rest, and how many calls steps make."""
    calls = folder / "calls"
    calls.write_text("")
    follower = site.follow("--interval", "1s")
    until(lambda: calls.read_text().count("show node") >= 2, 0.02)
    before = processor_time(follower.pid)
    until(lambda: calls.read_text().count("show node") >= 6, 0.02)
    used = (processor_time(follower.pid) - before) / 4
    follower.terminate()
    follower.wait()
    lines = calls.read_text().splitlines()
    firsts = [number for number, line in enumerate(lines) if line.endswith("show node")][1:]
    pairs = list(zip(firsts, firsts[1:]))
    wall = statistics.median(float(lines[b].split()[0]) - float(lines[a].split()[0]) - 1
                             for a, b in pairs)
    return Cost(used, wall), {b - a for a, b in pairs}


def measure_steps(program: str, folder: Path, scale: float) -> None:
    nodes, jobs, holds, turnover, draining = (
        round(scale * count) for count in (10000, 20000, 200, 100, 50))
    now = int(time.time())
    for name, script in ("scontrol", SCONTROL), ("squeue", SQUEUE):
        (folder / name).write_text(script.format(folder=folder))
        (folder / name).chmod(0o755)
    (folder / "config").write_text("ClusterName = big\nSelectTypeParameters = CR_CORE_MEMORY\n"
                                   "DefMemPerCPU = 1024\n")
    (folder / "partition").write_text("PartitionName=all Default=YES MaxTime=1-00:00:00\n")
    (folder / "reservation").write_text("No reservations in the system\n")
    record_nodes(folder, nodes, range(0))
    record_jobs(folder, nodes, range(jobs), now)
    site = Site(program, folder, PATH=f"{folder}:{os.environ['PATH']}", SLURM_CONF=os.devnull)
    print(f"{nodes} nodes of {CORES} cores and 8 GPUs, {jobs} jobs of 24 cores and 3 GPUs, "
          f"{holds} reservations")
    print(f"  the first step, on an empty database: {site.timed_step()}")
    record_reservations(site, folder, holds, now)
    site.timed_step()
    assert site.run("follow", "slurm", "--once") == "nothing to change\n"
    cost, calls = resident_steps(site, folder)
    print(f"  a step that changes nothing: {cost}, and {sorted(calls)} calls to Slurm")
    cost = sorted(site.timed_step() for _ in range(3))[1]
    print(f"  the same as a process of its own, with --once, like all that follow: {cost}")
    record_jobs(folder, nodes, range(turnover, jobs + turnover), now)
    print(f"  after {turnover} jobs have ended and as many begun: {site.timed_step()}")
    record_nodes(folder, nodes, range(nodes - draining, nodes))
    print(f"  after {draining} busy nodes have begun to drain: {site.timed_step()}")
    record_jobs(folder, nodes, range(2 * turnover, jobs + 2 * turnover), now)
    print(f"  after {turnover} jobs more have ended and begun meanwhile: {site.timed_step()}")


def measure_delay(program: str, folder: Path) -> None:
    sandbox = [str(ROOT / "scripts" / "slurm-sandbox"), "start", str(folder / "slurm")]
    site = Site(program, folder, SLURM_CONF=str(folder / "slurm" / "slurm.conf"))

    def delay(seen: Callable[[str], bool], *words: str) -> float:
        start = time.perf_counter()
        site.run(*words)
        until(lambda: seen(subprocess.run(["scontrol", "-o", "show", "res"], env=site.env,
                                          capture_output=True, encoding="utf-8").stdout), 0.02)
        return time.perf_counter() - start

    def has_cores(count: int) -> Callable[[str], bool]:
        return lambda text: f"CoreCnt={count} " in text and "~" not in text

    subprocess.run(sandbox, check=True)
    follower = site.follow()
    try:
        until(lambda: "uv1" in site.run("pool", "list"), 0.1)
        print("from the start of a command until a real Slurm shows its change (20 each)")
        for pool, unit, cores in ("n", "nodes", 8), ("uv", "cores", 1):
            delays: dict[str, list[float]] = {"reserve": [], "resize": [], "release": []}
            for _ in range(20):
                delays["reserve"].append(delay(
                    has_cores(2 * cores), "reserve", pool, "--project", "a", "--name", "x",
                    f"--{unit}", "2", "--duration", "1h"))
                delays["resize"].append(
                    delay(has_cores(3 * cores), "update", "a/x", f"--{unit}", "3"))
                delays["release"].append(delay(lambda text: "a.x" not in text, "release", "a/x"))
            for change, times in delays.items():
                print(f"  {change} {unit}: median {statistics.median(times):.2f} s, "
                      f"slowest {max(times):.2f} s")
    finally:
        follower.terminate()
        follower.wait()
        subprocess.run([sandbox[0], "stop", sandbox[2]], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", choices=["replay", "delay"])
    parser.add_argument("--program", default=str(ROOT / "build" / "earmark"))
    options = parser.parse_args()
    if options.only != "delay":
        with tempfile.TemporaryDirectory() as folder:
            measure_steps(options.program, Path(folder), options.scale)
    if options.only == "replay":
        return
    if os.geteuid() != 0:
        print("skipped: a real Slurm needs root")
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        measure_delay(options.program, Path(folder))


if __name__ == "__main__":
    main()
