"""Requests whose replies have, between them, the members that the OpenAPI document describes. Each
list is for an empty site."""

from samples.make import PAST, PRESENT, QUESTIONS, SITE, at, request

MEMBERS = [request("project.set", project="a", members=["ana"]),
           request("project.set", project="b", members=["bo"])]

REFUSALS = [
    request("pool.add", pool="p", nodes=4, lending=True, until_released=True, approval_above=500),
    request("pool.add", pool="q", nodes="q[1-2]", cores=8, memory="16G", gpus=2, lending=True),
    *MEMBERS,
    request("lease", "a/late", pool="p", nodes=1, end=at(1, 1)),
    request("lease", "a/late", pool="q", on="q1", gpus=1, end=at(9)),
    request("reserve", "a/idle", pool="p", nodes=1, end=at(4)),
    request("reserve", "a/next", pool="p", nodes=2, start=at(3), end=at(4), now=at(1, 2)),
    request("lease", "b/x", pool="p", nodes=4, duration="60h"),
    request("reserve", "b/x", pool="p", nodes=2, start=at(3), end=at(6), dry_run=True),
    request("lease", "b/x", pools=["p", "q"], nodes=5, duration="1h"),
    request("lease", "b/x", pool="q", slots=4, slot={"gpus": 1}, duration="1h"),
    request("reserve", "b/x", pool="p", nodes=3, duration="30d", as_="bo"),
    request("reserve", "b/x", pool="p", nodes=2, start=at(2), duration="1h", repeat="FREQ=DAILY"),
    request("contract", "b/x", pool="p", nodes=4, duration="1d", deadline=at(3)),
    request("contract", "b/work", pool="q", cores=2, duration="1h", deadline=at(3)),
    request("atomic", requests=[request("reserve", f"b/{name}", pool="p", nodes=1, end=at(5))
                                for name in "xy"]),
    request("update", "a/idle", end=at(5), if_revision=7),
    request("update", "a/late", end=at(10)),
    request("show", "a/late"),
    request("outage", all_pools=True, start=at(3), end=at(4), dry_run=True),
    request("import", format="csv", pool="p", text="project,name,nodes,end\nb,x,4,2027-03-09\n"),
    request("check", pool="p", nodes=4, end=at(5)),
    request("fit", pools=["p", "q"], project="b", nodes=1, duration="1d", find="start"),
    request("fit", pool="q", project="b", unit="gpus", duration="1d", find="size"),
    request("fit", pool="q", project="b", nodes=1, find="end"),
    request("fit", pool="q", project="b", duration="1d"),
    request("fit", pool="q", project="b"),
    request("lease", "b/loan", pool="q", on="q2", end="never", preemptible=True),
    request("forecast", pool="q"),
    request("gantt", pool="q"),
    request("gantt", pool="q", limit=1),
    request("nodes", pool="q"),
    request("sync", pool="q", leases=[{"project": project, "name": name, "on": "q2", "end": at(2)}
                                      for project, name in (("b", "loan"), ("a", "job"))]),
    request("pool.remove", pool="p"),
    request("pool.remove", pool="p", force=True),
    request("log"),
    request("show", "a/nothing"),
    request("verify", as_="bo"),
]

POLICY = [
    request("pool.add", pool="p", nodes=8, cores=4, memory="16G", gpus=2, approval_longer="3d",
            lending=True),
    *MEMBERS,
    request("reserve", "a/room", pool="p", nodes=1, end=at(3), users=["bo"]),
    request("show", "a/room", as_="bo"),
    request("lease", "b/x", pool="p", nodes=8, end=at(2), as_="bo", dry_run=True),
    request("update", "a/room", end=at(9), as_="ana"),
    request("show", "a/room"),
    request("report", project="nobody"),
    request("policy.set", project="a", owns=4, qos="high"),
    request("lease", "a/x", pool="p", nodes=1, end=at(2), reservation="a/room", as_="bo"),
    request("reserve", "a/tied", pool="p", nodes=1, end=at(2)),
    request("lease", "a/y", pool="p", nodes=1, end=at(2), reservation="a/tied", qos="low"),
    request("policy.set", project="b", each_user=True, max_nodes=1),
    request("lease", "b/x", pool="p", slots=2, slot={"memory": "16G"}, end=at(2), as_="bo"),
    request("policy.set", project="b", quota={"gpu_hours": 10, "window": "7d"}),
    request("lease", "b/x", pool="p", gpus=1, end=at(2), as_="bo"),
    request("reserve", "b/x", pool="p", nodes=1, end=at(2), force=True),
    request("report", project="b"),
    request("policy.remove", project="b"),
    request("pool.set", pool="p", public_share=0.75),
    request("config.export"),
    request("config.apply", text="[pool p]\nnodes = 8\n[policy a]\nowns = 9\n", dry_run=True),
    request("config.apply", text="[pool p]\nnodes = 8\n[project c]\nmembers = cy\n", force=True),
    request("usage", csv=True, now=at(2)),
]

CROWD = [
    request("pool.add", pool="p", nodes=1004),
    request("policy.set", pool="p", project="a", owns=1004),
    request("atomic", requests=[request("reserve", f"a/{number}", pool="p", nodes=1, end=at(3))
                                for number in range(1000)]),
    request("reserve", "a/last", pool="p", nodes=1, end=at(3)),
    request("reserve", "b/x", pool="p", nodes=4, end=at(3)),
    request("policy.set", pool="p", project="a", max_duration="1h", owns=1),
    request("pool.set", pool="p", public_share=0.5),
    request("list", limit=1, count_work=True),
]

VIEWS = [
    request("import", format="slurm-conf",
            text="NodeName=g[1-4] CPUs=8 RealMemory=16384 Gres=gpu:a100:2 Features=ib\n"),
    request("pool.set", pool="g", until_released=True),
    request("lease", "a/late", pool="g", gpus=1, end=at(1, 1)),
    request("reserve", "a/daily", pool="g", nodes=1, start=at(2), duration="1h",
            repeat="FREQ=DAILY;COUNT=3"),
    request("update", "a/daily", occurrence=at(3), start=at(3, 5)),
    request("show", "a/daily"),
    request("outage", pool="g", nodes=1, end=at(9), now=at(1, 2)),
    request("update", "a/late", note="overdue"),
    request("nodes", pool="g"),
    request("nodes", pool="g", at=at(2)),
    request("gantt", pool="g"),
    request("feed", after=0),
    request("feed", after=0, as_="bo"),
    request("whoami"),
    request("operations"),
    request("verify"),
    request("clock.reset", now=at(1)),
]

FOLLOWERS = [
    request("pool.add", pool="hpc", nodes="c[1-6]", cores=8, memory="32G", gpus=2),
    request("pool.set", pool="hpc", cluster="tiny"),
    request("reserve", "a/part", slots=1, slot={"cores": 2, "memory": "20G", "gpus": 1},
            pool="hpc", end=at(3)),
    request("reserve", "b/whole", on="c[3-4]", nodes=1, pool="hpc", start=at(2), end=at(3)),
    request("follower.claim", cluster="tiny", follower="one"),
    request("follower.claim", cluster="tiny", follower="two"),
    request("follower.pool", pool="hpc", max_memory_per_core="2G", licences=True,
            partitions=[{"name": "batch", "accounts": ["a"]}]),
    request("follower.report", marks=[{"id": "a/part", "pool": "hpc", "enforcement": {
        "state": "foreign", "reservation": "x", "submit": "-r x", "part": 1, "digest": "0f"}}]),
    request("sync", pool="hpc", leases=[{"project": "a", "name": "1", "on": "c2", "cores": 1,
                                         "end": at(2)}]),
    request("follower.plan", cluster="tiny"),
    request("follower.move", "b/whole", pool="hpc", start=at(2), remove="c3", on="c4"),
    request("pool.split", pool="hpc", on="c6", into="spare"),
    request("list", now=at(2)),
]

SCRIPTS = [SITE + PAST + PRESENT + QUESTIONS, REFUSALS, POLICY, CROWD, VIEWS, FOLLOWERS]
