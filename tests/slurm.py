"""A real, throwaway Slurm, and followers of it."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from harness import ROOT, seconds

SANDBOX = str(ROOT / "scripts" / "slurm-sandbox")
PATIENCE = 120
NODES = ["n01", "n02", "n03", "n04"]


def until(condition, what="the condition"):
    """The condition's value, once it is true."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not come true"
        time.sleep(0.15)
    return value


def release(version, *marks):
    return pytest.param(version, id=version,
                        marks=[pytest.mark.xdist_group(f"slurm-{version}"), *marks])


# The first is the machine's own. scripts/packages.sh fetches the others.
RELEASES = [release("22.05"), release("24.11", pytest.mark.exhaustive), release("26.05")]
SUITES = {"24.11": "trixie", "26.05": "forky"}


class Slurm:
    """uv1 has 256 cores, and n01 to n04 have 8 each. With accounting, games is in the account
    class, and man and daemon are in users."""

    def __init__(self, release, *options, conf="", **settings):
        if os.geteuid() != 0:
            pytest.skip("skipped: Slurm's daemons need root")
        self.sandbox, path = [SANDBOX], os.environ["PATH"]
        if release in SUITES:
            tree = Path(f"/var/cache/earmark-tests/slurm-{SUITES[release]}")
            self.sandbox = [ROOT / "scripts" / "slurm-from", "run", tree, SANDBOX]
            if subprocess.run([*self.sandbox[:-1], "true"], capture_output=True).returncode:
                pytest.skip(f"skipped: Slurm {release} is not in {tree}, or can't be mounted")
            path = f"{tree}/bin:{path}"
            conf += f"\nPluginDir={tree}/plugins\n"
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.env = {"PATH": path, "SLURM_CONF": str(self.folder / "slurm.conf"),
                    "SLURM_TIME_FORMAT": "%s"}
        subprocess.run([*self.sandbox, "start", self.folder, *options], check=True, text=True,
                       input=conf, env={**self.env, **settings, "SANDBOX_CONF": "/dev/stdin",
                                        "SANDBOX_LUA": ROOT / "examples" / "job_submit.lua"})
        self.version = re.search(r"\d+\.\d+", self.run("scontrol", "--version"))[0]

    def close(self):
        subprocess.run([*self.sandbox, "stop", self.folder], check=True)
        shutil.rmtree(self.folder)

    def attempt(self, *words, user=None):
        return subprocess.run([str(word) for word in words], env=self.env, cwd="/", user=user,
                              group=user, capture_output=True, encoding="utf-8", timeout=PATIENCE)

    def run(self, *words, user=None):
        done = self.attempt(*words, user=user)
        assert done.returncode == 0, (words, done.stdout, done.stderr)
        return done.stdout

    def offer(self, user, *options):
        return self.attempt("sbatch", "--parsable", "-o", "/dev/null", "-t", 30, "--wrap",
                            "exec sleep 900", *options, user=user)

    def submit(self, user, *options):
        done = self.offer(user, *options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def start(self, user, *options):
        job = self.submit(user, *options)
        self.await_running(job)
        return job

    def jobs(self):
        keys = "id", "state", "reservation", "nodes", "cpus", "qos", "end", "priority", "reason"
        lines = self.run("squeue", "-h", "-o", "%i|%T|%v|%N|%C|%q|%e|%Q|%r").splitlines()
        return {line.split("|")[0]: dict(zip(keys, line.split("|"))) for line in lines}

    def running(self):
        return {job for job, facts in self.jobs().items() if facts["state"] == "RUNNING"}

    def await_running(self, *jobs):
        until(lambda: self.running() >= set(jobs), f"running {jobs}")

    def assert_waits(self, *jobs):
        """Once the scheduler has looked at them."""
        until(lambda: all(self.jobs()[job]["reason"] != "None" or job in self.running()
                          for job in jobs), f"scheduling {jobs}")
        assert not self.running() & set(jobs)

    def cancel(self, *jobs):
        self.run("scancel", *jobs)
        until(lambda: not set(jobs) & set(self.jobs()), f"the end of {jobs}")

    def reservations(self):
        found = [dict(re.findall(r"(\w+)=(\S*)", line))
                 for line in self.run("scontrol", "-o", "show", "res").splitlines()]
        return {fields["ReservationName"]: fields for fields in found if fields}

    def cores_of(self, job):
        """On uv1, or whichever is its only node."""
        details = self.run("scontrol", "-d", "show", "job", job)
        return numbers(re.search(r"CPU_IDs=(\S+)", details)[1])

    def kill_controller(self):
        """It comes back with what it last saved, which can be five seconds old."""
        pid = int((self.folder / "run" / "slurmctld.pid").read_text())
        os.kill(pid, signal.SIGKILL)
        until(lambda: not is_alive(pid), "slurmctld's end")

    def revive_controller(self):
        subprocess.run([*self.sandbox, "revive", self.folder], check=True)
        until(lambda: "UP" in self.attempt("scontrol", "ping").stdout, "slurmctld's return")

    def await_saved(self, file, text):
        path = self.folder / "state" / file
        until(lambda: text.encode() in read_if_there(path), f"saving {text}")

    def reset(self):
        self.revive_controller()
        if self.jobs():
            self.cancel(*self.jobs())
        for name in self.reservations():
            self.attempt("scontrol", "delete", f"ReservationName={name}")
        self.attempt("scontrol", "update", "NodeName=n[01-04],uv1", "State=UNDRAIN")
        until(lambda: set(self.run("sinfo", "-h", "-o", "%t").split()) == {"idle"}, "idle nodes")

    def site(self, site):
        """Points the site's commands at this Slurm, on the real clock."""
        site.now = None
        site.env.update({key: self.env[key] for key in ("PATH", "SLURM_CONF")})
        return site


def read_if_there(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""


def is_alive(pid):
    return bool(read_if_there(Path(f"/proc/{pid}/cmdline")))


def numbers(text):
    ends = [[int(end) for end in item.split("-")] for item in text.split(",")]
    return {number for item in ends for number in range(item[0], item[-1] + 1)}


def step(site, *words, **options):
    done = site.run("follow", "slurm", "--once", *words, **options)
    print(done.stdout + done.stderr)
    return done


def wrapping(site, command, script):
    """An environment in which the script is run for one of Slurm's commands, and can call that."""
    wrapper = Path(tempfile.mkdtemp(dir=site.folder)) / command
    wrapper.write_text(f"#!/bin/sh\nPATH={site.env['PATH']}\n{script}\n")
    wrapper.chmod(0o755)
    return {**site.env, "PATH": f"{wrapper.parent}:{site.env['PATH']}"}


@contextlib.contextmanager
def following(site, *options):
    """A follower that runs meanwhile, and must then stop cleanly."""
    with open(site.folder / "follower.log", "a") as log:
        process = subprocess.Popen(site.command(["follow", "slurm", "--interval", "1s", *options]),
                                   env=site.env, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.terminate()
        status = process.wait(PATIENCE)
        print((site.folder / "follower.log").read_text())
    assert status == 0


def name_of(site, promise):
    return site.ok("show", id=promise)["enforcement"]["reservation"]


def enforced(site, promise):
    """The name of its reservation, once it is enforced."""
    until(lambda: site.ok("show", id=promise)["enforced"], f"enforcing {promise}")
    return name_of(site, promise)


def reserve(site, pool, name, user="games", **fields):
    fields = {"project": "class", "users": [user], "duration": "2h", **fields}
    return site.ok("reserve", pool=pool, name=name, **fields)


def own(slurm):
    return {name: fields for name, fields in slurm.reservations().items()
            if re.match(r"em[0-9a-f]{5}\.(?!~qos@)", name)}


def assert_matches_plan(slurm, site):
    """Slurm has a reservation for each promise, as the promise has it, and no others of ours."""
    left = own(slurm)
    for promise in site.ok("list")["promises"]:
        if promise.get("enforcement", {"state": "foreign"})["state"] == "foreign":
            continue
        assert promise["enforced"], promise
        has = left.pop(promise["enforcement"]["reservation"])
        cores = promise.get("cores") or promise["nodes"] * (8 if promise["pool"] == "n" else 256)
        assert (has["Nodes"], int(has["CoreCnt"]), int(has["EndTime"])) == (
            promise["placement"], cores, seconds(promise["end"]))
        assert int(has["StartTime"]) == seconds(promise["start"]) or (
            promise["state"] == "active" and int(has["StartTime"]) <= time.time() + 2)
    assert not left
