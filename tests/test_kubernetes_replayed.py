"""`follow kubernetes` where no control plane is needed: reading objects and kubeconfigs, and
choosing victims, against a server that only replays lists."""

import contextlib
import http.server
import json
import math
import random
import re
import threading
import time
from fractions import Fraction

import pytest

from harness import HOUR, seconds, utc

GPU = "nvidia.com/gpu"
CONFIG = """\
apiVersion: v1
kind: Config
current-context: lab
clusters:
- name: lab
  cluster:
    server: {server}
contexts:
- name: lab
  context:
    cluster: lab
    user: ann
users:
- name: ann
  user:
    token: secret
"""


class Replay(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        assert "Authorization" not in self.headers
        if self.server.refusals:
            self.send_error(self.server.refusals.pop())
            return
        items = self.server.lists.get(self.path.split("?")[0].split("/")[-1])
        self.send_response(404 if items is None else 200)
        self.end_headers()
        self.wfile.write(items if isinstance(items, bytes) else
                         json.dumps({"metadata": {}, "items": items}).encode())

    def do_PATCH(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.rfile.read(int(self.headers["Content-Length"])))


@pytest.fixture
def cluster(site):
    with http.server.HTTPServer(("127.0.0.1", 0), Replay) as server:
        server.lists = {
            "nodes": [node("n1")], "pods": [], "poddisruptionbudgets": [], "jobs": [],
            "namespaces": [{"metadata": {"name": name, "uid": "0" * 36}}
                           for name in ("kube-system", "phys", "out")]}
        server.refusals = []
        server.config = CONFIG.format(server=f"http://127.0.0.1:{server.server_port}")
        (site.folder / ".kube").mkdir()
        (site.folder / ".kube/config").write_text(server.config)
        site.now = None
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def node(name):
    size = {"cpu": "64", "memory": "512Gi", GPU: "8"}
    return {"metadata": {"name": name}, "status": {
        "capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]}}


def pod(name, on="n1", owner="ReplicaSet", labels=(), spec=(), **requests):
    owners = [{"apiVersion": "batch/v1", "kind": owner, "name": name, "controller": True}]
    return {"metadata": {"name": name, "uid": name, "namespace": "out", "labels": dict(labels),
                         "ownerReferences": owners if owner else []},
            "spec": {"nodeName": on, "restartPolicy": "Always",
                     "containers": [{"resources": {"requests": {"cpu": "1", **requests}}}],
                     **dict(spec)},
            "status": {"phase": "Running", "startTime": utc(time.time() - 60)}}


def leases(site):
    site.run("follow", "kubernetes", "--once")
    return {promise["name"]: promise for promise in site.ok("list")["promises"]}


@contextlib.contextmanager
def following(site):
    """Gives a function that waits until the leases, by name, meet a condition."""
    def until(condition):
        deadline = time.monotonic() + 30
        while not condition({lease["name"]: lease for lease in site.ok("list")["promises"]}):
            assert time.monotonic() < deadline
            time.sleep(0.2)

    site.run("follow", "kubernetes", "--once")
    process = site.start("follow", "kubernetes", "--interval", "1s")
    try:
        yield until
    finally:
        process.terminate()
        process.communicate()


def mebibytes(lease):
    memory = lease.get("slot", {}).get("memory", "0M")
    return int(memory[:-1]) * {"M": 1, "G": 1024}[memory[-1]]


def test_every_spelling_of_a_quantity_is_read_and_rounded_up(cluster, site):
    suffixes = {"": 1, "n": Fraction(1, 10 ** 9), "u": Fraction(1, 10 ** 6), "e3": 1000,
                "m": Fraction(1, 1000), "k": 1000, "M": 10 ** 6, "G": 10 ** 9, "T": 10 ** 12,
                "P": 10 ** 15, "E": 10 ** 18, "E+6": 10 ** 6, "e-2": Fraction(1, 100),
                **{f"{letter}i": 1024 ** (power + 1) for power, letter in enumerate("KMGTPE")}}
    chance = random.Random(19)
    wanted = {"107374182400m": 103, "1536Mi": 1536, "1048577": 2, "1048576": 1, "1n": 1, "0": 0}
    for suffix, factor in [*suffixes.items()] * 3:
        places = chance.randrange(22)
        digits = int(chance.randrange(1 << 34) * 10 ** places / Fraction(factor))
        text = f"{digits:0{places + 1}}"
        text = f"{text[:-places]}.{text[-places:]}" if places else text
        wanted[text + suffix] = math.ceil(Fraction(text) * factor / (1 << 20))
    cluster.lists["nodes"] += [node("n2"), node("n3")]
    cluster.lists["pods"] = [pod(f"p{i}", f"n{i % 3 + 1}", memory=text)
                             for i, text in enumerate(wanted)]
    found = leases(site)
    assert {text: mebibytes(found[f"p{i}"]) for i, text in enumerate(wanted)} == wanted


def test_a_pod_holds_what_the_scheduler_counts_whatever_text_it_has(cluster, site):
    def asks(cpu, **more):
        return {"resources": {"requests": {"cpu": cpu}}, **more}

    odd = ['"env":[', "\\", '\\"]}', "\0", "é{"]
    cluster.lists["pods"] = [
        pod("init", spec={"initContainers": [asks("5"), asks("2", restartPolicy="Always")]}),
        pod("side", spec={"initContainers": [asks("2", restartPolicy="Always"), asks("5")]}),
        pod("own", spec={"resources": {"requests": {"cpu": "4"}}, "overhead": {"cpu": "2"}}),
        pod("odd", labels={"env": "[", "args": "{"}, spec={"containers": [
            {"env": [{"value": text} for text in odd], "args": odd, "name": text, **asks("1")}
            for text in odd]}),
    ]
    assert {name: lease["cores"] for name, lease in leases(site).items()} == {
        "init": 5, "side": 7, "own": 6, "odd": 5}


def test_a_full_node_is_not_overfull_for_rounding(cluster, site):
    cluster.lists["pods"] = [
        pod("daemon", owner="DaemonSet", cpu="300m", memory="100Mi"),
        pod("large", cpu="62500m", memory="524000Mi"),
        *(pod(f"small{i}", cpu="100m", memory="10Mi") for i in range(12))]
    assert sum(lease["cores"] for lease in leases(site).values()) == 63
    assert site.ok("conflicts")["conflicts"] == []


def test_a_pod_that_is_late_is_no_overdue_lease_and_one_that_is_stuck_has_no_end(cluster, site):
    cluster.lists["pods"] = [pod("late"), pod("stuck")]
    for item, ago in zip(cluster.lists["pods"], (1, 600)):
        item["metadata"]["deletionTimestamp"] = utc(time.time() - ago)
    found = leases(site)
    assert list(found) == ["stuck"] and seconds(found["stuck"]["end"]) > time.time() + HOUR - 60


def test_fractions_are_added_up_apart_where_they_end_apart(cluster, site):
    cluster.lists["pods"] = [pod("a", cpu="600m"), pod("b", cpu="2600m"),
                             pod("bare", owner=None, cpu="0")]
    assert {name: (lease["cores"], lease["end"] is None)
            for name, lease in leases(site).items()} == {
        "b": (2, False), "pods~n1": (2, False), "pods~n1~kept": (1, True)}


def test_in_a_pool_without_memory_cores_come_with_their_share(cluster, site):
    site.ok("pool.add", pool="mine", nodes="n1", cores=64)
    site.ok("reserve", pool="mine", project="phys", name="r", cores=16, duration="1h")
    assert ".phys.r.mem=131072" in site.run("follow", "kubernetes", "--dry-run").stdout


def test_which_pods_are_protected(cluster, site):
    def expression(operator, *values):
        return {"key": "tier", "operator": operator, "values": values}

    def policy(retries, *rules):
        return {"backoffLimit": retries, "podFailurePolicy": {"rules": rules}}

    def on_codes(action, operator, *values):
        return {"action": action, "onExitCodes": {"operator": operator, "values": values}}

    def on_disruption(action):
        return {"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}

    never = {"restartPolicy": "Never"}
    cluster.lists["poddisruptionbudgets"] = [
        {"metadata": {"namespace": namespace}, "spec": {"selector": selector}}
        for namespace, selector in [
            ("phys", {}), ("out", None), ("out", {"matchLabels": {"app": "db"}}),
            ("out", {"matchExpressions": [expression("Exists"), expression("NotIn", "a", "b")]}),
            ("out", {"matchLabels": {"x": ""}, "matchExpressions": [expression("DoesNotExist")]})]]
    cluster.lists["jobs"] = [{"metadata": {"name": name}, "spec": spec, "status": status}
                             for name, spec, status in [
        ("retried", {"backoffLimit": 6}, {"failed": 5}),
        ("spent", {"backoffLimit": 6}, {"failed": 6}),
        ("wide", {"backoffLimit": 6, "parallelism": 8}, {}),
        ("tolerant", policy(0, on_codes("FailJob", "In", 42), on_disruption("Ignore")), {}),
        ("lenient", policy(6, on_codes("FailJob", "NotIn", 137, 143)), {}),
        ("counted", policy(0, on_codes("Count", "In", 137), on_disruption("Ignore")), {}),
        ("brittle", policy(6, on_disruption("FailJob")), {}),
        ("strict", policy(6, on_codes("FailJob", "NotIn", 42), on_disruption("Ignore")), {})]]
    evictable = [pod("plain"), pod("db2", labels={"app": "db2", "myapp": "db"}),
                 pod("a", labels={"tier": "a", "x": ""}), pod("operated", owner="Cluster"),
                 *(pod(name, owner="Job", spec=never)
                   for name in ("retried", "tolerant", "lenient"))]
    protected = [pod("db", labels={"app": "db"}), pod("c", labels={"tier": "c"}),
                 pod("x", labels={"x": ""}), pod("bare", owner=None),
                 pod("flow", owner="Workflow", spec=never), pod("spent", owner="Job", spec=never),
                 pod("wide", owner="Job", spec=never), pod("orphan", owner="Job", spec=never),
                 *(pod(name, owner="Job", spec=never) for name in ("counted", "brittle", "strict")),
                 pod("refused", spec={"tolerations": [{"operator": "Exists"}]})]
    cluster.lists["pods"] = evictable + protected
    assert {name: lease["end"] is None for name, lease in leases(site).items()} == {
        item["metadata"]["name"]: item in protected for item in cluster.lists["pods"]}


def test_a_pod_becomes_protected_when_others_have_spent_its_jobs_retries(cluster, site):
    job = {"metadata": {"name": "first"}, "spec": {"backoffLimit": 6, "parallelism": 2}}
    cluster.lists["jobs"] = [job]
    with following(site) as until:
        cluster.lists["pods"] = [pod("first", owner="Job")]
        until(lambda found: "first" in found and found["first"]["end"])
        job["status"] = {"failed": 6}
        cluster.lists["pods"].append(pod("second", owner="Job"))
        until(lambda found: found["first"]["end"] is None)


def test_it_stays_with_its_cluster_when_the_current_context_changes(cluster, site):
    with following(site) as until:
        cluster.lists["pods"] = [pod("before")]
        until(lambda found: "before" in found)
        (site.folder / ".kube/config").write_text(
            cluster.config.replace("current-context: lab", "current-context: other"))
        cluster.refusals.append(401)
        until(lambda _: not cluster.refusals)
        cluster.lists["pods"] = [pod("after")]
        until(lambda found: "after" in found)


def go_away(site, since):
    """As if the follower had last run then."""
    leases(site)
    site.ok("follower.claim", cluster=site.ok("pool.list")["pools"][0]["cluster"], follower="test",
            metered=since, resign=True)


def ran(item, start, end=None):
    item["status"]["startTime"] = utc(start)
    if end:
        item["status"].update(phase="Succeeded", containerStatuses=[
            {"state": {"terminated": {"finishedAt": utc(end)}}}])
    return item


def test_what_ran_while_the_follower_was_away_is_metered_once(cluster, site):
    now = int(time.time())
    left = now - 10 * HOUR
    go_away(site, left)
    lapsed = -(-(left + HOUR) // 600) * 600
    site.ok("usage.add", pool="gpu", jobs=[
        {"project": "out", "name": name, "cores": 1, "start": left - HOUR, "end": lapsed}
        for name in ("old", "done")])
    cluster.lists["pods"] = [
        ran(pod("old"), left - HOUR), ran(pod("done"), left - HOUR, now - 5 * HOUR),
        ran(pod("new"), left + 1800), ran(pod("brief"), left + 1800, now - 5 * HOUR)]
    for _ in range(2):
        leases(site)
        used = {}
        for row in site.ok("usage", by="promise", end=now - 60)["rows"]:
            used[row["id"]] = used.get(row["id"], 0) + row["used"]
        for name, hours, spared in ("old", 11, .2), ("done", 6, .2), ("new", 9.5, 0), (
                "brief", 4.5, 0):
            assert hours - spared - .03 <= used[f"out/{name}"] <= hours
        go_away(site, left)


def test_a_pod_that_has_a_reservations_name_is_metered_once(cluster, site):
    go_away(site, int(time.time()) - HOUR)
    site.ok("reserve", pool="gpu", project="out", name="run", cores=1, start="+9d", duration="1h")
    cluster.lists["pods"] = [ran(pod("run"), time.time())]
    start = seconds(leases(site)["run~lease"]["start"])
    assert site.ok("usage.add", pool="gpu", jobs=[
        {"project": "out", "name": "run", "cores": 1, "start": start - 60, "end": start}])[
        "added"] == []


@pytest.mark.parametrize("lending", [False, True])
def test_borrowers_are_metered_and_free_only_where_the_pool_lends(cluster, site, lending):
    now = int(time.time())
    go_away(site, now - HOUR)
    site.ok("pool.set", pool="gpu", lending=lending)
    borrow = {"priorityClassName": "earmark-borrow"}
    cluster.lists["pods"] = [
        ran(pod("a", spec=borrow, cpu="2500m", **{GPU: "2"}), now - 2 * HOUR),
        ran(pod("b", spec=borrow), now - 3 * HOUR),
        ran(pod("c", spec=borrow, cpu="4", **{GPU: "2"}), now - 2400, now - 600),
        ran(pod("plain", cpu="500m"), now - HOUR)]
    for _ in range(2):
        assert list(leases(site)) == ["pods~n1"]
        total = site.ok("usage")["total"]
        assert [total[key] for key in ("used", "gpu_hours", "borrowed", "borrowed_gpu_hours")
                ] == pytest.approx([.5, 0, 5.5, 3] if lending else [6, 3, 0, 0], abs=.1)
    assert site.ok("verify")["found"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_enough_pods_go_and_none_that_could_stay_or_is_protected(cluster, site, seed):
    """With the policies missing nobody is evicted, but a victim's lease ends at the start."""
    chance = random.Random(seed)
    room = 64000, 512 * 1024, 8
    names = [f"n{i}" for i in range(40)]
    sizes, bare = {name: {} for name in names}, set()
    cluster.lists["nodes"] = [node(name) for name in names]
    leases(site)
    start = int(time.time()) + HOUR // 2
    promised = {name: (chance.randint(1, 63), chance.randint(1, 500), chance.randint(1, 8))
                for name in names}
    for name, (cores, memory, gpus) in promised.items():
        site.ok("reserve", pool="gpu", project="phys", name=name, per_node=f"{name}:1", start=start,
                duration="1h", slot={"cores": cores, "memory": f"{memory}G", "gpus": gpus})

    def fits(loads):
        return all(sum(amounts) <= most for *amounts, most in zip(*loads, room))

    for name in names:
        for index in range(12):
            size = chance.randint(1, 12) * 1000, chance.randrange(99999), chance.choice([0, 1, 3])
            if fits([size, *sizes[name].values()]):
                sizes[name][own := f"{name}-{index}"] = size
                bare.update([own] * (chance.random() < 0.1))
                cluster.lists["pods"].append(pod(
                    own, name, None if own in bare else "ReplicaSet", cpu=f"{size[0]}m",
                    memory=f"{size[1]}Mi", spec={"priority": chance.randrange(3)},
                    **{GPU: str(size[2])}))
    found = leases(site)
    count = 0
    for name, (cores, memory, gpus) in promised.items():
        claim = cores * 1000, memory * 1024, gpus
        victims = {own for own in sizes[name] if found[own]["end"] == utc(start)}
        staying = [size for own, size in sizes[name].items() if own not in victims]
        possible = fits([claim, *(size for own, size in sizes[name].items() if own in bare)])
        assert not victims & bare and fits([claim, *staying]) == possible
        assert not any(fits([claim, *staying, sizes[name][own]]) for own in victims)
        assert possible != ("is in its way" in found[name]["enforcement"]["reason"])
        count += len(victims)
    assert count > 40


@pytest.mark.parametrize("text", [b"", b"<html>", b"[]", b"{}", b'{"items": [{"env": ["\\',
                                  b'{"items": [{"env": {"a": [', b'{"items": []}\0{',
                                  b'{"items": [{}', b'{"items": [{}, {'])
def test_a_list_that_is_cut_short_is_not_taken_for_an_empty_one(cluster, site, text):
    cluster.lists["pods"] = [pod("stays")]
    leases(site)
    cluster.lists["pods"] = text
    assert "Kubernetes" in site.run("follow", "kubernetes", "--once", status=3).stderr
    assert site.ok("show", id="out/stays")["state"] == "active"


@pytest.mark.parametrize("indent", [None, 1])
def test_every_item_of_a_list_is_read_and_nothing_else(cluster, site, indent):
    cluster.lists["pods"] = json.dumps({
        "kind": "items", "metadata": {"items": [pod("nested")]},
        "items": [pod("a", labels={"text": 'é"]}\\'}), pod("b"), None, pod("c")],
        "other": [pod("after")]}, indent=indent, ensure_ascii=False).encode()
    assert set(leases(site)) == {"a", "b", "c"}


def test_kubeconfigs_are_merged_and_may_be_saved_on_windows(cluster, site):
    first, second = site.folder / "first", site.folder / "second"
    first.write_text("current-context: other\r\ncontexts: [{name: other, context: {cluster: x}}]",
                     encoding="utf-16")
    second.write_text(cluster.config.replace("\n", "\r\n"), encoding="utf-8-sig")
    site.env["KUBECONFIG"] = f"{site.folder}/missing:{first}::{second}"
    assert "no cluster 'x'" in site.run("follow", "kubernetes", "--once", status=2).stderr
    site.run("follow", "kubernetes", "--once", "--context", "lab")
    site.run("follow", "kubernetes", "--once", "--kubeconfig", str(second))


@pytest.mark.parametrize("old, new, message", [
    ("current-context: lab", "", "which context"),
    ("user: ann", "user: bo", "no user 'bo'"),
    ("    server", "\tserver", "line 7"),
    ("server: https", "server: file", "must begin with https"),
    ("token: secret", 'token: "a\\r\\nb: c"', "stray character"),
    ("token: secret", "auth-provider: {name: oidc}", "auth-provider"),
    ("token: secret", "client-key-data: AAAA", "client-key-data is not PEM"),
    ("token: secret", "tokenFile: lost", "tokenFile.*lost"),
    ("token: secret", "exec: {args: [a]}", "no command"),
    ("token: secret", "token: &a [*a]", "too deep"),
    ("(?s).*", "some words", "is not a kubeconfig"),
])
def test_a_bad_kubeconfig_is_explained(site, old, new, message):
    path = site.folder / "config"
    path.write_text(re.sub(old, lambda _: new, CONFIG.format(server="https://127.0.0.1:0"), 1))
    site.now = None
    told = site.run("follow", "kubernetes", "--kubeconfig", str(path), status=2).stderr
    assert re.search(message, told) and "secret" not in told and not site.db.exists()


def test_without_a_kubeconfig_it_says_so(site):
    site.now = None
    assert "there is no kubeconfig" in site.run("follow", "kubernetes", status=2).stderr


def test_a_pod_with_a_deadline_holds_its_room_through_its_grace(cluster, site):
    start = int(time.time()) - 60
    cluster.lists["pods"] = [
        ran(pod(f"p{grace}", owner=None, spec={
            "activeDeadlineSeconds": HOUR, "terminationGracePeriodSeconds": grace}), start)
        for grace in (30, 600)]
    assert {name: seconds(lease["end"]) - start for name, lease in leases(site).items()} == {
        "p30": HOUR + 30, "p600": HOUR + 600}


@pytest.mark.parametrize("kept, victim", [
    ({"spec": {"priority": 1}, GPU: "2"}, {GPU: "1"}),
    ({"spec": {"priority": 0}}, {"spec": {"priority": -1}}),
    ({GPU: "1", "cpu": "31"}, {GPU: "2"}),
    ({"cpu": "30"}, {"cpu": "31"}),
], ids=["priority before size", "priority", "GPUs before cores", "cores"])
def test_of_two_pods_the_less_important_goes_and_then_the_larger(cluster, site, kept, victim):
    leases(site)
    start = int(time.time()) + HOUR // 2
    site.ok("reserve", pool="gpu", project="phys", on="n1", cores=16, start=start, duration="1h")
    cluster.lists["pods"] = [pod("kept", **{"cpu": "30", **kept}),
                             pod("victim", **{"cpu": "30", **victim})]
    assert [name for name, lease in leases(site).items() if lease["end"] == utc(start)] == [
        "victim"]
