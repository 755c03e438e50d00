"""Each limit in docs/limits.md, from just beyond it and where that is cheap at it, under a cap on
memory and processor time. tests/test_api.py has those of the server's connections."""

import gzip
import json
import os
import resource

import pytest

from harness import DAY, HOUR, OPTIMISED, Site, seconds
from serving import Server

MIB = 1 << 20
MILLION = 10**6
POOLS = [{"op": "pool.add", "pool": "p", "nodes": "n[1-1000]", "cores": 4},
         {"op": "pool.add", "pool": "vast", "nodes": 10**5, "cores": MILLION}]


def capped(mebibytes=1024, processor_seconds=60):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (processor_seconds,) * 2)
    return cap


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, program=OPTIMISED)
    site.process = site.start("batch", preexec_fn=capped())
    for pool in POOLS:
        site.ok(**pool)
    yield site
    site.restart()


def request(op, **defaults):
    return lambda **fields: {"op": op, **defaults, **fields}


add = request("pool.add", pool="q", nodes=1)
reserve = request("reserve", pool="p", project="a", nodes=1, duration="1m")
sized = request("reserve", pool="vast", project="a", duration="1m")
contract = request("contract", pool="vast", project="a", deadline="+1d")
policy = request("policy.set", pool="p", project="a")


def importing(format, text, **more):
    return {"op": "import", "format": format, "text": text, **more}


def numbered(pattern, count):
    return "".join(pattern.format(number + 1) for number in range(count))


def spread(total, line):
    """Lines that name so many nodes in all."""
    return "".join(line.format(first, min(MILLION, total - first))
                   for first in range(0, total, MILLION))


def job(number):
    return {"project": "a", "name": f"j{number}", "cores": 1, "start": "-2h", "end": "-1h"}


# The limit, the request of a given size, and whether it is cheap to carry out at the limit.
LIMITS = {
    "name": (255, lambda n: reserve(name="x" * n), True),
    "node's name": (63, lambda n: add(nodes="x" * n), True),
    "hostlist": (MILLION, lambda n: add(nodes=f"m[1-{n}]"), True),
    "per_node": (MILLION, lambda n: sized(
        pool="p", per_node="n[1-1000]:0," * (n // 1000 - 1) + f"n[2-1000]:0,{'n1,' * (n % 2)}n1:1"),
        True),
    "digits": (18, lambda n: add(nodes=f"m[{'1' * n}]"), True),
    "memory": (1048576, lambda n: add(memory=f"{n}T"), True),
    "approval_above": (MILLION**2, lambda n: add(approval_above=n), True),
    "quota": (MILLION**2, lambda n: policy(quota={"core_hours": n, "window": "1d"}), True),
    "rate": (MILLION, lambda n: add(rate=n), True),
    "nodes": (10 * MILLION, lambda n: add(nodes=n), True),
    "nodes of a promise": (10 * MILLION, lambda n: reserve(pool="vast", nodes=n), False),
    "names in a life": (MILLION, lambda n: {"op": "pool.set", "pool": "p", "remove": "n[1-9]",
                                            "add": f"m[1001-{n}]"}, False),
    "nodes with parts": (MILLION, lambda n: {"op": "atomic", "requests": [
        add(nodes=n, cores=2), sized(pool="q", cores=1)]}, True),
    "cores of a node": (MILLION, lambda n: add(cores=n), True),
    "gpus": (MILLION, lambda n: add(gpus=n), True),
    "slots": (10**9, lambda n: sized(slots=n), True),
    "cores": (10**9, lambda n: sized(cores=n), True),
    "cores of a share": (10**11, lambda n: policy(pool="vast", owns_cores=n), True),
    "count": (120000, lambda n: reserve(repeat=f"FREQ=YEARLY;COUNT={n}"), True),
    "interval": (100000, lambda n: reserve(repeat=f"FREQ=DAILY;INTERVAL={n}"), True),
    "list of a rule": (31, lambda n: reserve(
        repeat="FREQ=YEARLY;BYYEARDAY=1" + numbered(",{}", n)), True),
    "note": (256 * 1024, lambda n: contract(nodes=1, duration=1, note="x" * n), True),
    "reason": (4096, lambda n: {"op": "atomic", "requests": [
        add(approval_above=0), reserve(pool="q", name="x", start="+1d", unprivileged=True),
        {"op": "reject", "id": "a/x", "reason": "x" * n}]}, True),
    "stages": (1000, lambda n: contract(stages=[{"nodes": 1, "duration": 1}] * n), True),
    "gangs": (200000, lambda n: contract(cores=n, gang=1, duration=1), True),
    "window": (3660, lambda n: policy(owns=1, window=n * DAY), True),
    "atomic": (10000, lambda n: {"op": "atomic", "requests": [{"op": "clock"}] * n}, True),
    "jobs": (10000, lambda n: {"op": "usage.add", "pool": "vast",
                               "jobs": list(map(job, range(n)))}, True),
    "page": (100000, lambda n: {"op": "list", "limit": n}, True),
    "wait": (300, lambda n: {"op": "feed", "after": 0, "wait": n}, True),
    "nodes of a slurm.conf": (MILLION, lambda n: importing(
        "slurm-conf", f"NodeName=m1\nNodeName=m[2-{n}]"), False),
    "kinds of node": (1000, lambda n: importing(
        "slurm-conf", numbered("NodeName=m{0} CPUs={0}\n", n)), True),
    "features": (4096, lambda n: importing(
        "slurm-conf", "NodeName=m Features=" + ("x" * 99 + ",") * (n // 100) + "y" * (n % 100)),
        True),
    "DownNodes": (10 * MILLION, lambda n: importing(
        "slurm-conf", "NodeName=m\n" + spread(n, "DownNodes=m[1-{1}]\n")), False),
    "Nodes": (10 * MILLION, lambda n: importing("scontrol", spread(
        n, "ReservationName=r{} StartTime=1903859200 Duration=5 Nodes=m[1-{}]\n")), False),
    "HOSTLIST": (10 * MILLION, lambda n: importing(
        "maui", "SRCFG[a] HOSTLIST=" + "n," * -(-n // 1000)), False),
}


def assert_invalid(site, asked, *words):
    reply = site.send(asked if isinstance(asked, str) else json.dumps(asked))
    assert reply.get("error") == "invalid", str(reply)[:500]
    assert all(word in reply["message"] for word in words), reply
    assert len(site.ok("log")["entries"]) == len(POOLS)


@pytest.mark.parametrize("name", LIMITS)
def test_at_a_limit_and_beyond(site, name):
    limit, of_size, cheap = LIMITS[name]
    assert_invalid(site, of_size(limit + 1), str(limit))
    if cheap:
        site.ok(**of_size(limit))


@pytest.mark.parametrize("beyond, words", [
    (reserve(start="1969-12-31T23:59:59Z"), "1970 to 9999"),
    (reserve(start="253402300800"), "1970 to 9999"),
    (add(nodes=11 * 9091, cores=MILLION), "100000000000 cores"),
    (sized(slots=10**5 + 1, slot={"cores": MILLION}), "100000000000 cores"),
    (reserve(repeat="FREQ=HOURLY;BYMINUTE=0,30"), "more often than hourly"),
    (reserve(repeat="FREQ=YEARLY;COUNT=999", start="1970-01-01", now="2060-01-01"), "100 years"),
    (contract(repeat="FREQ=HOURLY", deadline="+30m", mode="order",
              stages=[{"nodes": 1, "duration": 1}] * 12), "1000000 parts"),
    ({"op": "atomic", "requests": [{"op": "operations"}] * 1000}, "1000000 values"),
    ("[" * 2049, "depth"),
    (importing("csv", "title\n" * 100 + "pool,project,nodes,duration\n"), "no header"),
], ids=lambda value: value[:20] if isinstance(value, str) else "")
def test_beyond_a_limit(site, beyond, words):
    assert_invalid(site, beyond, words)


def test_the_horizon(site):
    assert site.ask(**sized(nodes=1, duration=None, end="2037-03-01T00:00:01Z"))[
        "reason"] == "horizon"
    site.ok(**sized(nodes=1, duration=None, end="2037-03-01T00:00:00Z"))


def test_the_most_occurrences_that_a_rule_can_give(site):
    site.ok(**reserve(pool="vast", name="hourly", repeat="FREQ=HOURLY"))
    last_day = site.now + 3652 * DAY
    shown = site.ok("show", id="a/hourly", start=last_day, end=last_day + DAY)
    assert [seconds(one["start"]) for one in shown["occurrences"]] == [
        *range(last_day, last_day + DAY, HOUR)]


def test_periods_of_usage(site):
    site.ok(**reserve())
    assert "limit of 100000 periods" in site.ask("usage", per="day", now="2302-01-01")["message"]


def test_rows_of_usage(site):
    site.ok("atomic", requests=[sized(nodes=1, duration="3650d")] * 274)
    reply = site.ask("usage", by="promise", per="day", now="2037-03-01")
    assert "limit of 1000000 rows" in reply["message"]


def test_the_size_of_a_request(site):
    line = '{"op":"clock"%s}'
    assert site.send(line % (" " * (16 * MIB - 14)))["ok"]
    assert_invalid(site, line % (" " * (16 * MIB - 13)), "16 MiB")


def refusal_of(site, *words):
    return site.run(*words, status=2, preexec_fn=capped()).stderr


def test_the_size_of_files(site):
    main, part = site.folder / "slurm.conf", site.folder / "part.conf"
    main.write_text("#" * (16 * MIB + 1))
    for words in (["import", "csv"], ["import", "slurm-conf"], ["config", "apply"]):
        assert "16 MiB" in refusal_of(site, *words, main)
    part.write_text("#" * MIB)
    main.write_text("Include part.conf\n" * 16)
    assert "16 MiB" in refusal_of(site, "import", "slurm-conf", main)
    part.write_text("")
    main.write_text("NodeName=m\n" + "Include part.conf\n" * 1001)
    assert "1000 Includes" in refusal_of(site, "import", "slurm-conf", main)
    main.write_text("NodeName=m\n" + "Include part.conf\n" * 1000)
    site.run("import", "slurm-conf", main)


def test_an_include_that_would_grow_out_of_all_bounds(site):
    main = site.folder / "slurm.conf"
    main.write_text(f"ClusterName={'c' * MIB}\nInclude {'%c' * MIB}\n")
    assert "was not read" in refusal_of(site, "import", "slurm-conf", main)


def test_the_size_of_a_trace(site):
    trace = site.folder / "trace"
    trace.write_text(";" * (MIB + 1) + "\n")
    assert "1 MiB" in refusal_of(site, "replay", trace)
    trace.write_text(";" * MIB + "\n")
    assert "no jobs" in refusal_of(site, "replay", trace)


@pytest.mark.skipif("EARMARK_TEST_HUGE" not in os.environ,
                    reason="skipped: it needs 2 GB of memory; set EARMARK_TEST_HUGE")
def test_the_jobs_of_a_trace(site):
    trace, line = site.folder / "trace", b"1 0 0 1 1 0 0 1 1\n"
    trace.write_bytes(gzip.compress(line * 10**5, 1) * 500 + gzip.compress(line))
    done = site.run("replay", trace, status=2, preexec_fn=capped(4096, 300), timeout=None)
    assert "line 50000001: the trace has more than the limit of 50000000 jobs" in done.stderr


SHEET = "pool,project,duration,slots,slot\np,a,1h,1,"


@pytest.mark.parametrize("make, words", [
    (lambda: importing("csv", SHEET + "a" + " " * 8 * MIB + "b"), "field=value"),
    (lambda: importing("csv", SHEET + numbered(" a{}=1", 200000)), "unknown field"),
    (lambda: sized(pool="p", per_node="n1:0," * 400000 + "n2:5"), "room for"),
    (lambda: {"op": "config.apply", "text": "\n" * 2 * MIB + "?"}, "not a [section]"),
], ids=["blanks", "pairs", "shares", "lines"])
def test_long_text_is_answered_within_the_caps(site, make, words):
    """Each is too long for that if what has been read is gone through again for every item."""
    assert_invalid(site, make(), words)


@pytest.mark.parametrize("limit, of_size", [
    (32, lambda n: "[" * (n - 1) + "]" * (n - 1)),
    (250000, lambda n: "[" + "{}," * (n - 3) + "{}]"),
    (2 * MILLION, lambda n: "[" + "1," * n + "1]"),
], ids=["depth", "containers", "values"])
def test_the_shape_of_a_body(site, limit, of_size):
    with Server(site) as server:
        reply = server.request("POST", "/v1/clock", b'{"x":%s}' % of_size(limit + 1).encode())
    assert reply.status == 400 and str(limit) in reply.json["message"], reply.json
