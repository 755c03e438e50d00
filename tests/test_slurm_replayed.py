"""`follow slurm` on hardware and histories that the throwaway Slurm doesn't have, with commands
that only replay files."""

import time

import pytest

from harness import HOUR, seconds

SCONTROL = """#!/bin/sh
for word; do [ ! -f "${0%/*}/$word" ] || exec cat "${0%/*}/$word"; done
"""
# The follower chooses the mark that parts the fields.
LISTER = """#!/bin/sh
exec sed "s/;/$(echo "$*" | grep -om1 '|[0-9a-f]*|' | head -1)/g" "$0.txt"
"""


class Replay:
    def __init__(self, site):
        self.site, self.folder, self.now = site, site.folder / "slurm", int(time.time())
        self.folder.mkdir()
        for name, script in {"scontrol": SCONTROL, "squeue": LISTER, "sacct": LISTER,
                             "sacctmgr": "#!/bin/sh\n"}.items():
            (self.folder / name).write_text(script)
            (self.folder / name).chmod(0o755)
        site.now = None
        site.env["PATH"] = f"{self.folder}:{site.env['PATH']}"
        self.configure("DefMemPerCPU = 1024")
        self.say("partition", "PartitionName=all Default=YES MaxTime=UNLIMITED")
        self.say("reservation", "No reservations in the system")
        for name in "squeue.txt", "sacct.txt", "job", "licenses":
            self.say(name)
        self.has_node()

    def say(self, name, *lines):
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))

    def configure(self, *lines):
        self.say("config", "ClusterName = lab", *lines, "SelectTypeParameters = CR_CORE_MEMORY",
                 "AccountingStorageType = accounting_storage/slurmdbd")

    def has_node(self, **fields):
        fields = {"CoresPerSocket": 4, "Sockets": 2, "CPUTot": 8, "RealMemory": 65536,
                  "State": "IDLE", "Partitions": "all", **fields}
        self.say("node", " ".join(["NodeName=n1", *(f"{k}={v}" for k, v in fields.items())]))

    def runs_job(self, cpus, end, hold="(null)"):
        self.say("squeue.txt", f"7;7;RUNNING;ann;phys;normal;{hold};{cpus};n1;{self.now - 60};"
                               f"{end};1-00:00:00;None;(null);(null);")
        self.say("job", f"JobId=7 JobName=a JobState=RUNNING CoreSpec=* JOB_GRES=(null)   "
                        f"Nodes=n1 CPU_IDs=0-{cpus - 1} Mem=1024 GRES= MinCPUsNode=1")

    def step(self, *words):
        return self.site.run("follow", "slurm", "--once", *words).stdout


@pytest.fixture
def slurm(site):
    return Replay(site)


@pytest.mark.parametrize("fields, cores, memory", [
    ({}, 8, "64G"),
    ({"CPUTot": 16}, 8, "64G"),
    ({"CPUTot": 16, "CPUEfctv": 12}, 6, "64G"),
    ({"MemSpecLimit": 4096}, 8, "60G"),
], ids=["plain", "two threads a core", "cores for the system", "memory for the system"])
def test_a_pool_has_only_what_jobs_can_have(slurm, site, fields, cores, memory):
    slurm.has_node(**fields)
    slurm.step()
    pool, = site.ok("pool.list")["pools"]
    assert (pool["cores"], pool["memory"]) == (cores, memory)


@pytest.mark.parametrize("setting, partition, per_core", [
    ("DefMemPerNode = UNLIMITED", "DefMemPerNode=UNLIMITED", None),
    ("DefMemPerCPU = 100", "DefMemPerNode=UNLIMITED", "1G"),
    ("DefMemPerCPU = 4096", "", "8G"),
    ("DefMemPerCPU = 4097", "", None),
    ("DefMemPerCPU = 100", "DefMemPerCPU=4097", None),
    ("DefMemPerCPU = 4097", "DefMemPerCPU=1024", "2G"),
    ("DefMemPerNode = 8192", "", "8G"),
    ("DefMemPerNode = 8193", "", None),
    ("DefMemPerNode = UNLIMITED", "MaxMemPerCPU=2048", "4G"),
    ("DefMemPerNode = UNLIMITED", "MaxMemPerCPU=4097", None),
    ("MaxMemPerNode = 8192", "", "8G"),
    ("MaxMemPerNode = 8193", "", None),
    ("DefMemPerNode = UNLIMITED", "OverSubscribe=EXCLUSIVE", "1G"),
    ("DefMemPerCPU = 2048", "OverSubscribe=FORCE:2", "4G"),
    ("DefMemPerCPU = 2049", "OverSubscribe=FORCE:2", None),
    ("DefMemPerNode = 4097\nSelectTypeParameters = CR_CPU_MEMORY", "", None),
    ("DefMemPerCPU = 1024", "JobDefaults=DefCpuPerGPU=1,DefMemPerGPU=25600", "2G"),
    ("DefMemPerCPU = 1024", "JobDefaults=DefMemPerGPU=25601", None),
    ("DefMemPerCPU = 1024\nJobDefaults = DefMemPerGPU=25601", "JobDefaults=(null)", None),
    ("SelectTypeParameters = CR_CORE", "", "1G"),
])
def test_nodes_are_divided_only_where_default_memory_fits(slurm, site, setting, partition,
                                                          per_core):
    """The node has 8 cores of 2 threads, 64G and 2 GPUs."""
    slurm.configure(setting, "SLURM_VERSION = 26.05.5", "AccountingStorageTRES = gres/gpu")
    slurm.say("partition", f"PartitionName=all Default=YES {partition}")
    slurm.has_node(CPUTot=16, Gres="gpu:2")
    warnings = site.run("follow", "slurm", "--once").stderr
    assert ("set DefMemPerCPU=4096 or less" in warnings) == (per_core is None)
    pool, = site.ok("pool.list")["pools"]
    assert pool["memory_per_core"] == (per_core or "1G")
    for size in {"gpus": 1, "start": "+1h"}, {"cores": 2, "start": "+2h"}:
        booked = site.ok("reserve", pool="n", project="phys", duration="30m", **size)
        assert ("slot" in booked) == (per_core is not None)


def test_nodes_without_real_memory_are_filled_by_one_job(slurm, site):
    slurm.configure()
    slurm.has_node(RealMemory=1)
    assert "set NodeName=n1 ... RealMemory" in site.run("follow", "slurm", "--once").stderr


@pytest.mark.parametrize("threads", [1, 2])
def test_jobs_take_cores_however_many_threads_those_have(slurm, site, threads):
    slurm.has_node(CPUTot=8 * threads)
    slurm.step()
    slurm.runs_job(2 * threads, slurm.now + HOUR)
    slurm.say("sacct.txt", f"6;ann;phys;;;{slurm.now - HOUR};{slurm.now};{3 * threads};n1;cpu=3;")
    slurm.step()
    assert {job["name"]: (job["cores"], seconds(job["end"]))
            for job in site.ok("list", all=True)["promises"]} == {
        "job-6": (3, slurm.now), "job-7": (2, slurm.now + HOUR)}


@pytest.mark.parametrize("hours, cores, is_let_out", [
    (1, "0-3", True), (3, "0-3", False), (3, "4-7", True), (1, None, True), (3, None, False)])
def test_a_job_outlasts_its_cores_unless_it_would_reach_the_next_holders(
        slurm, site, hours, cores, is_let_out):
    """The next holder comes in two hours, for those cores or for the whole node."""
    def hold(name, start, ids, flags):
        where = f"CoreCnt=4   NodeName=n1 CoreIDs={ids}" if ids else "CoreCnt=8"
        return (f"ReservationName={name} StartTime={start} EndTime={start + HOUR} Nodes=n1 "
                f"{where} Flags={flags} Accounts=phys")

    slurm.step()
    tag = site.ok("follower.claim", cluster="lab", follower="test", resign=True)["tag"]
    released = f"{tag}.phys.old"
    slurm.say("reservation", hold(released, slurm.now - 60, "0-3", "OVERLAP"),
              hold("next", slurm.now + 2 * HOUR, cores, "SPEC_NODES"))
    slurm.runs_job(2, slurm.now + hours * HOUR, released)
    said = slurm.step("--dry-run")
    assert (f"move 1 running job out of {released}" in said) == is_let_out, said
    assert (f"end {released}, with the jobs" in said) != is_let_out, said
