"""The HTTP API: statuses, queries, pages, the feed, metrics, the log, and limits."""

import contextlib
import fcntl
import http.client
import json
import os
import random
import re
import select
import shlex
import socket
import sqlite3
import subprocess
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import DAY, EPOCH, HOUR, OPTIMISED, Site, utc, wait_for
from serving import Server, UnixConnection

LEASE = {"pool": "p", "project": "a", "nodes": 1, "duration": "1h"}
ODD_NAME = 'we"ird\\'


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A server for the tests that change nothing."""
    with Server(Site(tmp_path_factory.mktemp("api"))) as server:
        server.ok("pool.add", pool="p", nodes=10)
        server.ok("pool.add", pool=ODD_NAME, nodes=3)
        server.ok("lease", **{**LEASE, "nodes": 4}, name="x")
        yield server


@pytest.mark.parametrize("method, path, body, status, words", [
    ("POST", "/v1/check", {"pool": "p", "nodes": 7, "duration": 60}, 200, '"feasible":false'),
    ("POST", "/v1/lease", {**LEASE, "nodes": 7}, 409, '"offers":{"size":6'),
    ("POST", "/v1/lease", {**LEASE, "node": 7}, 400, "did you mean 'nodes'"),
    ("POST", "/v1/lease", {**LEASE, "name": "x"}, 400, "in use"),
    ("POST", "/v1/lease", {**LEASE, "pool": "q"}, 404, "no pool 'q'"),
    ("POST", "/v1/lease", {**LEASE, "op": "release"}, 400, "not the path's"),
    ("POST", "/v1/lease?dry_run=1", LEASE, 400, "in its body"),
    ("POST", "/v1/leese", LEASE, 400, "did you mean 'lease'"),
    ("POST", "/v1/%ff", {}, 400, "no operation"),
    ("POST", "/v1/pool.list", None, 200, '"pools"'),
    ("POST", "/v1/pool.list", b"\xef\xbb\xbf{}\r\n", 200, '"pools"'),
    ("POST", "/v1/list", b'{"pool":', 400, "not valid JSON"),
    ("POST", "/v1/list", b'{"pool":"\xff"}', 400, "not valid JSON"),
    ("POST", "/v1/list", b'{"pool":"p","pool":"p"}', 400, "duplicate"),
    ("POST", "/v1/list", [], 400, "must be a JSON object"),
    ("POST", "/v1/list", b"[" * 33, 400, "nested 32 deep"),
    ("POST", "/v1/list", {"project": '\\"' + "[" * 40}, 200, '"promises":[]'),
    ("POST", "/v1/check", {"changes": [{}] * 250000}, 400, "objects or lists"),
    ("GET", "/v1/show?id=a/x", None, 200, '"state":"active"'),
    ("GET", "/v1/list?all&pool=p&", None, 200, "a/x"),
    ("GET", "/v1/fit?pool=p&find=size&start=+2h&duration=3600", None, 200, '"size":10'),
    ("GET", "/v1/check?pool=p&changes=" + urllib.parse.quote('[{"nodes":7,"duration":60}]'), None,
     200, '"short_by":1'),
    ("GET", "/v1/list?pool=p&pool=q", None, 400, "twice"),
    ("GET", "/v1/list?pool=p%00q", None, 400, "not UTF-8"),
    ("GET", "/v1/release?id=a/x", None, 405, "use POST"),
    ("DELETE", "/v1/list", None, 405, "use POST or GET"),
    ("GET", "/v2/list", None, 404, "under /v1/"),
], ids=lambda value: str(value)[:30])
def test_statuses(shared, method, path, body, status, words):
    answer = shared.request(method, path, body)
    assert (answer.status, answer.json["ok"]) == (status, status == 200), answer.body
    assert words in answer.body.decode()
    assert answer.headers["Content-Type"] == "application/json"
    assert answer.headers["Cache-Control"] == "no-store"
    # A stranger's body is not waited for, so a long one may not all be sent.
    if len(str(body)) < 50_000:
        assert shared.request(method, path, body, token=None).status == 401


def test_a_path_does_not_end_at_a_nul(shared):
    """From 1.0.10 libmicrohttpd refuses it before earmark can, and not in JSON."""
    assert shared.request("POST", "/v1/clock%00x", {}).status == 400


def test_only_health_answers_a_stranger(shared):
    assert shared.request("GET", "/healthz", token=None).json == {"ok": True}
    for path in "/metrics", "/v1/openapi.json", "/v1/operations", "/nowhere":
        for token in None, "wrong":
            answer = shared.request("GET", path, token=token)
            assert answer.status == 401 and answer.headers["WWW-Authenticate"].startswith("Bearer")


def test_a_callers_clock_and_zone_are_their_own(shared):
    assert shared.ok("clock", now=EPOCH + DAY)["now"] == utc(EPOCH + DAY)
    assert shared.request("GET", "/v1/clock").json["now"] == utc(EPOCH)
    path = "/v1/clock?now=2027-04-01+09:00"
    assert shared.request("GET", path, headers={"Earmark-Zone": "Asia/Tokyo"}).json["now"] == (
        "2027-04-01T00:00:00Z")
    assert shared.request("GET", path, headers={"Earmark-Zone": "../passwd"}).status == 400


def test_metrics(shared):
    def read():
        text = shared.request("GET", "/metrics").body.decode()
        return {(sample.name, *sample.labels.values()): sample.value
                for family in text_string_to_metric_families(text) for sample in family.samples}

    assert shared.post("gantt", pool="q").status == 404
    wait_for(lambda: ("earmark_requests_total", "gantt", "404") in read())
    samples = read()
    assert samples["earmark_requests_total", "gantt", "404"] == 1
    assert samples["earmark_request_seconds_bucket", "gantt", "+Inf"] == samples[
        "earmark_request_seconds_count", "gantt"]
    assert samples["earmark_pool_nodes", "p", "leased"] == 4
    assert samples["earmark_pool_nodes", ODD_NAME, "free"] == 3
    assert samples["earmark_database_up", ] == 1


def test_a_log_line_a_request(server):
    server.request("GET", "/v1/list?pool=p", token=server.token("Ann Lee"))
    server.request("GET", "/a%0Ab", token=None)
    server.stop()
    lines = sorted(line.split() for line in server.log().splitlines())
    assert all(re.fullmatch(r"\d{4}-\S+Z \d+ \d+\.\d{3}ms", " ".join([line[0], *line[6:]]))
               for line in lines)
    assert sorted(line[1:6] for line in lines) == [
        ["127.0.0.1", "-", "GET", "/a%0Ab", "401"],
        ["127.0.0.1", "Ann%20Lee", "GET", "/v1/list", "200"]]


def paged(site, op, member, limit, **fields):
    items, cursor = [], None
    while True:
        page = site.ok(op, limit=limit, cursor=cursor, **fields)
        items += page[member]
        cursor = page["next_cursor"]
        assert len(page[member]) == limit if cursor else 0 < len(page[member]) <= limit
        if not cursor:
            return items


def test_pages_add_up_to_the_whole(either):
    choose = random.Random(1)
    for name in "q", "P", "p":
        either.ok("pool.add", pool=name, nodes=1000)
        either.ok("project.set", project=name, members=["x"])
        either.ok("token.add", user=choose.choice(["a", "B"]))
    for _ in range(40):
        made = either.ask("reserve", pool=choose.choice("pq"), project="a", nodes=1, duration=HOUR,
                          name=choose.choice("abcdeé"), start=EPOCH + choose.randrange(3) * HOUR)
        if not made["ok"]:
            either.ok("release", id=re.search(r"a/\w", made["message"])[0])
    for op, member, fields in [("list", "promises", {"all": True}), ("list", "promises", {}),
                               ("log", "entries", {}), ("pool.list", "pools", {}),
                               ("project.list", "projects", {}), ("token.list", "tokens", {})]:
        whole = either.ok(op, **fields)
        assert "next_cursor" not in whole
        for limit in 2, 3, 1000:
            assert paged(either, op, member, limit, **fields) == whole[member], op
        for cursor in "x", "5b5d", "5b6e756c6c5d":
            assert either.ask(op, cursor=cursor)["error"] == "invalid"

    whole, first = either.ok("list")["promises"], either.ok("list", limit=2)
    either.ok("release", id=whole[1]["id"], pool=whole[1]["pool"])
    assert either.ok("list", cursor=first["next_cursor"])["promises"] == whole[2:]


def test_the_feed_resumes_and_waits(either):
    either.ok("pool.add", pool="p", nodes=10)
    either.ok("pool.add", pool="q", nodes=10)
    with Server(either) as server, ThreadPoolExecutor() as threads:
        assert server.ok("feed") == {"ok": True, "entries": [], "seq": 2, "more": False}
        assert server.post("feed", after=3).status == server.post("feed", wait=301).status == 400
        for writer in server, either:
            waiting = threads.submit(server.ok, "feed", after=server.ok("feed")["seq"], wait=300,
                                     pool="p")
            wait_for(lambda: server.gauge("earmark_lingering_requests") == 1)
            writer.ok("lease", **{**LEASE, "pool": "q"})
            made = writer.ok("lease", **LEASE)
            assert [entry["id"] for entry in waiting.result()["entries"]] == [made["id"]]

        entries, page = [], {"seq": 0, "more": True}
        while page["more"]:
            page = server.ok("feed", after=page["seq"], limit=4)
            entries += page["entries"]
        assert entries == server.ok("log")["entries"] and len(entries) == 6

        waiting = threads.submit(server.ok, "feed", after=6, wait=300)
        wait_for(lambda: server.gauge("earmark_lingering_requests") == 1)
        server.stop()
        assert waiting.result()["entries"] == []


def test_on_the_real_clock_the_feed_tells_of_an_expiry_unprompted(site):
    site.now = None
    with Server(site) as server:
        assert "--test-clock" in server.ask("clock", now=EPOCH)["message"]
        server.ok("pool.add", pool="p", nodes=1)
        server.ok("lease", **{**LEASE, "duration": 1})
        assert [e["action"] for e in server.ok("feed", after=2, wait=100)["entries"]] == ["expire"]


def test_keys_are_forgotten_after_30_days(pool):
    first = pool.ok("lease", **LEASE, key="old")
    pool.now += 30 * DAY
    pool.ok("lease", **LEASE, key="newer")
    assert pool.ok("lease", **LEASE, key="old") == first
    pool.now += 1
    pool.ok("lease", **LEASE, key="newest")
    with sqlite3.connect(pool.db) as db:
        assert sorted(db.execute("SELECT request_key FROM request_key")) == [
            ("newer", ), ("newest", )]


def raw(server, data):
    url = urllib.parse.urlsplit(server.url)
    connection = socket.create_connection((url.hostname, url.port), timeout=60)
    connection.sendall(data)
    return connection


def head(server, *headers, path="/v1/list"):
    return "\r\n".join([f"POST {path} HTTP/1.1", "Host: x", f"Authorization: Bearer {server.admin}",
                        *headers, "", ""]).encode()


def status_of(connection):
    """None if the server hangs up without one."""
    with connection:
        try:
            line = connection.recv(12)
        except ConnectionError:
            return None
    return int(line[9:]) if line else None


def test_what_is_too_large_is_refused_unread(shared):
    assert status_of(raw(shared, head(shared, f"Content-Length: {2 ** 24 + 1}"))) == 413
    stranger = head(shared, "Content-Length: 65537").replace(b"emk_", b"bad_")
    assert status_of(raw(shared, stranger)) == 401
    chunks = (b"100000\r\n" + b" " * 2 ** 20 + b"\r\n") * 17 + b"0\r\n\r\n"
    assert status_of(raw(shared, head(shared, "Transfer-Encoding: chunked") + chunks)) == 413
    assert status_of(raw(shared, head(shared, "X: " + "x" * 16400))) in (431, None)
    assert shared.request("POST", "/v1/list", b"{}".ljust(2 ** 24)).status == 200


@pytest.mark.parametrize("size", [100, 65536, 65537, 200000])
def test_a_body_in_chunks_is_read_whole_on_either_side_of_a_pause(shared, size):
    body = b'{"pool":'.ljust(size - 11) + b'"no-such"} '
    parts = [body[first:first + 7000] for first in range(0, size, 7000)] + [b""]
    request = head(shared, "Transfer-Encoding: chunked") + b"".join(
        b"%x\r\n%s\r\n" % (len(part), part) for part in parts)
    assert status_of(raw(shared, request)) == 404
    assert status_of(raw(shared, request.replace(b"emk_", b"bad_"))) == 401


def test_requests_sent_together_are_answered_in_order(shared):
    paths = ["/v1/clock", "/v1/nothing", "/v1/list", "/v1/lease"] * 5
    requests = [head(shared, "Content-Length: 2", path=path) + b"{}" for path in paths]
    with raw(shared, b"".join(requests) + head(shared, "Connection: close")) as connection:
        answers = connection.makefile("rb").read()
    assert re.findall(rb"HTTP/1.1 (\d+)", answers) == [
        b"200", b"400", b"200", b"400"] * 5 + [b"200"]


@pytest.mark.parametrize("path", ["/v1/clock", "/v1/list"])
@pytest.mark.parametrize("size", [0, 100, 100000])
def test_a_caller_that_closes_its_own_side_is_answered(shared, path, size):
    for _ in range(10):
        body = b"{}".ljust(size)[:size]
        connection = raw(shared, head(shared, f"Content-Length: {size}", path=path) + body)
        connection.shutdown(socket.SHUT_WR)
        assert status_of(connection) == 200


def test_a_log_that_is_not_read_holds_nobody_up(site):
    site.program = OPTIMISED
    process = subprocess.Popen(site.command(["serve", "--listen", "0", "--test-clock"]), text=True,
                               env=site.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    try:
        url = urllib.parse.urlsplit(process.stdout.readline().split()[-1])
        connection = http.client.HTTPConnection(url.netloc, timeout=60)
        for _ in range(6000):  # each takes 250 bytes of the log
            connection.request("GET", "/" + "x" * 200)
            assert connection.getresponse().read()
    finally:
        process.terminate()
        log = process.communicate()[1]
    left_out = sum(map(int, re.findall(r"earmark: (\d+) requests are not logged", log)))
    assert left_out > 0 and left_out + log.count(" 401 ") == 6000


def test_a_server_whose_output_is_a_full_pipe_answers_and_stops(site):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    path = site.folder / "s"
    process = subprocess.Popen(site.command(["serve", "--listen", f"unix:{path}", "--test-clock"]),
                               env=site.env, stdout=writer, stderr=writer)

    def health():
        with contextlib.closing(UnixConnection(str(path))) as connection:
            with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
                connection.request("GET", "/healthz")
                return connection.getresponse().status

    try:
        wait_for(lambda: health() == 200)
        site.db.rename(site.folder / "aside")
        assert health() == 503  # of which it complains
        process.terminate()
        assert process.wait(120) == 0
    finally:
        process.kill()
        os.close(reader)
        os.close(writer)


def test_callers_that_hang_up_leave_nothing_behind(server):
    for path in ["/v1/clock", "/v1/list", "/v1/nothing"] * 30:
        raw(server, head(server, path=path)).close()
    assert server.ok("pool.list")["pools"]
    wait_for(lambda: server.gauge("earmark_connections") <= 2)


def test_large_bodies_share_so_much_room(shared):
    large = head(shared, f"Content-Length: {2 ** 24}", "Expect: 100-continue")
    held = [raw(shared, large) for _ in range(8)]
    assert all(connection.recv(12) == b"HTTP/1.1 100" for connection in held)
    assert status_of(raw(shared, large)) == 503
    assert shared.ok("list")
    for connection in held:
        connection.close()
    wait_for(lambda: status_of(raw(shared, large)) == 100)


@pytest.mark.parametrize("data", [
    b"\xff\x16\x03\r\n\r\n", b"GET\r\n\r\n", b"GET / HTTP/9.9\r\n\r\n",
    b"GET /healthz HTTP/1.1\r\nno colon\r\n\r\n",
    b"POST /v1/list HTTP/1.1\r\nHost: x\r\nContent-Length: -1\r\n\r\n",
    b"POST /v1/list HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n"])
def test_what_is_not_http(shared, data):
    assert status_of(raw(shared, data)) in (None, 400, 401, 413, 505)
    assert shared.ok("list")


def test_slow_requests_are_cut_off_and_hold_up_nobody(shared):
    silent = [raw(shared, b""), raw(shared, b"GET /hea")]
    dripping = [raw(shared, b"GET /healthz HTTP/1.1\r\nX: "),
                raw(shared, head(shared, "Content-Length: 60000"))]
    assert shared.ok("list") and not select.select(silent + dripping, [], [], 0)[0]
    for connection in dripping:
        while not select.select([connection], [], [], 0.5)[0]:
            connection.send(b" ")
    assert [status_of(connection) for connection in silent + dripping] == [None] * 4


def test_idle_connections_make_way(site):
    limited = site.folder / "limited"
    limited.write_text(f'#!/bin/sh\nulimit -n 100\nexec {shlex.quote(OPTIMISED)} "$@"\n')
    limited.chmod(0o755)
    with Server(site, program=limited) as server:
        idle = []
        for _ in range(150):
            idle.append(raw(server, b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"))
            assert idle[-1].recv(12) == b"HTTP/1.1 200"
        assert server.gauge("earmark_connections") == 50
        for connection in idle:
            connection.close()


def test_sigterm_finishes_what_is_under_way(server):
    body = json.dumps({**LEASE, "name": "last"}).encode()
    slow = raw(server, head(server, f"Content-Length: {len(body)}", "Expect: 100-continue",
                            path="/v1/lease"))
    assert slow.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    server.process.terminate()

    def refuses():
        try:
            raw(server, b"").close()
        except ConnectionError:
            return True

    wait_for(refuses)
    slow.sendall(body)
    assert status_of(slow) == 200
    server.stop()
    assert server.site.ok("show", id="a/last")["state"] == "active"


@pytest.mark.parametrize("options, words", [
    ("--listen host", "not like 127.0.0.1:7447"), ("--listen 65536", "not like"),
    ("--listen unix:", "a socket's path"), ("--tls-key k", "needs --tls-cert"),
    ("--tls-cert nowhere", "nowhere"), ("--proxy gateway", "not like 10.0.0.7"),
    ("--proxy-header X", "needs --proxy"), ("--now 5", "only with --test-clock"),
    ("--server http://127.0.0.1:1", "give --db")])
def test_bad_options(tmp_path, options, words):
    site = Site(tmp_path, program=OPTIMISED)
    site.now = None
    assert words in site.run("serve", *options.split(), status=2).stderr
    assert not site.db.exists()


def test_the_example_serves_on_each_address(site):
    example = re.search("Example: earmark serve (.*)", site.run("serve", "-h").stdout)[1]
    options = example.replace(":7447", ":0").replace("/run/earmark", str(site.folder)).split()
    with Server(site, *options, listen=":0") as server:
        assert server.url.startswith("http://127.0.0.1:")
        for _ in range(2):
            server.url = server.process.stdout.readline().split()[-1]
            assert server.ok("whoami")["user"] == "admin"
