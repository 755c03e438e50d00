#!/usr/bin/python3
"""Measures the follower's step on a large Kubernetes cluster.

    bench/kubernetes.py [--scale N] [--program PATH]

A stand-in for the API server replays 1,000 nodes of 9 kB and 30,000 pods of 5 kB, times the scale,
in pages. Like a real one it keeps a watch open for as long as it is asked to. There are 50
reservations, a day ahead. It runs once with pods that are mostly small, and once with pods that
each have whole cores, and so are each a lease.
"""

import argparse
import http.server
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

ROOT = Path(__file__).resolve().parent.parent
PAGE = 500
STEPS = 6
Object = dict[str, Any]


def managed(count: int) -> list[Object]:
    return [{"manager": "kubelet", "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": {
        "f:status": {f"f:member{i}": {".": {}, "f:value": {}} for i in range(count)}}}]


def node(number: int) -> Object:
    size = {"cpu": "63500m", "memory": "527961024Ki", "nvidia.com/gpu": "8", "pods": "110"}
    return {
        "metadata": {"name": f"g{number:05}", "resourceVersion": "1", "managedFields": managed(50),
                     "labels": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3",
                                **{f"feature.node.example/f{i}": "true" for i in range(40)}}},
        "spec": {},
        "status": {"capacity": size, "allocatable": size,
                   "conditions": [{"type": "Ready", "status": "True"}],
                   "images": [{"names": [f"example/image{i}@sha256:{'0' * 64}"], "sizeBytes": i}
                              for i in range(40)]}}


def pod(number: int, nodes: int, whole: bool) -> Object:
    place = number // nodes
    requests = ({"cpu": "2", "memory": "16Gi", "nvidia.com/gpu": "1"} if place < 6
                else {"cpu": "1" if whole else "250m", "memory": "512Mi"})
    kind = "DaemonSet" if place >= 27 and not whole else "ReplicaSet"
    return {
        "metadata": {"name": f"app{number // 10}-{number}", "namespace": f"team{number % 97}",
                     "uid": f"{number:036}", "resourceVersion": "1", "managedFields": managed(50),
                     "labels": {"app": f"app{number // 10}", "pod-template-hash": "5d9c7b6f4"},
                     "ownerReferences": [{"kind": kind, "name": f"{kind}{place}".lower(),
                                          "controller": True}]},
        "spec": {"nodeName": f"g{number % nodes:05}", "restartPolicy": "Always", "priority": 0,
                 "terminationGracePeriodSeconds": 30,
                 "tolerations": [{"key": "earmark/reserved", "operator": "Exists"}] * (
                     kind == "DaemonSet"),
                 "containers": [{"name": "main", "image": "example/app:1",
                                 "resources": {"requests": requests, "limits": requests},
                                 "env": [{"name": f"SETTING_{i}", "value": "x" * 30}
                                         for i in range(25)]}]},
        "status": {"phase": "Running", "startTime": "2026-01-01T00:00:00Z",
                   "conditions": [{"type": f"Condition{i}", "status": "True",
                                   "lastTransitionTime": "2026-01-01T00:00:00Z"}
                                  for i in range(5)]}}


def merge(target: Object, patch: Object) -> Object:
    merged = {**target, **{key: merge(target.get(key, {}), value) if isinstance(value, dict)
                           else value for key, value in patch.items()}}
    return {key: value for key, value in merged.items() if value is not None}


class Cluster(http.server.ThreadingHTTPServer):
    def __init__(self, nodes: int, whole: bool):
        super().__init__(("127.0.0.1", 0), Handler)
        names = ["kube-system", *(f"team{i}" for i in range(97))]
        lists = {"nodes": map(node, range(nodes)),
                 "pods": (pod(number, nodes, whole) for number in range(30 * nodes)),
                 "namespaces": ({"metadata": {"name": name, "uid": "0" * 36}} for name in names)}
        self.objects = {kind: {item["metadata"]["name"]: json.dumps(item) for item in items}
                        for kind, items in lists.items()}
        self.objects["poddisruptionbudgets"] = {}
        self.steps: list[float] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Cluster

    def log_message(self, *_: Any) -> None:
        pass

    def answer(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        kind, query = url.path.split("/")[-1], parse_qs(url.query)
        if "watch" in query:
            time.sleep(int(query["timeoutSeconds"][0]))
            return self.answer(200, "")
        if kind not in self.server.objects:
            return self.answer(404, "{}")
        first = int(query.get("continue", ["0"])[0])
        if kind == "nodes" and first == 0:
            self.server.steps.append(time.monotonic())
        items = list(self.server.objects[kind].values())
        more = {"continue": str(first + PAGE)} if first + PAGE < len(items) else {}
        self.answer(200, f'{{"metadata": {json.dumps({"resourceVersion": "1", **more})}, '
                         f'"items": [{",".join(items[first:first + PAGE])}]}}')

    def do_PATCH(self) -> None:
        kind, name = self.path.split("/")[3:5]
        patch = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        objects = self.server.objects[kind]
        objects[name] = json.dumps(merge(json.loads(objects[name]), patch))
        self.answer(200, objects[name])


def processor_time(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure(program: str, folder: Path, nodes: int, whole: bool) -> None:
    cluster = Cluster(nodes, whole)
    (folder / "config").write_text(
        "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, "
        f"cluster: {{server: 'http://127.0.0.1:{cluster.server_port}'}}}}]\n")
    env = {"EARMARK_DB": str(folder / "bench.db"), "KUBECONFIG": str(folder / "config")}

    def run(*words: str, text: str = "") -> str:
        start, used = time.monotonic(), sum(os.times()[2:4])
        subprocess.run([program, *words], env=env, check=True, input=text, encoding="utf-8",
                       capture_output=True)
        return (f"{time.monotonic() - start:.2f} s "
                f"({sum(os.times()[2:4]) - used:.2f} s of processor time)")

    print(f"{nodes} nodes and {30 * nodes} pods, {'all' if whole else 'a fifth'} with whole cores")
    once = "follow", "kubernetes", "--once"
    print(f"  the first step, on an empty database: {run(*once)}")
    run("batch", text="".join(
        json.dumps({"op": "reserve", "pool": "h100", "project": f"team{i}", "name": "r",
                    "nodes": max(nodes // 100, 1), "start": "+1d", "duration": "1d"}) + "\n"
        for i in range(50)))
    run(*once)
    print(f"  a step as a process of its own, which lists the pods: {run(*once)}")
    cluster.steps.clear()
    follower = subprocess.Popen([program, "follow", "kubernetes", "--interval", "1s"], env=env,
                                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    used: list[float] = []
    while len(used) < STEPS + 2:
        assert follower.poll() is None
        used += [processor_time(follower.pid)] * (len(cluster.steps) - len(used))
        time.sleep(0.02)
    peak = Path(f"/proc/{follower.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    follower.terminate()
    told = follower.communicate()[0].decode()
    walls = [b - a - 1 for a, b in zip(cluster.steps[1:], cluster.steps[2:])]
    print(f"  a follower that stays: median {statistics.median(walls):.2f} s, "
          f"most {max(walls):.2f} s ({(used[-1] - used[1]) / STEPS:.2f} s of processor time); "
          f"at most {int(peak) // 1024} MiB; {len(told.splitlines())} changes")
    cluster.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--program", default=str(ROOT / "build/earmark"))
    options = parser.parse_args()
    for whole in False, True:
        with tempfile.TemporaryDirectory() as folder:
            measure(options.program, Path(folder), round(1000 * options.scale), whole)


if __name__ == "__main__":
    main()
