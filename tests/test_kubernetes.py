"""`follow kubernetes`, against a real API server, scheduler and controllers, with no kubelet."""

import base64
import contextlib
import itertools
import json
import re
import signal
import subprocess
import time

import pytest

from harness import HOUR, Site, seconds, utc
from kube import TOLERATION, Kube, Refused, Relay, container, write_kubeconfig

pytestmark = pytest.mark.slow
SIX = {"slots": 1, "slot": {"cores": 48, "memory": "384G", "gpus": 6}}
BORROW = {"priorityClassName": "earmark-borrow"}
EVERYTHING = {"tolerations": [{"operator": "Exists"}]}
POLICIES = "/apis/admissionregistration.k8s.io"


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    kube = Kube()
    try:
        site = Site(tmp_path_factory.mktemp("kube"))
        site.now = None
        words = "follow", "kubernetes", "--kubeconfig", kube.admin_config
        kube.first_check = site.run(*words, "--check", status=1).stderr
        kube.install(site.run(*words, "--manifests").stdout)
        yield kube
    finally:
        kube.close()


@pytest.fixture
def kube(control_plane, site):
    """Four nodes of 64 cores, 512Gi and 8 GPUs, all empty. Undoing must leave no mark."""
    site.now = None
    site.env["KUBECONFIG"] = control_plane.config
    yield control_plane
    site.env["KUBECONFIG"] = control_plane.config
    try:
        site.run("follow", "kubernetes", "--undo")
        assert control_plane.marks() == {}
    finally:
        control_plane.reset()


@pytest.fixture
def relay(kube, site):
    with Relay(kube) as relay:
        site.env["KUBECONFIG"] = relay.config
        yield relay
        relay.shutdown()


def step(site, *words, status=0):
    done = site.run("follow", "kubernetes", "--once", "--interval", "1s", *words, status=status)
    return done.stdout + done.stderr


@contextlib.contextmanager
def following(site, *words):
    process = site.start("follow", "kubernetes", "--interval", "1s", *words)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        process.told = process.communicate()[0]
    assert process.returncode == 0


def reserve(site, name="r", project="phys", **terms):
    times = {} if "end" in terms else {"duration": "1h"}
    return site.ok("reserve", pool="h100", project=project, name=name, **{**times, **terms})


def enforcement(site, id="phys/r"):
    promise = site.ok("show", id=id)
    assert promise["enforced"] == (promise["enforcement"]["state"] == "enforced")
    return promise["enforcement"]


def held(site, *words, name="r", project="phys", **terms):
    """Makes a reservation and has it enforced. Returns the value for the label."""
    step(site, *words)
    reserve(site, name, project, **terms)
    step(site, *words)
    found = enforcement(site, f"{project}/{name}")
    assert found["state"] == "enforced", found
    return found["reservation"]


def leases(site):
    return {promise["id"]: promise for promise in site.ok("list")["promises"]
            if promise["kind"] == "lease"}


def soon(length):
    return int(time.time()) + length


def leave_by(kube, pod, namespace="out"):
    return seconds(kube.pods(namespace)[pod]["metadata"].get("annotations", {})
                   .get("earmark/leave-by"))


def is_untouched(kube, pod, namespace="out"):
    return ("deletionTimestamp" not in kube.pods(namespace)[pod]["metadata"]
            and not leave_by(kube, pod, namespace))


# Observing


def test_nodes_become_pools_by_shape_and_model_less_daemons_and_some_are_down(kube, site):
    kube.service("agent", "n2", "kube-system", "daemonsets", cpu="1500m", memory="2Gi",
                 spec=EVERYTHING)
    for name, size, more in [
        ("a1", {"nvidia.com/gpu": "4"}, {"metadata": {"labels": {
            "nvidia.com/gpu.product": "NVIDIA-A100-SXM4-40GB"}}}),
        ("c1", {}, {}), ("c2", {"memory": "67108999Ki"}, {}),
        ("head", {}, {"spec": {"taints": [
            {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]}}),
    ]:
        size = {"cpu": "15890m", "memory": "64Gi", "pods": "110", **size}
        kube.call("POST", "nodes", {
            **more, "metadata": {"name": name, **more.get("metadata", {})},
            "status": {"capacity": size, "allocatable": size,
                       "conditions": [{"type": "Ready", "status": "True"}]}})
    kube.call("PATCH", "nodes/n3", {"spec": {"unschedulable": True}})
    kube.call("PATCH", "nodes/n4/status",
              {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
    step(site)
    assert {pool["pool"]: (pool["hosts"], pool["cores"], pool["memory"], pool["gpus"])
            for pool in site.ok("pool.list")["pools"]} == {
        "h100": ("n[1-4]", 62, "510G", 8), "a100": ("a1", 15, "64G", 4),
        "cpu": ("c[1-2]", 15, "64G", 0)}
    assert "NVIDIA-A100-SXM4-40GB" in [pool.get("gpu_model")
                                       for pool in site.ok("pool.list")["pools"]]
    assert site.ok("show", id="site/sync-down")["on"] == "n[3-4]"
    assert leases(site) == {} and kube.marks() == {}
    assert step(site) == "nothing to change\n"


def test_a_selector_chooses_the_nodes(kube, site):
    assert "no node has 'team=none'" in step(site, "--selector", "team=none", status=3)
    step(site, "--selector", "kubernetes.io/hostname in (n2,n3)")
    assert [pool["hosts"] for pool in site.ok("pool.list")["pools"]] == ["n[2-3]"]


def test_pods_are_leases_with_their_sizes_and_ends(kube, site):
    service = kube.service("train", "n1", gpus=2, cpu="8", memory="0.1Gi")
    kube.fate("out", "bare", node="n2", cpu="2500m", spec={"initContainers": [
        {**container(name="side"), "restartPolicy": "Always"}, container("4", "1e9", name="init")]})
    kube.fate("out", "timed", node="n2", spec={"activeDeadlineSeconds": 5 * HOUR})
    kube.workload("replicasets", "chem", "small", {"replicas": 10}, node="n3", cpu="150m",
                  memory="100Mi")
    kube.until(lambda: len(kube.running("chem")) == 10)
    kube.fate("out", "borrower", node="n4", gpus=8, spec=BORROW)
    before = time.time()
    step(site)
    found = leases(site)

    def size(id):
        slot = {"cores": 1, "gpus": 0, **found[id]["slot"]}
        number, unit = int(slot["memory"][:-1]), slot["memory"][-1]
        count = found[id]["cores"] // slot["cores"]
        return found[id]["cores"], count * number * {"M": 1, "G": 1024}[unit], count * slot["gpus"]

    assert {id: size(id) for id in found} == {
        f"out/{service}": (8, 103, 2), "out/bare": (5, 2048, 0), "out/timed": (1, 1024, 0),
        "kubernetes.fractions/pods~n3": (2, 1000, 0)}
    assert before + HOUR - 1 <= seconds(found[f"out/{service}"]["end"]) <= time.time() + 70 * 60
    assert found["out/bare"]["end"] is None
    assert abs(seconds(found["out/timed"]["end"]) - before - 5 * HOUR) < 60
    assert not site.ask("reserve", pool="h100", project="phys", on="n1", start="+50m",
                        duration="1h")["ok"]
    reserve(site, on="n1,n3", start="+71m")
    assert not site.ask("reserve", pool="h100", project="phys", on="n2", start="+9d",
                        duration="1h")["ok"]


def test_fractions_and_finished_pods_are_metered_once(kube, site):
    step(site)
    cluster = site.ok("pool.list")["pools"][0]["cluster"]
    now = int(time.time())
    site.ok("follower.claim", cluster=cluster, follower="test", metered=now - HOUR, resign=True)
    for name, cpu in ("a", "250m"), ("b", "250m"), ("done", "3500m"):
        kube.fate("chem", name, cpu=cpu)
        kube.call("PATCH", f"namespaces/chem/pods/{name}/status", {"status": {
            "phase": "Succeeded", "startTime": utc(now - 3000), "containerStatuses": [{
                "name": "c", "image": "none", "state": {"terminated": {
                    "exitCode": 0, "finishedAt": utc(now - 1200)}}}]}})
    kube.fate("out", "tiny", cpu="1m")
    for _ in range(2):
        step(site)
        kube.until(lambda: time.time() > now + 3)
        rows = site.ok("usage", start=now - 2 * HOUR)["projects"]
        assert {row["project"]: row["used"] for row in rows} == {"chem": pytest.approx(2)}


# Holding


def test_whole_nodes_are_the_holders_from_the_start_and_nobody_elses(kube, site):
    step(site)
    start = soon(5)
    label = held(site, nodes=2, start=start)
    assert kube.tainted() == {"n1": "kept", "n2": "kept"}
    assert f"earmark/reservation: {label}" in enforcement(site)["submit"]
    if time.time() < start - 1:
        assert f"is from {utc(start)}" in kube.refusal("phys", label=label)
    assert kube.fate("out", "late", node="n1") is None
    assert kube.fate("out", "sharer", node="n1", label="open") is None
    kube.until(lambda: time.time() >= start)
    assert {kube.fate("phys", name, label=label, gpus=8) for name in "ab"} == {"n1", "n2"}
    assert kube.fate("phys", "third", label=label, gpus=1) is None
    step(site)
    assert leases(site)["phys/a"]["reservation"] == "phys/r"
    assert site.ok("conflicts")["conflicts"] == [] and enforcement(site)["state"] == "enforced"


def test_part_of_a_node_is_held_and_sharers_get_just_the_rest(kube, site):
    label = held(site, **SIX)
    assert kube.tickets("n1") == {f"{label}.cpu": 48000, f"{label}.mem": 393216, f"{label}.gpu": 6}
    kube.pod("out", "sharer", label="open", node="n1", gpus=2, cpu="16", memory="128Gi")
    step(site)
    assert kube.until(lambda: kube.running("out")) == {"sharer": "n1"}
    kube.remove("out", "sharer")
    for index, size in enumerate([{"gpus": 3}, {"cpu": "17"}, {"memory": "129Gi"}]):
        assert kube.fate("out", f"greedy{index}", label="open", node="n1", **size) is None
    for index, size in enumerate([{"gpus": 7}, {"cpu": "49"}, {"memory": "385Gi"}]):
        assert kube.fate("phys", f"greedy{index}", label=label, **size) is None
    assert kube.fate("out", "elsewhere", label="open", gpus=8) in ("n2", "n3", "n4")
    assert kube.fate("phys", "all", label=label, gpus=6, cpu="48", memory="384Gi") == "n1"
    with pytest.raises(Refused, match="needs tickets"):
        pod = kube.pods("phys")["all"]
        for part in pod["spec"]["containers"][0]["resources"].values():
            part["cpu"] = "50"
        kube.call("PUT", "namespaces/phys/pods/all/resize", pod)
    assert step(site) and site.ok("conflicts")["conflicts"] == []


def test_a_promise_on_two_nodes_gets_its_part_of_each(kube, site):
    label = held(site, per_node="n1:6,n2:2", slot={"cores": 4, "memory": "8G", "gpus": 1})
    assert kube.fate("phys", "eight", label=label, gpus=8) is None
    assert [kube.fate("phys", f"p{gpus}", label=label, gpus=gpus) for gpus in (6, 2, 1)] == [
        "n1", "n2", None]


def test_a_job_needs_only_the_label_whatever_the_promise_is_called(kube, site):
    label = held(site, name="Très long, " * 9 + "-", **SIX)
    assert re.fullmatch(r"\w[\w.-]{0,54}[a-z0-9]", label, re.ASCII)
    pod = kube.service("job", None, "phys", "jobs", label=label, gpus=2, cpu="250m", spec={
        "initContainers": [container(name="init")]})
    assert kube.running("phys") == {pod: "n1"}


def test_without_mutation_the_submit_text_says_what_to_add(kube, site, relay):
    relay.meddle = lambda method, path, forward: (
        (404, b"404 page not found") if "/v1beta1" in path
        else (200, {"items": []}) if "daemonsets" in path else forward(path))
    least = site.run("follow", "kubernetes", "--manifests").stdout
    assert "kind: Mutating" not in least and kube.manifests.startswith(least)
    kube.kubectl("delete", "mutatingadmissionpolicybinding", "earmark-tickets")
    try:
        kube.await_mutation(False)
        label = held(site, **SIX)
        assert "earmark-holder" in kube.refusal("phys", label=label)
        text = enforcement(site)["submit"]
        for word, amount in ("MILLICORES", 8000), ("MIB", 65536), ("GPUS", 2):
            text = text.replace(word, str(amount))
        added, limits = (json.loads(re.sub(r"[\w./-]+", r'"\g<0>"', part))
                         for part in re.search(r"(\{.*\}), and .* (\{.*\})$", text).groups())
        pod = {"labels": added["metadata"]["labels"], "spec": added["spec"], **limits}
        assert "needs tickets" in kube.refusal("phys", gpus=3, cpu="8", memory="64Gi", **pod)
        assert kube.fate("phys", "mine", gpus=2, cpu="8", memory="64Gi", **pod) == "n1"
    finally:
        kube.kubectl("apply", "-f", "-", text=kube.manifests[len(least):])
        kube.await_mutation(True)


def test_the_policies_keep_others_out_but_only_while_there_are_reservations(kube, site):
    guarded = [EVERYTHING, {"tolerations": [TOLERATION]}, {"nodeName": "n1"},
               {"priorityClassName": "system-cluster-critical"},
               {**BORROW, "tolerations": [TOLERATION]}]
    kube.await_guard(False)
    assert [kube.refusal("out", spec=spec) for spec in guarded] == [""] * len(guarded)
    label = held(site, nodes=1)
    kube.await_guard(True)
    assert all("earmark-guard" in kube.refusal("out", spec=spec) for spec in guarded)
    assert "they must have it" in kube.refusal("out", spec={"priorityClassName": "earmark-holder"})
    assert "priority" in kube.refusal("out", spec={"priority": 10 ** 9})
    assert "has no reservation" in kube.refusal("out", label=label)
    assert "its own reservation" in kube.refusal("out", **{f"earmark/{label}.gpu": 1})
    assert "MIG" in kube.refusal("phys", label=label, **{"nvidia.com/mig-1g.10gb": 1})
    assert "30 seconds" in kube.refusal("out", spec={**BORROW, "terminationGracePeriodSeconds": 31})
    pod = kube.pod("out", "waiting", node="n1")
    window = {f"earmark/window.{label}": f"{utc(0)} {utc(soon(HOUR))}"}
    kube.kubectl("create", "clusterrole", "ns", "--verb=patch", "--resource=namespaces")
    kube.kubectl("create", "clusterrolebinding", "ns", "--clusterrole=ns", "--user=owner")
    follower = "system:serviceaccount:earmark:follower"
    for user, method, path, body, reason in [
        ("tenant", "PATCH", "/pods/waiting",
         {"spec": {"tolerations": [*pod["spec"]["tolerations"], TOLERATION]}}, "may tolerate"),
        ("tenant", "POST", "/pods/waiting/binding",
         {"metadata": {"name": "waiting"}, "target": {"name": "n1"}}, "forbidden"),
        ("tenant", "PATCH", "/pods/waiting",
         {"metadata": {"annotations": {"earmark/leave-by": utc(0)}}}, "only the cluster's admins"),
        ("owner", "PATCH", "", {"metadata": {"annotations": window}}, "only the cluster's admins"),
        ("owner", "PATCH", "", {"metadata": {"labels": {"earmark/exempt": "true"}}},
         "only the cluster's admins"),
        (follower, "PATCH", "/pods/waiting", {"spec": {"activeDeadlineSeconds": 1}}, "its own"),
    ]:
        with pytest.raises(Refused, match=reason):
            kube.call(method, f"namespaces/out{path}", body, user)
    site.ok("release", id="phys/r")
    step(site)
    assert kube.marks() == {}


def test_a_window_opens_and_closes_without_the_follower(kube, site):
    old = kube.service("old", "n1", gpus=8)
    step(site, "--notice", "1s")
    start = soon(6)
    label = held(site, "--notice", "1s", on="n1", start=start, end=start + 4)
    if time.time() < start - 3:
        assert kube.tainted() == {}
        assert "is from" in kube.refusal("phys", label=label,
                                         metadata={"creationTimestamp": utc(start + 1)})
    kube.until(lambda: time.time() >= start)
    assert kube.fate("phys", "mine", label=label, gpus=8) == "n1" and old not in kube.pods("out")
    kube.until(lambda: time.time() >= start + 4)
    assert "is from" in kube.refusal("phys", label=label)
    assert kube.fate("phys", "plain")


def test_a_series_has_one_label_and_its_pending_pods_wait_for_the_next_run(kube, site):
    label = held(site, nodes=1, start=soon(-60), repeat="FREQ=DAILY;COUNT=3")
    assert kube.fate("phys", "runs", label=label, gpus=8) == "n1"
    kube.pod("phys", "waits", label=label, gpus=8)
    first = site.ok("show", id="phys/r")["next"]["start"]
    site.ok("release", id="phys/r", occurrence=first)
    step(site)
    assert enforcement(site)["reservation"] == label and enforcement(site)["state"] != "enforced"
    assert "is from" in kube.refusal("phys", label=label) and kube.tainted() == {}
    assert [kube.tickets(node) for node in ("n1", "n2")] == [{}, {}]
    kube.remove("phys", "waits")
    step(site)
    assert enforcement(site)["state"] == "enforced"
    assert kube.tickets(site.ok("show", id="phys/r")["placement"])[f"{label}.gpu"] == 8


def test_a_contract_is_enforced(kube, site):
    step(site)
    site.ok("contract", pool="h100", project="phys", name="r", nodes=2, duration="1h",
            deadline="+3h", prefer="early")
    step(site)
    found = enforcement(site)
    assert found["state"] == "enforced" and len(kube.tainted()) == 2
    assert kube.fate("phys", "mine", label=found["reservation"], gpus=8) in kube.tainted()


def test_accounts_are_namespaces_and_what_cannot_be_kept_is_not_enforced(kube, site):
    old = kube.service("old", "n4")
    label = held(site, on="n1", accounts=["chem", "gone"])
    assert enforcement(site)["reason"] == "there is no namespace gone"
    assert "has no reservation" in kube.refusal("phys", label=label)
    assert kube.refusal("chem", label=label) == ""
    reserve(site, "named", on="n2", users=["ann"])
    reserve(site, project="nowhere", on="n4", force=True)
    step(site)
    assert "can't tell users" in enforcement(site, "phys/named")["reason"]
    assert enforcement(site, "nowhere/r")["reason"] == "Kubernetes has no namespace nowhere"
    assert is_untouched(kube, old)

    kube.call("PATCH", "nodes/n1", {"spec": {"unschedulable": True}})
    step(site)
    assert enforcement(site)["state"] == "refused"
    kube.call("PATCH", "nodes/n1", {"spec": {"unschedulable": None}})
    policy = f"{POLICIES}/v1/validatingadmissionpolicybindings/earmark-tickets"
    kube.call("PATCH", policy, {"spec": {"matchResources": {
        "namespaceSelector": {"matchLabels": {"some": "only"}}}}})
    try:
        step(site)
        assert "is not as this earmark writes it" in enforcement(site)["reason"]
    finally:
        kube.call("PATCH", policy, {"spec": {"matchResources": None}})
    kube.service("agent", "n1", kind="daemonsets", namespace="kube-system", cpu="2",
                 spec=EVERYTHING)
    step(site)
    assert "less room than is promised" in enforcement(site)["reason"]


# Evicting


def test_only_those_in_the_way_go_after_a_notice_and_as_late_as_will_do(kube, site):
    small, middle, large = (
        kube.service(name, "n1", gpus=gpus, spec={"terminationGracePeriodSeconds": 3600})
        for name, gpus in (("small", 0), ("middle", 2), ("large", 6)))
    with following(site, "--notice", "8s"):
        kube.until(lambda: len(leases(site)) == 3)
        start = soon(12)
        reserve(site, on="n1", start=start, **SIX)
        assert kube.until(lambda: leave_by(kube, large)) == start
        assert kube.events("out", large) == ["Reserved"] and "n1" in kube.tainted()
        assert site.ok("conflicts")["conflicts"] == []
        gone_at = kube.until(
            lambda: kube.pods("out")[large]["metadata"].get("deletionTimestamp"))
        assert start - 4 <= seconds(gone_at) <= start + 1
        assert "DisruptionTarget" in json.dumps(kube.pods("out")[large]["status"])
        kube.until(lambda: time.time() > start and large not in kube.pods("out")
                   and enforcement(site)["state"] == "enforced")
    assert is_untouched(kube, small) and is_untouched(kube, middle)
    assert kube.fate("phys", "mine", label=enforcement(site)["reservation"], gpus=6) == "n1"


def test_a_notice_is_withdrawn_and_a_dry_run_gives_none(kube, site):
    old = kube.service("old", "n1")
    step(site, "--notice", "10m")
    reserve(site, on="n1", start="+30m")
    assert f"would tell pod out/{old} to leave n1" in step(site, "--dry-run")
    assert kube.marks() == {} and kube.events("out", old) == []
    step(site)
    assert leave_by(kube, old) and enforcement(site)["state"] == "enforced"
    site.ok("release", id="phys/r")
    step(site)
    assert is_untouched(kube, old) and sorted(kube.events("out", old)) == ["Reprieved", "Reserved"]


def test_nobody_is_evicted_from_a_node_that_the_holder_could_not_use(kube, site):
    old = kube.service("old", "n1")
    step(site)
    reserve(site, on="n1", force=True)
    kube.call("PATCH", "nodes/n1", {"spec": {"unschedulable": True}})
    step(site)
    assert is_untouched(kube, old) and f"out/{old}" in leases(site)
    assert enforcement(site)["state"] == "refused"
    kube.call("PATCH", "nodes/n1", {"spec": {"unschedulable": None}})
    assert f"evict pod out/{old}" in step(site)


def test_a_pod_whose_time_passed_without_the_follower_still_gets_some_grace(kube, site):
    old = kube.service("old", "n1", spec={"terminationGracePeriodSeconds": 600})
    step(site)
    reserve(site, on="n1", force=True)
    kube.call("PATCH", f"namespaces/out/pods/{old}",
              {"metadata": {"annotations": {"earmark/leave-by": utc(soon(-60))}}})
    for _ in range(2):
        step(site)
        assert 15 <= kube.pods("out")[old]["metadata"]["deletionGracePeriodSeconds"] <= 30


def test_the_planner_prefers_nodes_where_nobody_must_go(kube, site):
    pods = [kube.service("one", "n1", gpus=4), kube.service("two", "n2", gpus=2)]
    held(site, nodes=1, start="+2h")
    held(site, name="part", start="+2h", **SIX)
    assert [site.ok("show", id=f"phys/{name}")["placement"] for name in ("r", "part")] == [
        "n3", "n2"]
    pods.append(kube.service("newcomer", "n3", cpu="10m"))
    step(site, "--notice", "3h")
    assert site.ok("show", id="phys/r")["placement"] == "n4"
    assert set(kube.tainted()) == {"n2", "n4"} and all(is_untouched(kube, pod) for pod in pods)
    assert enforcement(site)["state"] == "enforced" and site.ok("verify")["found"] == 0


def test_protected_pods_stay_unless_the_admin_allows_it(kube, site):
    held(site, "--notice", "1s", on="n[1-3]", start="+2h")
    kube.fate("out", "bare", node="n1", gpus=1)
    budgeted = kube.service("budgeted", "n2", gpus=2)
    kube.budget("budgeted")
    once = kube.service("once", "n3", kind="jobs", settings={"backoffLimit": 0})
    site.ok("update", id="phys/r", start="now", force=True)
    step(site)
    found = enforcement(site)
    assert found["state"] == "refused" and "out/bare is in its way on n1" in found["reason"]
    assert all(is_untouched(kube, pod) for pod in ("bare", budgeted, once))
    assert kube.fate("phys", "would-preempt", label=found["reservation"], gpus=7, node="n2") is None

    step(site, "--evict-bare")
    assert "has a disruption budget" in enforcement(site)["reason"]
    kube.until(lambda: not {"bare", once} & set(kube.pods("out")))
    assert is_untouched(kube, budgeted)
    assert f"delete pod out/{budgeted}" in step(site, "--evict-budgeted")
    assert enforcement(site)["state"] == "collecting"
    assert kube.tickets("n2")[f"{found['reservation']}.gpu"] == 6
    kube.until(lambda: budgeted not in kube.pods("out"))
    step(site)
    assert enforcement(site)["state"] == "enforced"


def test_the_planner_keeps_a_promise_off_a_protected_pod(kube, site):
    held(site, nodes=1, start="+9d")
    kube.fate("out", "bare", node="n1", cpu="10m")
    step(site)
    assert site.ok("show", id="phys/r")["placement"] == "n2"
    assert enforcement(site)["state"] == "enforced" and kube.tickets("n1") == {}


def test_a_holders_pods_run_on_until_their_room_is_needed(kube, site):
    label = held(site, on="n[1-2]")
    for node in "n1", "n2":
        kube.fate("phys", node, label=label, gpus=8, node=node)
    kube.pod("phys", "waits", label=label, gpus=8)
    step(site)
    site.ok("release", id="phys/r")
    step(site)
    assert set(kube.pods("phys")) == {"n1", "n2"} and kube.marks() == {}
    following_label = held(site, "--notice", "1s", project="chem", on="n1", start="+2h")
    site.ok("update", id="chem/r", start="now", force=True)
    step(site)
    kube.until(lambda: "n1" not in kube.pods("phys"))
    step(site)
    assert kube.fate("chem", "next", label=following_label, gpus=8) == "n1"
    assert is_untouched(kube, "n2", "phys")
    assert "evict pod phys/n2" in step(site, "--on-end", "leave")
    assert "deletionTimestamp" not in kube.pods("chem")["next"]["metadata"]


def test_one_reservation_hands_a_node_to_the_next(kube, site):
    step(site)
    turn = soon(9)
    label = held(site, on="n1", end=turn)
    following_label = held(site, project="chem", on="n1", start=turn)
    kube.workload("replicasets", "phys", "first", label=label, gpus=8)
    with following(site):
        kube.until(lambda: time.time() >= turn)
        assert kube.until(lambda: kube.fate("chem", "next", label=following_label, gpus=8)) == "n1"
        kube.until(lambda: enforcement(site, "chem/r")["state"] == "enforced")
    assert kube.running("phys") == {}


def test_an_outage_closes_its_nodes_and_gives_the_whole_notice(kube, site):
    old = kube.service("old", "n2")
    label = held(site, on="n1")
    site.ok("outage", pool="h100", name="fix", on="n[1-2]", duration="3h")
    before = int(time.time())
    site.ok("pool.set", pool="h100", lending=True)
    step(site)
    assert kube.tainted() == {"n1": "kept", "n2": "kept"} and kube.tickets("n1") == {}
    assert kube.fate("phys", "mine", label=label) is None
    due = leave_by(kube, old)
    assert before + HOUR <= due <= time.time() + HOUR
    assert enforcement(site)["state"] == "refused"
    assert enforcement(site, "site/fix")["state"] == "collecting"
    kube.until(lambda: time.time() > due - HOUR + 1)
    step(site)
    assert leave_by(kube, old) == due
    kube.remove("out", old)
    step(site)
    assert enforcement(site, "site/fix")["state"] == "enforced"


def test_idle_capacity_is_lent_and_taken_back(kube, site):
    label = held(site, **SIX)
    assert kube.fate("out", "unlent", node="n1", gpus=2, spec=BORROW) is None
    kube.pod("out", "sharer", label="open", node="n1", gpus=2)
    site.ok("pool.set", pool="h100", lending=True)
    step(site)
    kube.until(lambda: kube.running("out"))
    assert [kube.fate("out", f"b{i}", node="n1", gpus=2, spec=BORROW) for i in range(3)] == [
        "n1"] * 3
    step(site)
    assert enforcement(site)["state"] == "enforced" and list(leases(site)) == ["out/sharer"]
    assert kube.fate("phys", "mine", label=label, gpus=4) == "n1"
    assert len(kube.running("out")) == 2 and "sharer" in kube.running("out")
    site.ok("update", id="phys/r", lend=False)
    step(site)
    assert kube.tainted() == {"n1": "kept"}
    kube.until(lambda: list(kube.pods("out")) == ["sharer"])


# Installing, and faults


def test_check_names_the_workloads_that_would_be_turned_away(kube, site):
    assert "is missing; run 'earmark follow kubernetes --manifests" in kube.first_check
    assert site.run("follow", "kubernetes", "--check").stdout == "no setting is in the way\n"
    kube.await_guard(False)
    kube.service("pinned", None, spec={"nodeName": "n2"})
    kube.service("plain", "n3")
    kube.service("logs", "n1", "chem", "daemonsets", spec=EVERYTHING)
    kube.service("plugin", "n1", "phys", "daemonsets")
    findings = site.run("follow", "kubernetes", "--check", status=1).stderr.splitlines()
    assert len(findings) == 3
    assert "DaemonSet/logs in chem tolerates every taint" in findings[0]
    assert "DaemonSet/plugin in phys would not replace its pod" in findings[1]
    assert "ReplicaSet/pinned in out names its node" in findings[2]

    kube.call("PATCH", "namespaces/out", {"metadata": {"labels": {"earmark/exempt": "true"}}})
    kube.kubectl("apply", "-f", "-", text=site.run(
        "follow", "kubernetes", "--manifests", "--kubeconfig", kube.admin_config).stdout)
    try:
        assert site.run("follow", "kubernetes", "--check", status=1).stderr.splitlines() == [
            findings[1]]
        held(site, on="n1")
        kube.until(lambda: kube.refusal("chem", spec=EVERYTHING))
        old, = kube.pods("chem")
        kube.remove("chem", old)
        kube.until(lambda: set(kube.running("chem")) - {old})
    finally:
        kube.kubectl("apply", "-f", "-", text=kube.manifests)


def test_another_databases_reservations_are_left_alone(kube, site):
    held(site, nodes=1)
    marks = kube.marks()
    other = Site(site.folder, "other.db")
    other.now, other.env["KUBECONFIG"] = None, kube.config
    assert "from another database" in step(other, status=2) and kube.marks() == marks


def test_a_follower_may_be_killed_at_each_write(kube, site, relay):
    old = kube.service("old", "n1", spec={"terminationGracePeriodSeconds": 30})
    step(site)
    reserve(site, on="n1", force=True)

    def kill_at_each_write(*words):
        made = set()
        for rounds in itertools.count():
            def meddle(method, path, forward):
                reply = forward(path)
                if method != "GET" and path not in made:
                    made.add(path)
                    follower.kill()
                return reply

            relay.meddle = meddle
            follower = site.start("follow", "kubernetes", *words)
            follower.communicate()
            if follower.returncode == 0:
                return rounds
            assert follower.returncode == -signal.SIGKILL and rounds < 12
            assert enforcement(site)["state"] != "enforced"

    # The guard, the window, the tickets, the taint, the Event, the annotation and the eviction.
    assert kill_at_each_write("--once") == 7
    assert "deletionTimestamp" in kube.pods("out")[old]["metadata"]
    relay.meddle = lambda method, path, forward: forward(path)
    kube.remove("out", old)
    step(site)
    assert kube.fate("phys", "mine", label=enforcement(site)["reservation"], gpus=8) == "n1"
    assert enforcement(site)["state"] == "enforced"
    assert kill_at_each_write("--undo") == 4 and kube.marks() == {}
    assert kube.running("phys") == {"mine": "n1"}
    relay.meddle = lambda method, path, forward: forward(path)


def test_a_conflict_keeps_others_taints_and_a_pod_that_slips_in_is_seen(kube, site, relay):
    step(site)
    reserve(site, on="n1")
    theirs = {"key": "site/slow", "effect": "PreferNoSchedule"}
    statuses = []

    def meddle(method, path, forward):
        if (method, path) == ("PATCH", "/api/v1/nodes/n1") and not statuses:
            kube.fate("out", "slipped", node="n1")
            kube.call("PATCH", "nodes/n1", {"spec": {"taints": [theirs]}})
        reply = forward(path)
        statuses.extend([reply[0]] * ((method, path) == ("PATCH", "/api/v1/nodes/n1")))
        return reply

    relay.meddle = meddle
    step(site)
    assert statuses == [409, 200]
    assert kube.call("GET", "nodes/n1")["spec"]["taints"][0] == theirs and "n1" in kube.tainted()
    assert "out/slipped is in its way" in enforcement(site)["reason"]


def test_a_busy_server_is_waited_for_and_not_taken_for_a_budget(kube, site, relay):
    old = kube.service("old", "n1")
    step(site)
    reserve(site, on="n1", force=True)
    busy = {"/api/v1/nodes?limit=500", f"/api/v1/namespaces/out/pods/{old}/eviction"}

    def meddle(method, path, forward):
        if path not in busy:
            return forward(path)
        busy.remove(path)
        return 429, {"message": "Too many requests, please try again later."}

    relay.meddle = meddle
    assert f"evict pod out/{old}" in step(site, "--evict-budgeted")
    assert not busy and "DELETE" not in dict(relay.calls)


def test_pages_and_watches_are_followed_and_begun_anew_when_they_expire(kube, site, relay):
    for name in "abc":
        kube.fate("out", name)
    faults = {"continue=": (410, {"message": "The provided continue parameter is too old"})}

    def meddle(method, path, forward):
        for word in list(faults):
            if word in path and "/pods" in path:
                return faults.pop(word)
        return forward(path.replace("limit=500", "limit=2"))

    def listings():
        return relay.calls.count(("GET", "/api/v1/pods?limit=500"))

    relay.meddle = meddle
    with following(site):
        kube.until(lambda: set(leases(site)) == {"out/a", "out/b", "out/c"})
        assert listings() == 2 and site.ok("pool.list")["pools"][0]["nodes"] == 4
        kube.remove("out", "a")
        kube.fate("out", "d")
        kube.until(lambda: set(leases(site)) == {"out/b", "out/c", "out/d"})
        assert listings() == 2
        faults["watch=1"] = 200, {"type": "ERROR", "object": {"code": 410}}
        kube.until(lambda: listings() == 3)
        kube.remove("out", "b")
        kube.until(lambda: set(leases(site)) == {"out/c", "out/d"})


def test_certificates_token_files_and_exec_plugins_sign_in(kube, site, tmp_path):
    def openssl(*words):
        subprocess.run(["openssl", *words], cwd=tmp_path, check=True, capture_output=True)

    def encoded(path):
        return base64.b64encode(path.read_bytes()).decode()

    openssl("req", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout",
            "key", "-out", "request", "-subj", "/O=system:masters/CN=ann")
    openssl("x509", "-req", "-in", "request", "-CA", kube.ca, "-CAkey", kube.home / "tls.key",
            "-set_serial", "1", "-out", "crt")
    (tmp_path / "token").write_text(f"{kube.token}\n")
    plugin = tmp_path / "plugin"
    plugin.write_text('#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >"$0.info"\n'
                      '[ -e "$0.ran" ] || ANSWER=$1\ntouch "$0.ran"\nprintf %s "$ANSWER"\n')
    plugin.chmod(0o755)

    def exec_user(status):
        return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin",
                         "args": [json.dumps({"status": {"token": "stale"}})],
                         "env": [{"name": "ANSWER", "value": json.dumps({"status": status})}]}}

    cluster = {"server": kube.url, "certificate-authority-data": encoded(kube.home / "tls.crt")}
    for more, user, trouble in [
        ({}, {"client-certificate": "crt", "client-key": "key"}, None),
        ({}, {"client-certificate-data": encoded(tmp_path / "crt"),
              "client-key-data": encoded(tmp_path / "key")}, None),
        ({"tls-server-name": "kube-sandbox.test"}, {"tokenFile": "token"}, None),
        ({}, exec_user({"token": kube.token}), None),
        ({}, exec_user({"clientCertificateData": (tmp_path / "crt").read_text(),
                        "clientKeyData": (tmp_path / "key").read_text()}), None),
        ({}, {"token": "wrong"}, "doesn't accept the follower's credentials"),
        ({"certificate-authority-data": None}, {"token": kube.token}, "certificate"),
    ]:
        config = write_kubeconfig(tmp_path / "config", {**cluster, **more}, user)
        told = step(site, "--kubeconfig", config, status=3 if trouble else 0)
        assert (trouble or "") in told and kube.token not in told
    assert json.loads((tmp_path / "plugin.info").read_text())["kind"] == "ExecCredential"


def test_another_clusters_follower_shares_the_database(kube, site, tmp_path):
    other = tmp_path / "other"
    other.write_text("#!/bin/sh\nwhile read -r _; do echo '" + json.dumps({
        "ok": True, "cluster": "hpc", "nodes": [{"name": "c1"}], "jobs": [], "reservations": []})
        + "'; done\n")
    other.chmod(0o755)
    with following(site):
        kube.until(lambda: site.ok("pool.list")["pools"])
        site.run("follow", "exec", str(other), "--once")
        site.ok("reserve", pool="c", project="phys", name="there", nodes=1, duration="1h")
        site.run("reserve", "h100", "--project", "phys", "--nodes", "1", "--duration", "1h",
                 "--wait", "60s")
    assert len({pool["cluster"] for pool in site.ok("pool.list")["pools"]}) == 2
    assert enforcement(site, "phys/there")["state"] == "waiting" and len(kube.tainted()) == 1


@pytest.mark.exhaustive
def test_slurm_is_followed_beside_it(kube, slurm, site):
    theirs = site.ok("pool.list")["pools"][0]["pool"]
    other = site.start("follow", "slurm")
    try:
        with following(site):
            kube.until(lambda: site.ask("fit", pool="h100", duration="1h")["ok"])
            for pool in theirs, "h100":
                site.run("reserve", pool, "--project", "phys", "--name", pool, "--nodes", "1",
                         "--duration", "1h", "--wait", "60s",
                         *(["--users", "root"] if pool == theirs else []))
    finally:
        other.terminate()
        other.communicate()
    assert other.returncode == 0 and list(kube.tainted()) == ["n1"]
    assert enforcement(site, f"phys/{theirs}")["state"] == "enforced"


def test_an_api_server_that_restarts_is_followed_again(kube, site):
    """This comes last, since the scheduler and the controllers are slow to come back."""
    kube.fate("out", "old", node="n4")
    held(site, nodes=1)
    with following(site):
        kube.sandbox("crash")
        try:
            reserve(site, "second", nodes=1)
            assert "Kubernetes" in step(site, "--dry-run", status=3)
            assert enforcement(site, "phys/second")["state"] == "waiting"
            assert list(leases(site)) == ["out/old"]
        finally:
            kube.sandbox("revive")
        kube.until(lambda: enforcement(site, "phys/second")["state"] == "enforced")
    assert set(kube.tainted()) == {"n1", "n2"}
