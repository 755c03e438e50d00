"""`follow exec`: its protocol, and the example for YARN against a mock ResourceManager."""

import http.server
import json
import random
import re
import shlex
import subprocess
import threading
from xml.etree import ElementTree

import pytest

from harness import HOUR, seconds, wait_for
from mishaps import Mishaps

PREFIX = "yarn.scheduler.capacity."


class ResourceManager(http.server.BaseHTTPRequestHandler):
    """Checks what the CapacityScheduler is documented to: that capacities add up, and that a queue
    is stopped and empty before it goes."""

    def log_message(self, *_):
        pass

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def is_sent_on(self):
        """As by a standby."""
        if self.path.startswith("/standby"):
            self.send_response(307)
            self.send_header("Location", self.path.removeprefix("/standby"))
            self.end_headers()
        return self.path.startswith("/standby")

    def do_GET(self):
        if self.is_sent_on():
            return
        queues, apps = self.server.queues, self.server.apps
        settings = {"root.queues": ",".join(queues),
                    "resource-calculator": self.server.calculator} | {
            f"root.{queue}.{key}": value
            for queue in queues for key, value in queues[queue].items()}
        self.answer(200, {
            "metrics": {"clusterMetrics": {"totalVirtualCores": 300}},
            "apps": {"apps": {"app": apps} if apps else None},
            "scheduler-conf": {"property": [{"name": PREFIX + key, "value": value}
                                            for key, value in settings.items()]},
        }[re.match(r"/ws/v1/cluster/([\w-]+)\?", self.path)[1]])

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.is_sent_on():
            return
        if moved := re.match(r"/ws/v1/cluster/apps/(\w+)/queue\?", self.path):
            app, = [app for app in self.server.apps if app["id"] == moved[1]]
            app["queue"] = json.loads(body)["queue"]
            return self.answer(200 if app["queue"] in self.server.queues else 400, {})
        queues = json.loads(json.dumps(self.server.queues))
        for change in ElementTree.fromstring(body):
            _, name = (change.findtext("queue-name") or change.text).split(".")
            if (name in queues) == (change.tag == "add-queue"):
                return self.answer(400, "no such queue, or one already")
            if change.tag != "remove-queue":
                queues.setdefault(name, {}).update(
                    (entry.findtext("key"), entry.findtext("value"))
                    for entry in change.iter("entry"))
            elif queues.pop(name)["state"] != "STOPPED" or any(
                    app["queue"] == name for app in self.server.apps):
                return self.answer(400, "the queue is not stopped and empty")
        if abs(sum(float(queue["capacity"]) for queue in queues.values()) - 100) > 0.005:
            return self.answer(400, "illegal capacity")
        self.server.queues = queues
        self.answer(200, {})


@pytest.fixture
def yarn(site):
    server = http.server.HTTPServer(("127.0.0.1", 0), ResourceManager)
    server.queues, server.apps = {"default": {"capacity": "90"}, "ops": {"capacity": "10"}}, []
    threading.Thread(target=server.serve_forever, args=(0.05,)).start()
    site.now = None
    site.env["YARN_URL"] = f"http://127.0.0.1:{server.server_port}/standby"
    server.calculator = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
    yield server
    server.shutdown()
    server.server_close()


def test_the_example_adds_resizes_and_removes_queues(yarn, site):
    example = re.search("Example: earmark (.*)", site.run("follow", "exec", "-h").stdout)[1]

    def step(*words):
        site.run(*shlex.split(example), *words)
        return {queue.get("earmark-name", name).split(".")[-1]: round(float(queue["capacity"]) * 3)
                for name, queue in yarn.queues.items()}

    assert step() == {"default": 270, "ops": 30}
    assert site.ok("show", id="ops/ops")["nodes"] == 30
    for name, nodes, start in ("a", 200, "now"), ("b", 70, "now"), ("later", 9, "+3h"):
        site.ok("reserve", pool="yarn", project="bi", name=name, nodes=nodes, start=start,
                duration="2h")
    assert step() == {"default": 0, "ops": 30, "a": 200, "b": 70}
    assert yarn.queues["default"]["maximum-applications"] == "10000"
    assert site.ok("show", id="bi/later")["enforcement"]["state"] == "waiting"
    queue = {name: site.ok("show", id=f"bi/{name}")["enforcement"]["submit"].split()[1]
             for name in "ab"}
    assert yarn.queues[queue["a"]]["acl_submit_applications"] == " bi"

    site.ok("update", id="bi/b", nodes=10)
    site.ok("update", id="bi/a", nodes=260)
    yarn.apps += [{"id": f"application_1_{name}", "user": "ann", "queue": queue[name],
                   "state": "RUNNING", "allocatedVCores": 7} for name in "ab"]
    assert step() == {"default": 0, "ops": 30, "a": 260, "b": 10}
    assert site.ok("show", id="ann/application_1_a")["reservation"] == "bi/a"

    site.ok("release", id="bi/a")
    assert step() == {"default": 260, "ops": 30, "b": 10}
    site.ok("release", id="bi/b")
    assert step("--on-end", "leave") == {"default": 270, "ops": 30, "b": 0}
    assert [app["queue"] for app in yarn.apps] == ["default", queue["b"]]
    yarn.apps.clear()
    assert step() == {"default": 270, "ops": 30}


def test_the_example_needs_a_scheduler_that_counts_cores(yarn, site):
    yarn.calculator = "org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator"
    assert "DominantResourceCalculator" in site.run(
        "follow", "exec", "examples/yarn-queues", "--once", status=3).stderr


# A scheduler of named nodes that takes reservations ahead, and keeps them in a file.
TESTBED = """#!/usr/bin/python3 -S
import json, os, sys
path = sys.argv[0] + ".json"
state = json.load(open(path))
def save():
    with open(path + "~", "w") as file:
        json.dump(state, file)
    os.replace(path + "~", path)
for line in sys.stdin:
    asked = json.loads(line)
    verb, holds = asked.pop("verb"), state["holds"]
    assert verb == "observe" or (asked["name"] in holds) == (verb != "create")
    if verb == "create" and len(asked["cores"]) > state["most_nodes"]:
        state["refusals"] += 1
        save()
        print(json.dumps({"ok": False, "error": "invalid", "message": "too wide"}), flush=True)
        continue
    if verb == "remove":
        del holds[asked["name"]]
    elif verb != "observe":
        holds[asked["name"]] = asked
    save()
    seen = {"ok": True, "cluster": "bed", "ahead": True, "jobs": [],
            "nodes": [{"name": f"pc{i}", "cores": 4} for i in range(6)],
            "reservations": list(holds.values()), **state["wrong"]}
    print(state["raw"] or json.dumps(seen), flush=True)
"""


class Bed:
    def __init__(self, site):
        self.site, self.program = site, site.folder / "test bed"
        self.file = site.folder / "test bed.json"
        site.now = None
        self.program.write_text(TESTBED)
        self.program.chmod(0o755)
        self.file.write_text(json.dumps({"holds": {}, "wrong": {}, "raw": None, "most_nodes": 6,
                                         "refusals": 0}))
        self.step()

    def state(self):
        return json.loads(self.file.read_text())

    def step(self, status=0, **changes):
        self.file.write_text(json.dumps(self.state() | changes))
        return self.site.run("follow", "exec", str(self.program), "--once", status=status)


def test_random_plans_are_covered_and_never_overlap(either):
    site, generator = either, random.Random(3)
    bed = Bed(site)
    noon = seconds(site.ok("clock")["now"]) + HOUR
    for turn in range(48):
        name = f"r{generator.randrange(12)}"
        size = generator.choice([{"nodes": 2}, {"nodes": 1, "flexible": True}, {"cores": 6},
                                 {"on": f"pc{generator.randrange(6)}"}])
        if not site.ask("reserve", pool="pc", project=name, name="x", **size,
                        start=noon + generator.randrange(6) * HOUR,
                        duration=generator.randint(1, 4) * HOUR)["ok"]:
            site.ask("release", id=f"{name}/x")
        if turn % 8 < 7:
            continue
        bed.step()
        promises = site.ok("list")["promises"]
        assert promises and all(promise["enforced"] for promise in promises)
        for time in range(noon, noon + 10 * HOUR, HOUR):
            holds = [hold for hold in bed.state()["holds"].values()
                     if hold["start"] <= time < hold["end"]]
            assert all(sum(hold["cores"].get(f"pc{i}", 0) for hold in holds) <= 4 for i in range(6))
            for promise in promises:
                due = seconds(promise["start"]) <= time < seconds(promise["end"])
                assert sum(sum(hold["cores"].values()) for hold in holds
                           if hold["accounts"] == [promise["project"]]) == due * promise.get(
                               "cores", 4 * promise.get("nodes", 0))
    assert bed.step().stdout == "nothing to change\n"


def test_answers_that_make_no_sense_change_nothing(site):
    bed = Bed(site)
    job = {"id": "7", "project": "a", "cores": {"pc0": 4}}
    bed.step(wrong={"jobs": [job]})
    site.ok("reserve", pool="pc", project="b", nodes=1, duration="1h")
    before = site.ok("log")["entries"]
    for wrong, message in [
            ({"jobs": None}, "must both be lists"),
            ({"jobs": [job | {"cores": {"pc9": 1}}]}, "item 1: there is no node or pool 'pc9'"),
            ({"jobs": [job | {"cores": {"pc0": 5}}]}, "doesn't have that number"),
            ({"jobs": [job | {"end": "soon"}]}, "end must be in seconds"),
            ({"nodes": []}, "it lists no nodes"),
            ({"nodes": [{"name": "a b"}]}, "no name for a node"),
            ({"ok": False, "error": "unavailable", "message": "boss is down"}, "boss is down")]:
        assert message in bed.step(3, wrong=wrong).stderr
    assert "no JSON object" in bed.step(3, raw="Traceback").stderr
    assert "No such file" in site.run("follow", "exec", "./missing", "--once", status=3).stderr
    assert site.ok("log")["entries"] == before and not bed.state()["holds"]


def test_a_refusal_is_tried_again_after_a_pause_or_at_once_for_a_change(site):
    def outcome(name):
        def state():
            return site.ok("show", id=f"a/{name}")["enforcement"]["state"]
        wait_for(lambda: state() != "waiting")
        return state(), bed.state()["refusals"]

    system = Mishaps.upon(site)
    bed = Bed(site)
    bed.step(most_nodes=1)
    system.clock = seconds(site.ok("clock")["now"])
    terms = {"pool": "pc", "project": "a", "start": "+1h", "duration": "1h"}
    site.ok("reserve", name="wide", on="pc[0-1]", **terms)
    with site.start("follow", "exec", str(bed.program), stdout=subprocess.DEVNULL) as follower:
        try:
            assert outcome("wide") == ("refused", 1)
            site.ok("reserve", name="other", on="pc5", **terms)
            assert outcome("other") == ("enforced", 1)
            system.clock += 10
            site.ok("update", id="a/other", duration="2h")
            assert outcome("other") == ("enforced", 2)
            site.ok("update", id="a/wide", on="pc0")
            assert outcome("wide") == ("enforced", 2)
        finally:
            follower.terminate()


def test_only_a_job_that_is_in_a_reservation_uses_it(site):
    bed = Bed(site)
    lab = site.ok("reserve", pool="pc", project="a", name="lab", nodes=2, duration="2h")
    bed.step()
    (name, hold), = bed.state()["holds"].items()
    inside = min(hold["cores"])
    outside = max({f"pc{i}" for i in range(6)} - set(hold["cores"]))
    job = {"project": "a", "end": seconds(lab["end"])}
    bed.step(wrong={"jobs": [{**job, "id": "in", "cores": {inside: 4}, "reservation": name},
                             {**job, "id": "out", "cores": {outside: 4}}]})
    assert not site.ask("reserve", pool="pc", project="b", nodes=4, duration="1h")["ok"]
    site.ok("reserve", pool="pc", project="b", nodes=3, duration="1h")
    bed.step()
    assert bed.state()["holds"][name]["cores"] == hold["cores"]
    later = site.ok("usage", project="a", now="+1h")["total"]
    assert (round(later["used"]), round(later["idle"])) == (8, 4)


@pytest.mark.parametrize("repeat", [{}, {"repeat": "FREQ=DAILY;COUNT=2"}])
def test_a_job_that_outlives_a_reservation_is_not_in_the_next(site, repeat):
    site.ok("pool.add", pool="pc", nodes="pc[1-2]")
    site.ok("pool.set", pool="pc", cluster="bed")
    site.ok("reserve", pool="pc", project="a", name="lab", nodes=1, duration="1h", **repeat)
    job = {"project": "a", "name": "long", "on": "pc1", "end": site.now + 99 * HOUR}
    site.ok("sync", pool="pc", leases=[{**job, "reservation": "a/lab"}])
    assert site.ok("sync", pool="pc", leases=[job])["changed"] == []
    site.now += 2 * HOUR
    assert site.ok("sync", pool="pc", leases=[job])["changed"] == ["a/long"]
    assert site.ok("sync", pool="pc", leases=[job])["changed"] == []
    if not repeat:
        site.ok("reserve", pool="pc", project="a", nodes=1, start="+22h", duration="1h")
    assert not site.ask("reserve", pool="pc", project="b", nodes=1, duration="30h")["ok"]
    assert site.ok("conflicts")["conflicts"] == []


def test_what_awaits_approval_is_not_enforced(site):
    bed = Bed(site)
    site.ok("project.set", project="a", members=["ann"])
    site.ok("pool.set", pool="pc", approval_above=1)
    assert "once it is approved" in site.run(
        "reserve", "pc", "--project", "a", "--name", "big", "--nodes", "1", "--duration", "1h",
        "--as", "ann", "--wait", status=1).stderr
    bed.step()
    assert not bed.state()["holds"]
    site.ok("approve", id="a/big")
    bed.step()
    assert site.ok("show", id="a/big")["enforced"]


def test_waiting_for_a_follower(site):
    Bed(site)
    words = "reserve", "pc", "--project", "a", "--nodes", "1", "--duration", "1h", "--wait"
    assert "Enforced: not yet" in site.run(*words, "1s", status=1).stdout
    assert "wait: " in site.run(*words, "soon", status=2).stderr
    site.ok("pool.set", pool="pc", cluster="none")
    assert "nothing to wait for" in site.run(*words).stderr
    assert len(site.ok("list")["promises"]) == 2
    site.ok("lease", pool="pc", project="a", nodes=1, duration="1h")


def test_a_claim_lapses(either):
    def claim(follower, **fields):
        return either.ask("follower.claim", cluster="c", follower=follower, **fields)

    assert claim("dry", dry_run=True)["ok"]
    tag = claim("a")["tag"]
    either.now += 59
    assert claim("b")["follower"] == "a" and claim("b", replaces="c")["error"] == "refused"
    either.now += 1
    assert claim("b")["tag"] == tag and not claim("a")["ok"]
    assert claim("b", resign=True)["ok"] and claim("a")["ok"]
