"""Who may do what. Every operation is tried, as the request that its example in the help sends."""

import http.server
import json
import re
import shlex
import sqlite3
import threading

import pytest

from harness import DAY, HOUR, OPTIMISED, ROOT, Site
from serving import Server

# An operation that is in neither set must be for admins alone.
FOR_ANYONE = {"fit", "forecast", "nodes", "gantt", "check", "conflicts", "list", "show", "clock",
              "pool.list", "operations", "whoami", "feed", "token.list", "policy.list", "usage",
              "notices", "notify.add", "notify.list", "notify.remove", "notify.test",
              "calendar.address", "checkin", "project.list"}
FOR_MEMBERS = {"lease", "reserve", "contract", "update", "release", "atomic", "import",
               "token.revoke", "report"}
BOOKING = {"pool": "p", "project": "bio", "nodes": 1, "duration": "1h"}


def example_requests(folder):
    """By operation. A mock server records what the command line sends."""
    sent = {}

    class Recorder(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            sent[request.pop("op")] = request
            self.send_response(204)
            self.end_headers()

    site = Site(folder, program=OPTIMISED)
    operations = [each["op"] for each in site.ok("operations")["operations"]]
    site.restart()
    with http.server.HTTPServer(("127.0.0.1", 0), Recorder) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        try:
            for op in operations:
                example = re.search("Example: earmark (.*)", site.run(op, "-h").stdout)[1]
                site.run("--server", f"http://127.0.0.1:{mock.server_port}",
                         *shlex.split(example), "--json", status=3)
        finally:
            mock.shutdown()
    assert list(sent) == operations
    return sent


def test_every_operation_as_nobody_a_stranger_a_member_and_an_admin(site):
    requests = example_requests(site.folder)
    for name, nodes in ("d710", 160), ("gpu", "g[001-160]"), ("pc3000", 160):
        site.ok("pool.add", pool=name, nodes=nodes)
    site.ok("lease", pool="d710", project="class", name="lab", nodes=9, duration="1d")
    for request in requests.values():
        request.pop("dry_run", None)
    requests["lease"]["name"] = "another"
    in_file = re.findall(r"^\w+,\w+,(\w+)", (ROOT / "examples/bookings.csv").read_text(), re.M)
    for project in {*re.findall(r'"project": "(\w+)"', json.dumps(requests)), *in_file}:
        site.ok("project.set", project=project, members=["alice"])
    site.ok("policy.set", pool="d710", project="nsdi", max_nodes=160)
    site.ok("pool.set", pool="pc3000", approval_above=1000)
    site.ok("reserve", pool="pc3000", project="class", name="exam", nodes=100, start="+100d",
            duration="1d", unprivileged=True)
    site.ok("project.set", project="elsewhere", members=["mallory"])
    for user in "admin", "alice", "mallory":
        site.ok("notify.add", user=user, email="ann@example.org")
    requests["calendar.read"]["secret"] = site.ok("calendar.address")["path"].split("=")[1]
    site.ok("pool.add", pool="hpc", nodes="h[1-2]", gpus=1)
    site.ok("pool.set", pool="hpc", cluster="hpc")
    requests["follower.pool"]["pool"] = "hpc"
    requests["checkin"] = {"pool": "gpu", "node": "g001", "busy": True}
    requests["config.apply"]["text"] = site.ok("config.export")["text"]
    with Server(site) as server:
        tokens = {user: server.ok("token.add", user=user)["token"] for user in ("alice", "mallory")}
        with sqlite3.connect(site.db) as db:
            before = list(db.iterdump())
        for op, request in requests.items():
            for token in None, "emk_guess":
                assert server.post(op, token, **request).status == 401, op
                assert server.request("GET", f"/v1/{op}", token=token).status == 401, op
            trial = server.post(op, **request, dry_run=True)
            assert trial.status == 200, (op, trial.body)
            for user, allowed in ("mallory", FOR_ANYONE), ("alice", FOR_ANYONE | FOR_MEMBERS):
                status = 200 if op in allowed else 403
                fields = {**request, "dry_run": op in allowed}
                assert server.post(op, tokens[user], **fields).status == status, (op, user)
                assert server.post(op, **fields, **{"as": user}).status == status, (op, user)
                if op in allowed:
                    continue
                for way in {"unprivileged": True}, {"as": "admin"}, {"as": user}, {"key": op}:
                    assert server.post(op, tokens[user], **request, **way).status == 403, (op, way)
                inner = {**request, "op": op, "now": None}
                reply = server.ask("atomic", tokens[user], requests=[inner])
                assert reply["error"] == "denied" or "part of an atomic" in reply["message"], op
        with sqlite3.connect(site.db) as db:
            assert list(db.iterdump()) == before


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A server on which alice is in the project bio, and bob in phys."""
    with Server(Site(tmp_path_factory.mktemp("roles"))) as server:
        server.ok("pool.add", pool="p", nodes="n[1-10]", headroom=2)
        for user, project in ("alice", "bio"), ("bob", "phys"):
            server.ok("project.set", project=project, members=[user])
            setattr(server, user, server.ok("token.add", user=user)["token"])
        yield server


@pytest.mark.parametrize("op, fields", [
    ("lease", {**BOOKING, "force": True}),
    ("lease", {**BOOKING, "project": "phys", "unprivileged": True}),
    ("lease", {**BOOKING, "project": "phys", "as": "bob"}),
    ("atomic", {"requests": [{"op": "lease", **BOOKING, "force": True}]}),
    ("atomic", {"requests": [{"op": "lease", **BOOKING, "project": "phys", "as": "bob"}]}),
    ("atomic", {"requests": [{"op": "lease", **BOOKING},
                             {"op": "lease", **BOOKING, "project": "phys"}]}),
    ("import", {"format": "pools", "text": "type,nodes\nq,5\n"}),
    ("import", {"format": "slurm-conf", "text": "NodeName=q[1-5]\n"}),
    ("import", {"format": "csv", "text": "pool,kind,name,nodes,duration\np,outage,x,5,1h\n"}),
    ("import", {"format": "csv", "text": "pool,kind,project,nodes,duration\np,lease,phys,1,1h\n"}),
    ("import", {"format": "scontrol", "pool": "p", "text":
                "ReservationName=x StartTime=2027-04-01T00:00:00 EndTime=2027-04-02T00:00:00 "
                "Nodes=n1 NodeCnt=1 Accounts=phys\n"}),
    ("import", {"format": "maui", "pool": "p", "text":
                "SRCFG[x] TASKCOUNT=1 PERIOD=INFINITY ACCOUNTLIST=phys\n"}),
    ("policy.list", {"project": "phys"}),
    ("notices", {"project": "phys", "after": 0}),
    ("feed", {"project": "phys", "after": 0}),
    ("token.list", {"user": "bob"}),
    ("token.revoke", {"user": "bob"}),
])
def test_a_member_gets_round_nothing(lab, op, fields):
    end = lab.ok("feed")["seq"]
    answer = lab.post(op, lab.alice, **fields)
    assert (answer.status, answer.json["error"]) == (403, "denied"), answer.body
    assert lab.ok("feed")["seq"] == end


def test_headroom_binds_a_member(lab):
    assert lab.ask("lease", lab.alice, **{**BOOKING, "nodes": 9})["reason"] == "headroom"


def test_each_user_has_their_own_keys(lab):
    first = lab.ok("lease", lab.alice, **BOOKING, key="k")
    assert lab.post("lease", lab.bob, **BOOKING, key="k").status == 403
    assert lab.ok("lease", lab.bob, **{**BOOKING, "project": "phys"}, key="k")["project"] == "phys"
    assert lab.ok("lease", lab.alice, **BOOKING, key="k") == first


def test_a_projects_history_is_its_members(lab):
    start = lab.ok("feed")["seq"]
    later = {"start": lab.site.now + DAY, "duration": HOUR}
    lab.ok("reserve", lab.alice, **{**BOOKING, **later, "nodes": 8}, name="secret")
    refusal = lab.ask("reserve", lab.bob, **{**BOOKING, **later, "project": "phys"})
    assert refusal["conflict"]["with"] == ["bio/secret"]
    lab.ok("release", lab.alice, id="bio/secret")
    lab.ok("project.set", project="bio", members=["alice", "carol"])

    for token in lab.alice, lab.admin:
        assert "bio/secret" in [p["id"] for p in lab.ok("list", token, all=True)["promises"]]
        assert lab.ok("show", token, id="bio/secret")["state"] == "cancelled"
        assert [(entry["action"], entry["user"]) for entry in
                lab.ok("feed", token, after=start)["entries"]] == [
                    ("reserve", "alice"), ("release", "alice"), ("project.set", "admin")]
    assert b"secret" not in lab.post("list", lab.bob, all=True).body
    assert lab.post("show", lab.bob, id="bio/secret").status == 403
    seen = lab.post("feed", lab.bob, after=start)
    assert [entry["pool"] for entry in seen.json["entries"]] == ["p", "p", None]
    assert not re.search(b"secret|bio|alice|carol|nodes", seen.body)


def test_a_projects_limits_and_lists_are_its_members(server):
    server.ok("project.set", project="bio", members=["alice"])
    server.ok("project.set", project="phys", members=["bob"])
    server.ok("policy.set", max_nodes=9)
    server.ok("policy.set", project="bio", quota={"core_hours": 31337, "window": "30d"})
    server.ok("reserve", **BOOKING, name="r", users=["bob", "secret-1", "-secret-2"],
              groups=["secret-3"], accounts=["secret-4"])
    alice, bob = server.token("alice"), server.token("bob")
    assert [each["project"] for each in server.ok("policy.list", alice)["policies"]] == [
        None, "bio"]
    assert server.ok("show", alice, id="bio/r")["groups"] == ["secret-3"]
    assert [each["project"] for each in server.ok("policy.list", bob)["policies"]] == [None]
    assert server.ok("show", bob, id="bio/r")["restricted"]

    long = {**BOOKING, "duration": "3000d", "nodes": 5}
    asked = [{"op": op, **fields} for op in FOR_ANYONE | {"report", "update", "release"}
             for fields in ({}, {"pool": "p"}, {"id": "bio/r"}, {"project": "bio"}, {"after": 0},
                            {"all": True}, {"id": "bio/r", "end": "+3000d", "nodes": 5}, long,
                            {**long, "name": "r"}, {**long, "project": "phys",
                                                    "reservation": "bio/r"})]
    asked += [{"op": op, **long, "project": project, "reservation": "bio/r"}
              for op in ("lease", "reserve") for project in ("bio", "phys")]
    for request in asked:
        for sent in request, {"op": "atomic", "requests": [request]}:
            assert not re.search(b"secret-|31,?337", server.post(token=bob, **sent).body), sent
    client = server.client(bob)
    assert "only its project may see" in client.run("show", "bio/r").stdout
    assert "(hidden)" in client.run("export", "csv").stdout
    assert "secret" not in client.run("export", "ics").stdout


def test_what_is_left_of_a_quota_is_its_members(server):
    server.ok("project.set", project="bio", members=["alice"])
    server.ok("policy.set", quota={"core_hours": 5, "window": "30d"})
    server.ok("lease", **BOOKING, name="x")
    question = {"pool": "p", "find": "size", "duration": "1h"}
    assert server.ok("fit", **question, project="bio", **{"as": "alice"})["size"] == 4
    assert server.ok("fit", **question, **{"as": "bob"})["size"] > 4
    assert server.post("fit", **question, project="bio", **{"as": "bob"}).status == 403
    assert server.post("fit", id="bio/x", **{"as": "bob"}).status == 403
    assert b"bio" not in server.post("usage", now=server.site.now + DAY, **{"as": "bob"}).body


@pytest.mark.parametrize("advisory", [False, True])
def test_a_guest_gets_only_the_reservation_and_learns_no_usage(pool, advisory):
    pool.ok("pool.set", pool="p", advisory=advisory)
    pool.ok("reserve", **{**BOOKING, "nodes": 2}, name="r", users=["bob"])
    guest = {**BOOKING, "reservation": "bio/r", "as": "bob"}
    pool.ok("lease", **guest, name="x")
    for quota in 1000, 3:
        pool.ok("policy.set", project="bio", quota={"core_hours": quota, "window": "30d"})
        for reply, most in ((pool.ask("lease", **{**guest, "nodes": 9}), 1),
                            (pool.ask("update", id="bio/x", nodes=9, **{"as": "bob"}), 2)):
            assert (reply["reason"], reply["offers"]["size"]) == ("access", most)
            assert "policy" not in reply and "core-hours" not in reply["message"]


def test_of_other_projects_a_user_sees_only_the_leads(site):
    site.ok("project.set", project="mine", members=["ann", "bo"])
    site.ok("project.set", project="led", members=["cy"], leads=["dee"])
    site.ok("project.set", project="unled", members=["eve"])
    assert site.ok("project.list", **{"as": "ann"})["projects"] == [
        {"project": "led", "leads": ["dee"]}, {"project": "mine", "members": ["ann", "bo"]}]
    assert "dee" in site.run("project", "list", "--as", "ann").stdout
