#!/usr/bin/env python3
"""Make the sample of the present format: make.py PROGRAM

Beside itself it writes format-N.db, and format-N.jsonl with the answers that later versions must
give from it. Once a format is released, its sample is never made again.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import closing
from pathlib import Path

RELEASED = 4
NOW = "2027-03-04T12:00:00Z"


def at(day, hour=0):
    return f"2027-03-{day:02}T{hour:02}:00:00Z"


def request(op, id=None, **fields):
    """A booking is given the project and name of its id."""
    if id and op in ("lease", "reserve", "contract"):
        fields["project"], fields["name"] = id.split("/")
    elif id:
        fields["id"] = id
    return {"op": op, **{name.rstrip("_"): value for name, value in fields.items()}}


def contract(id, mode, prefer, **fields):
    stages = [{"nodes": 4, "gang": 2, "duration": "1h"},
              {"slots": 3, "slot": {"cores": 2, "memory": "4G"}, "duration": "2h"}]
    return request("contract", id, pool="batch", mode=mode, prefer=prefer, stages=stages,
                   arrival=at(6), deadline=at(7), **fields)


SITE = [
    request("pool.add", pool="lab", nodes=3, now=at(1)),
    request("lease", "old/job", pool="lab", nodes=1, duration="1h"),
    request("pool.remove", pool="lab", force=True, now=at(1, 1)),
    request("pool.add", pool="lab", nodes="n[01-13]", cores=8, memory="32G", gpus=2, headroom=1,
            rate=0.05, public_share=0.25, approval_above=4000, idle_after="12h",
            max_booked="never"),
    request("pool.set", pool="lab", remove="n13"),
    request("pool.add", pool="batch", nodes=8, cores=4, memory="16G"),
    request("pool.add", pool="bed", nodes=6, until_released=True, advisory=True, overdue_grace="2h",
            max_booked="60d"),
    request("pool.add", pool="hpc", nodes="c[1-4]", cores=4),
    request("pool.set", pool="hpc", cluster="tiny"),
    request("pool.add", pool="ml", nodes="g[1-2]", cores=16, memory="64G", gpus=4, gpu_model="a100",
            features=["ib", "nvme"], memory_per_core="2G", gpu_rate=1.5, charge="cores"),
    request("project.set", project="astro", members=["ana", "émile"]),
    request("project.set", project="bio", members=["bo"]),
    request("policy.set", max_nodes=12),
    request("policy.set", pool="lab", project="astro", owns=3, window="30d", qos="high",
            normal_qos="normal", max_nodes=10, max_duration="60d", reservations_per_year=20,
            max_gpus=40, quota={"core_hours": 90000, "gpu_hours": 50000, "window": "30d"}),
    request("token.add", user="root", admin=True, label="portal", expires="never"),
    request("token.add", user="bo", duration="1h"),
    request("token.revoke", user="bo"),
]
PAST = [
    request("reserve", "astro/idle", pool="lab", nodes=2, duration="2d", as_="ana"),
    request("lease", "astro/brief", pool="lab", nodes=1, duration="1h", qos="high"),
    request("lease", "bio/tuned", pool="ml", gpus=2, cores=2, duration="1h"),
    request("lease", "bio/grown", pool="lab", nodes=1, end="never", key="first", as_="bo"),
    request("lease", "bio/overdue", pool="bed", nodes=2, duration="1d"),
    request("reserve", "bio/cancelled", pool="bed", nodes=1, start=at(9), duration="1d"),
    request("release", "bio/cancelled", reason="not needed"),
    request("reserve", "class/room", pool="lab", on="n[09-11]", nodes=2, end=at(20), exempt=True,
            users=["bo"]),
    request("reserve", "class/staff", pool="bed", nodes=1, end=at(20), groups=["staff"],
            accounts=["bio"]),
    request("update", "bio/grown", nodes=2, now=at(2)),
    request("pool.set", pool="lab", rate=0.08),
    request("lease", "class/visit", pool="lab", cores=3, end=at(8), reservation="class/room",
            as_="bo"),
    request("reserve", "astro/used", pool="lab", nodes=1, end=at(9), now=at(4, 6)),
    request("lease", "astro/use", pool="lab", nodes=1, duration="1h", qos="high",
            reservation="astro/used"),
    request("usage.add", pool="hpc", jobs=[{"project": "bio", "name": "41", "user": "bo",
                                            "cores": 2, "start": at(3), "end": at(4)}]),
]
PRESENT = [
    request("lease", "bio/gpu", pool="lab", slots=2, slot={"cores": 2, "memory": "8G", "gpus": 1},
            end=at(6), now=NOW),
    request("lease", "astro/cuda", pool="ml", gpus=4, end=at(7)),
    request("update", "astro/cuda", gpus=3),
    request("lease", "astro/wide", pool="ml", gpus=2, spread=True, end=at(7)),
    request("lease", "bio/busy", pool="lab", on="n05", cores=6, end=at(7)),
    request("reserve", "chem/waiting", pool="lab", on="n05", cores=4, first_available=True,
            end=at(15), exempt=True),
    request("lease", "bio/later", pool="lab", per_node="n07:2,n08:4", start=at(10), duration="1d"),
    request("reserve", "chem/loose", pool="lab", nodes=1, flexible=True, start=at(5), end=at(6)),
    request("reserve", "class/weekly", pool="lab", on="n06", start="2027-03-08 09:00",
            end="2027-03-08 11:00", repeat="FREQ=WEEKLY;COUNT=6", tz="America/Denver"),
    request("release", "class/weekly", occurrence="2027-03-15T15:00:00Z"),
    request("update", "class/weekly", occurrence="2027-03-22T15:00:00Z", duration="3h"),
    request("reserve", "class/yearly", pool="bed", nodes=1, start=at(25), duration="1d",
            repeat="FREQ=YEARLY", tz="UTC"),
    request("reserve", "chem/pinned", pool="lab", on="n12", start=at(11), end=at(13)),
    request("outage", pool="lab", name="fan", on="n12", start=at(12), end=at(14)),
    request("outage", pool="bed", name="power", nodes=1, start=at(12), end=at(13)),
    request("outage", pool="bed", name="patch", nodes=1, start=at(26), duration="1h",
            repeat="FREQ=WEEKLY;COUNT=3", tz="UTC", except_=["2027-04-02"], note="kernel"),
    request("reserve", "bio/extended", pool="bed", nodes=1, start=at(27), end=at(28)),
    request("update", "bio/extended", end=at(29), as_="bo"),
    request("reserve", "chem/forced", pool="batch", nodes=9, start=at(20), end=at(21), force=True),
    contract("etl/all", "all", "early", fixed=True, note="nightly load"),
    contract("etl/any", "any", "late"),
    contract("etl/order", "order", "flat"),
    contract("etl/chain", "order_no_gap", "early", repeat="FREQ=DAILY;COUNT=2", tz="UTC"),
    *(request("reserve", f"bio/{name}", pool="lab", nodes=4, start=f"2027-0{month}-01",
              duration="7d", as_="bo")
      for month, name in enumerate(["approved", "rejected", "pending"], 5)),
    request("approve", "bio/approved"),
    request("reject", "bio/rejected", reason="too large"),
    request("reserve", "bio/slurm", pool="hpc", nodes=2, start=at(5), end=at(6)),
    request("sync", pool="hpc", down="c4",
            leases=[{"project": "bio", "name": "42", "on": "c1", "end": at(4, 11)}]),
    request("pool.add", pool="spot", nodes=2, gpus=1, lending=True),
    request("lease", "bio/loan", pool="spot", nodes=2, end=at(9), preemptible=True),
    request("reserve", "astro/kept", pool="spot", nodes=1, end=at(8), lend=False),
    request("lease", "bio/soon", pool="spot", nodes=2, start=at(5), duration="1d", asap=True),
    request("reserve", "bio/queued", pool="spot", nodes=2, start=at(6), end=at(7), waitlist=True),
    request("reserve", "bio/any-day", pool="spot", nodes=2, start=at(6), duration="1h",
            repeat="FREQ=DAILY;COUNT=2", skip_conflicts=True, waitlist=True),
    request("project.set", project="open", leads=["bo"], groups=["staff"], everyone=True),
    request("notify.add", project="bio", webhook="https://chat.example.org/hooks/x",
            events=["awaits_approval", "broken"]),
    request("notify.add", user="bo", email="bo@example.org"),
    request("pool.add", pool="gpu", nodes="h[1-2]", gpus=2, idle_after="30m", approval_longer="7d"),
    request("policy.set", pool="gpu", project="open", each_user=True, max_nodes=1, max_gpus=2,
            max_duration="7d", reservations_per_year=9,
            quota={"core_hours": 500, "gpu_hours": 400, "window": "30d"}),
    request("lease", "bio/idle", pool="gpu", on="h2", duration="1d"),
    request("checkin", pool="gpu", node="h2", busy_gpus="none"),
    request("pool.set", pool="bed", notice="2h"),
    request("follower.claim", cluster="tiny", follower="head:1", metered=at(4)),
    request("follower.pool", pool="hpc", whole_nodes_for=["gpus", "memory"],
            max_memory_per_core="2G", partitions=[{"name": "batch", "max_time": "2d"}]),
    request("follower.users", cluster="tiny", projects=[{"project": "geo", "members": ["di"]}]),
    request("follower.report", marks=[{"id": "bio/slurm", "pool": "hpc",
                                       "enforcement": {"state": "enforced"}}]),
]
POOLS = ["batch", "bed", "hpc", "lab", "ml"]
QUESTIONS = [
    request("pool.list", now=NOW), request("project.list"), request("policy.list"),
    request("list", all=True), request("conflicts"), request("shares"), request("clock"),
    request("usage", start=at(1), by="promise"), request("usage", start=at(1), by="user"),
    request("report", project="astro"), request("token.list", all=True),
    request("notices", project="chem", after=0),
    request("log", id="bio/grown"), request("log", id="astro/cuda"), request("nodes", pool="lab"),
    request("show", "class/weekly", start=at(1), end="2027-05-01"),
    *(request("forecast", pool=pool, unit="cores", end="2027-08-01") for pool in POOLS),
    request("follower.claim", cluster="tiny", follower="head:1", dry_run=True),
    request("lease", "bio/grown", pool="lab", nodes=1, end="never", key="first", as_="bo"),
    request("lease", "class/again", pool="lab", cores=1, end=at(8), reservation="class/room",
            as_="bo", dry_run=True),
    request("approve", "bio/pending"),
    request("usage", start=at(1), now="2027-09-01T00:00:00Z"),
    request("show", "class/yearly", start="2039-01-01", end="2041-01-01", now="2031-01-01"),
]
# These depend on who asks, on the real clock, or on where a search happens to lead.
UNSTABLE = {"token.list": {"state"}, "approve": {"placement"}, "lease": {"core_ids", "placement"}}


def run(program, database, *words, lines=()):
    done = subprocess.run([program, "--db", database, *words], env={"TZ": "UTC"}, check=True,
                          input="".join(json.dumps(line) + "\n" for line in lines),
                          stdout=subprocess.PIPE, encoding="utf-8")
    return done.stdout.splitlines()


def submit_to_yarn(program, database):
    """Only YARN's routes can make such a contract."""
    stage = {"num-containers": 1, "min-concurrency": 1, "duration": 60000, "capability": {}}
    body = {"queue": "batch", "reservation-id": "reservation_1_0001", "reservation-definition": {
        "arrival": 1806000000000, "deadline": 1806003600000,
        "reservation-requests": {"reservation-request": stage}}}
    with subprocess.Popen([program, "--db", database, "--now", NOW, "serve", "--listen", "0",
                           "--test-clock", "--yarn-trust-user-name", "--yarn-project", "bio"],
                          env={"TZ": "UTC"}, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            url = server.stdout.readline().split()[-1]
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                urllib.request.Request(
                    f"{url}/ws/v1/cluster/reservation/submit?user.name=bo",
                    json.dumps(body).encode(), {"Content-Type": "application/json"})).close()
        finally:
            server.terminate()
    run(program, database, "--now", NOW, "update", "bio/reservation_1_0001", "--prefer", "late")


def without(value, names):
    if isinstance(value, dict):
        return {name: without(item, names) for name, item in value.items() if name not in names}
    return [without(item, names) for item in value] if isinstance(value, list) else value


def sample_for(database):
    with closing(sqlite3.connect(database)) as db:
        version, = db.execute("PRAGMA user_version").fetchone()
    if version <= RELEASED:
        sys.exit(f"format {version} is released, so its sample stays as it is")
    return Path(__file__).with_name(f"format-{version}.db")


def main(program):
    with tempfile.TemporaryDirectory() as folder:
        first, restored = f"{folder}/first.db", f"{folder}/restored.db"
        run(program, first, "batch", lines=SITE + PAST + PRESENT)
        with closing(sqlite3.connect(first)) as db, db:  # as a day of failing deliveries leaves it
            db.execute("UPDATE subscription SET sent_at = 1700000000, test_wanted = 1, dropped = 2,"
                       " next_try = 1700090000, failures = 3, failing_since = 1700086400,"
                       " error = 'the receiver answered 503' WHERE webhook IS NOT NULL")
        submit_to_yarn(program, first)
        run(program, restored, "restore", first)
        sample = sample_for(first)
        run(program, restored, "backup", sample, "--force")
        replies = map(json.loads, run(program, restored, "batch", lines=QUESTIONS))
    sample.with_suffix(".jsonl").write_text("".join(
        json.dumps([question, without(reply, UNSTABLE.get(question["op"], ()))],
                   separators=(",", ":")) + "\n" for question, reply in zip(QUESTIONS, replies)))


if __name__ == "__main__":
    main(*sys.argv[1:])
