"""A real Kubernetes control plane, a stand-in for its kubelets, and a relay that can misbehave."""

import fcntl
import http.client
import http.server
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import ROOT, seconds, utc

VERSION = os.environ.get("EARMARK_TEST_KUBERNETES", "1.34")
NAMESPACES = "phys", "chem", "out"
GPU = "nvidia.com/gpu"
TOLERATION = {"key": "earmark/reserved", "operator": "Exists"}


def programs():
    """Installs them once, in the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "earmark"
    prefix = cache / f"kubernetes-{VERSION}"
    if not (prefix / "whole").exists() and not shutil.which("micromamba"):
        pytest.skip("skipped: Kubernetes comes from conda-forge, and there is no micromamba")
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "whole").exists():
            subprocess.run(["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge",
                            f"kubernetes-server={VERSION}", f"kubernetes-client={VERSION}", "etcd"],
                           check=True, timeout=600)
            (prefix / "whole").touch()
    return prefix / "bin"


def write_kubeconfig(path, cluster, user):
    path.write_text(json.dumps({
        "current-context": "c", "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}]}))
    return str(path)


def container(cpu="1", memory="1Gi", gpus=0, name="c", **limits):
    return {"name": name, "image": "none", "resources": {
        "limits": {"cpu": cpu, "memory": memory, **({GPU: gpus} if gpus else {}), **limits}}}


def template(label=None, node=None, labels=(), spec=(), **size):
    return {
        "metadata": {"labels": {**({"earmark/reservation": label} if label else {}),
                                **dict(labels)}},
        "spec": {"containers": [container(**size)], "terminationGracePeriodSeconds": 1,
                 **({"nodeSelector": {"kubernetes.io/hostname": node}} if node else {}),
                 **dict(spec)}}


class Refused(Exception):
    pass


class Kube:
    """Pods are made by `tenant`, who has the stock role `edit`."""

    def __init__(self):
        self.env = {**os.environ, "PATH": f"{programs()}:{os.environ['PATH']}"}
        self.folder = Path(tempfile.mkdtemp(prefix="earmark-kube-"))
        self.home = self.folder / "sandbox"
        self.sandbox("start")
        settings = dict(word.split("=", 1) for word in self.sandbox("env").split())
        self.url, self.ca, self.admin = (settings[f"KUBE_{key}"] for key in ("URL", "CA", "TOKEN"))
        self.admin_config = settings["KUBE_CONFIG"]
        self.tls = ssl.create_default_context(cafile=self.ca)
        self.local = threading.local()

    def sandbox(self, verb):
        return subprocess.run([ROOT / "scripts/kube-sandbox", verb, self.home], env=self.env,
                              check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout

    def close(self):
        self.sandbox("stop")
        shutil.rmtree(self.folder)

    def kubectl(self, *words, text=None):
        return subprocess.run(
            ["kubectl", "--kubeconfig", self.admin_config, "--cache-dir", self.folder / "cache",
             *words], input=text, env=self.env, check=True, stdout=subprocess.PIPE,
            encoding="utf-8").stdout

    def send(self, method, path, body, headers):
        for last in False, True:
            if not getattr(self.local, "connection", None):
                self.local.connection = http.client.HTTPSConnection(
                    urlsplit(self.url).netloc, context=self.tls, timeout=60)
            try:
                self.local.connection.request(method, path, body, headers)
                reply = self.local.connection.getresponse()
                return reply.status, reply.read()
            except (OSError, http.client.HTTPException):
                self.local.connection = None
                if last:
                    raise

    def call(self, method, path, body=None, user=None):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        status, text = self.send(
            method, path if path.startswith("/") else f"/api/v1/{path}", body and json.dumps(body),
            {"Authorization": f"Bearer {self.admin}", "Content-Type": f"application/{kind}",
             **({"Impersonate-User": user} if user else {})})
        reply = json.loads(text)
        if status >= 300:
            raise Refused(reply["message"])
        return reply

    def items(self, path):
        return {item["metadata"]["name"]: item for item in self.call("GET", path)["items"]}

    def install(self, manifests):
        self.manifests = manifests
        self.kubectl("apply", "-f", "-", text=manifests)
        for name in NAMESPACES:
            self.call("POST", "namespaces", {"metadata": {"name": name}})
        self.kubectl("create", "clusterrolebinding", "edit", "--clusterrole=edit", "--user=tenant")
        self.token = self.call("POST", "namespaces/earmark/serviceaccounts/follower/token",
                               {"spec": {"expirationSeconds": 86400}})["status"]["token"]
        self.config = write_kubeconfig(
            self.folder / "follower", {"server": self.url, "certificate-authority": self.ca},
            {"token": self.token})
        self.await_mutation(True)
        self.until(lambda: "has no reservation" in self.refusal("phys", label="nothing"))

    def await_mutation(self, wanted):
        def mutates():
            try:
                pod = self.pod("phys", "trial", dry=True,
                               spec={"priorityClassName": "earmark-borrow"})
            except Refused:
                return None
            return "earmark/reserved" in json.dumps(pod["spec"])
        self.until(lambda: mutates() == wanted)

    def await_guard(self, wanted):
        self.until(lambda: bool(self.refusal("out", spec={"nodeName": "n1"})) == wanted)

    def pod(self, namespace, name, dry=False, metadata=(), **more):
        body = template(**more)
        body["metadata"].update(metadata, name=name)
        return self.call("POST", f"namespaces/{namespace}/pods" + "?dryRun=All" * dry, body,
                         "tenant")

    def refusal(self, namespace, **more):
        try:
            self.pod(namespace, "trial", dry=True, **more)
        except Refused as refused:
            return str(refused)
        return ""

    def workload(self, kind, namespace, name, settings=(), **more):
        body = template(labels={"app": name}, **more)
        spec = {"template": body, "selector": {"matchLabels": {"app": name}}, **dict(settings)}
        if kind == "jobs":
            body["spec"]["restartPolicy"] = "Never"
            del spec["selector"]
        self.call("POST", f"/apis/{'batch' if kind == 'jobs' else 'apps'}/v1/namespaces/"
                  f"{namespace}/{kind}", {"metadata": {"name": name}, "spec": spec})

    def service(self, name, node, namespace="out", kind="replicasets", **more):
        """A pod that has a controller, once it runs. Returns its name."""
        self.workload(kind, namespace, name, node=node, **more)
        return self.until(lambda: next(
            (pod for pod, on in self.running(namespace).items()
             if pod.startswith(f"{name}-") and on), None))

    def budget(self, app, namespace="out"):
        self.call("POST", f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets", {
            "metadata": {"name": app},
            "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}})

    def pods(self, namespace):
        return self.items(f"namespaces/{namespace}/pods")

    def running(self, namespace):
        return {name: pod["spec"]["nodeName"] for name, pod in self.pods(namespace).items()
                if pod["status"]["phase"] == "Running"}

    def fate(self, namespace, name, **more):
        """Makes a pod, and returns its node; or None, having deleted it, if it can't have one."""
        self.pod(namespace, name, **more)

        def decided():
            pod = self.pods(namespace)[name]
            is_refused = any(condition.get("reason") == "Unschedulable"
                             for condition in pod["status"].get("conditions", []))
            if pod["status"]["phase"] == "Running" or (
                    is_refused and not pod["status"].get("nominatedNodeName")
                    and "nodeName" not in pod["spec"]
                    and "preemption:" in json.dumps(pod["status"])):
                return pod
        node = self.until(decided)["spec"].get("nodeName")
        if not node:
            self.remove(namespace, name)
        return node

    def remove(self, namespace, name):
        self.call("DELETE", f"namespaces/{namespace}/pods/{name}?gracePeriodSeconds=0")

    def kubelet(self):
        """Starts the pods that are bound, and removes those whose grace is over."""
        for pod in self.call("GET", "pods?fieldSelector=spec.nodeName!%3D")["items"]:
            metadata = pod["metadata"]
            path = f"namespaces/{metadata['namespace']}/pods/{metadata['name']}"
            try:
                if "deletionTimestamp" in metadata:
                    if seconds(metadata["deletionTimestamp"]) <= time.time():
                        self.call("DELETE", f"{path}?gracePeriodSeconds=0")
                elif pod["status"]["phase"] == "Pending":
                    self.call("PATCH", f"{path}/status", {"status": {
                        "phase": "Running", "startTime": utc(time.time()),
                        "conditions": [{"type": "Ready", "status": "True"}]}})
            except Refused as refused:
                assert "not found" in str(refused)

    def until(self, condition, limit=90):
        deadline = time.monotonic() + limit
        pause = 0.05
        while True:
            self.kubelet()
            if result := condition():
                return result
            assert time.monotonic() < deadline
            time.sleep(pause := min(pause * 1.5, 0.4))

    def tickets(self, node):
        status = self.call("GET", f"nodes/{node}")["status"]
        assert status["capacity"] == status["allocatable"]
        return {name.removeprefix("earmark/"): int(value.replace("k", "000"))
                for name, value in status["allocatable"].items() if name.startswith("earmark/")}

    def tainted(self):
        return {name: taint["value"] for name, node in self.items("nodes").items()
                for taint in node["spec"].get("taints", []) if taint["key"] == "earmark/reserved"}

    def marks(self):
        """All that a follower can leave in the cluster."""
        marks = {(name, key): value
                 for kind in ("nodes", "namespaces", "pods")
                 for name, item in self.items(kind).items()
                 for part in (item["metadata"].get("annotations", {}),
                              item["status"].get("capacity", {}),
                              item["status"].get("allocatable", {}))
                 for key, value in part.items() if key.startswith("earmark/")}
        guard = self.call("GET", "/apis/admissionregistration.k8s.io/v1/"
                          "validatingadmissionpolicybindings/earmark-guard")
        return {**marks, **self.tainted(),
                **({"guard": "on"} if guard["spec"]["validationActions"] == ["Deny"] else {})}

    def events(self, namespace, pod):
        return [event["reason"] for event in self.items(
            f"namespaces/{namespace}/events?fieldSelector=source%3Dearmark").values()
            if event["involvedObject"]["name"] == pod]

    def reset(self):
        self.call("DELETE", "/apis/apps/v1/namespaces/kube-system/daemonsets")
        for namespace in NAMESPACES:
            for kind in ("apps/v1/{}/replicasets", "apps/v1/{}/daemonsets", "batch/v1/{}/jobs",
                         "policy/v1/{}/poddisruptionbudgets"):
                self.call("DELETE", "/apis/" + kind.format(f"namespaces/{namespace}")
                          + "?propagationPolicy=Background")
            self.call("PATCH", f"namespaces/{namespace}",
                      {"metadata": {"labels": {"earmark/exempt": None}}})

        def is_empty():
            pods = self.call("GET", "pods")["items"]
            for namespace in {pod["metadata"]["namespace"] for pod in pods}:
                self.call("DELETE", f"namespaces/{namespace}/pods?gracePeriodSeconds=0")
            return not pods
        self.until(is_empty)
        for name in self.items("nodes"):
            if name not in ("n1", "n2", "n3", "n4"):
                self.call("DELETE", f"nodes/{name}")
                continue
            self.call("PATCH", f"nodes/{name}", {"spec": {"unschedulable": None, "taints": None}})
            self.call("PATCH", f"nodes/{name}/status",
                      {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})


class Relay(http.server.ThreadingHTTPServer):
    """Stands between the follower and the API server. `meddle(method, path, forward)` gives each
    status and body, and forward(path) is the server's own."""

    def __init__(self, kube):
        relay = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def log_message(self, *_):
                pass

            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                relay.calls.append((self.command, self.path))
                status, text = relay.meddle(self.command, self.path, lambda path: kube.send(
                    self.command, path, body, {"Authorization": f"Bearer {kube.token}",
                                               "Content-Type": self.headers["Content-Type"]}))
                text = text if isinstance(text, bytes) else json.dumps(text).encode() + b"\n"
                self.send_response(status)
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

            do_GET = do_PATCH = do_POST = do_DELETE = answer

        super().__init__(("127.0.0.1", 0), Handler)
        self.calls = []
        self.meddle = lambda method, path, forward: forward(path)
        self.config = write_kubeconfig(kube.folder / "relay",
                                       {"server": f"http://127.0.0.1:{self.server_port}"}, {})
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, *_):
        """A follower that is killed hangs up."""
