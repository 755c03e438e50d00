"""Many requests at once: searches beside other work, races, and a database that goes away."""

import contextlib
import pathlib
import random
import re
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import DAY, EPOCH, HOUR, OPTIMISED, ROOT, Site, wait_for
from mishaps import Mishaps
from serving import Server

LEASE = {"project": "a", "nodes": 1, "duration": "1h"}


def contracts(count):
    """They take a while to plan, and all fit in 1,000 nodes."""
    return [{"op": "contract", "pool": "hard", "project": "bi", "nodes": 500, "gang": 1,
             "duration": 60 + number, "deadline": EPOCH + 300 * DAY} for number in range(count)]


def lingering(server):
    return server.gauge("earmark_lingering_requests")


def calendars(server):
    return server.gauge("earmark_calendars")


def test_questions_and_writes_share_one_copy_of_each_calendar(either):
    for name in "p", "hard":
        either.ok("pool.add", pool=name, nodes=1000)
    with Server(either) as server:
        server.ok("lease", pool="p", **LEASE)
        either.ok("lease", pool="hard", **LEASE)
        assert not server.ok("check", pool="p", nodes=1000, duration="1h")["feasible"]
        assert server.ask("lease", pool="hard", **{**LEASE, "nodes": 1000})["offers"]
        assert calendars(server) == 2
        for _ in range(2):
            server.ok("atomic", requests=contracts(12), dry_run=True)
            assert calendars(server) == 3


@pytest.mark.slow
def test_the_copy_of_a_slow_request_is_freed(pool):
    pool.ok("pool.add", pool="hard", nodes=1000)
    with Server(pool) as server:
        server.ok("atomic", requests=contracts(12))
        assert calendars(server) == 3
        wait_for(lambda: time.sleep(0.2) or calendars(server) == 2)
        server.ok("lease", pool="hard", **LEASE)
        assert server.ok("atomic", requests=contracts(12))
        assert server.ok("list") == pool.ok("list")


def test_a_write_does_not_store_what_time_did_for_a_question(server):
    """That would make a slow write to the other pool stale."""
    server.ok("pool.add", pool="q", nodes=1)
    server.ok("lease", pool="q", **LEASE)
    server.site.now += 2 * HOUR
    assert server.ok("list")["promises"] == []
    server.ok("lease", pool="p", **LEASE)
    with contextlib.closing(sqlite3.connect(server.site.db)) as db:
        assert db.execute("SELECT outcome FROM promise WHERE pool = 'q'").fetchall() == [(0,)]


GATED = {"pool": "hard", **LEASE, "project": "gated"}
# However quick the engine is, a brief budget allows neither so many rows nor an hourly rule. The
# number says which lookup of the group comes in the run with the full budget.
LONG_REQUESTS = {
    "a search": ("atomic", {"requests": [
        *contracts(3), *[{"op": "lease", **GATED, "project": "bi", "start": "+310d"}] * 600,
        {"op": "lease", **GATED}]}, 1),
    "a refusal": ("reserve", {**GATED, "nodes": 1001, "repeat": "FREQ=HOURLY;COUNT=3"}, 2),
}


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize("kind", LONG_REQUESTS)
def test_a_long_request_holds_up_nobody(pool, kind, dry_run):
    """It is made to stand still where it asks whether its user is in a group."""
    op, fields, lookup = LONG_REQUESTS[kind]
    pool.ok("pool.add", pool="hard", nodes="n[1-1001]")
    pool.ok("lease", pool="hard", **LEASE)
    pool.ok("project.set", project="bi", members=["ann"])
    pool.ok("project.set", project="gated", groups=["gate", "staff"])
    mishaps = Mishaps.upon(pool)
    mishaps.held = lookup
    with (Server(pool, "--proxy", "127.0.0.1", "--proxy-groups-header", "X-Groups") as server,
          ThreadPoolExecutor() as threads, contextlib.ExitStack() as stack):
        stack.callback(setattr, mishaps, "held", 0)
        long = threads.submit(server.request, "POST", f"/v1/{op}", {**fields, "dry_run": dry_run},
                              None, {"X-Remote-User": "ann", "X-Groups": "staff"})
        wait_for(lambda: mishaps.lookups == lookup or long.done())
        server.ok("lease", pool="p", **LEASE)
        server.ok("contract", pool="p", **LEASE, deadline="+1d")
        pool.ok("lease", pool="p", **LEASE)
        assert server.ok("check", pool="hard", nodes=1000, duration="1h")["feasible"]
        assert server.ok("forecast", pool="hard")["steps"][0]["free"] == 1000
        server.ok("lease", pool="hard", **LEASE)
        assert server.ask("lease", pool="hard", **{**LEASE, "nodes": 1000})["offers"]
        assert len(server.ok("list", pool="p")["promises"]) == 3
        assert not long.done() and lingering(server) == 1
        mishaps.held = 0
        reply = long.result().json
        assert reply["ok"] if op == "atomic" else reply["offers"], reply


@pytest.mark.parametrize("where", ["other", "hard"])
def test_a_search_takes_account_of_what_was_written_meanwhile(either, where):
    for name in "hard", "other":
        either.ok("pool.add", pool=name, nodes=1000)
    with Server(either) as server, ThreadPoolExecutor() as threads:
        search = threads.submit(server.ask, "atomic", requests=contracts(20), key="k")
        wait_for(lambda: search.done() or lingering(server) == 1)
        rival = either.ask("lease", pool=where, project="a", nodes=1000, duration="400d")
        granted = [search.result()["ok"], rival["ok"]]
        assert granted.count(True) == (2 if where == "other" else 1)
        assert server.ask("atomic", requests=contracts(20), key="k") == search.result()
        server.ok("reserve", pool="other", **LEASE, start="+500d")
        promises = either.ok("list")["promises"]
        assert server.ok("list")["promises"] == promises
        assert len({p["serial"] for p in promises}) == 20 * granted[0] + granted[1] + 1


@pytest.mark.parametrize("project", ["bi", "another"])
def test_a_search_takes_account_of_a_limit_across_the_site(site, project):
    for name in "hard", "other":
        site.ok("pool.add", pool=name, nodes=1000)
    site.ok("policy.set", project="bi", max_nodes=1000)
    with Server(site) as server, ThreadPoolExecutor() as threads:
        search = threads.submit(server.ask, "atomic", requests=contracts(20))
        wait_for(lambda: search.done() or lingering(server) == 1)
        rival = site.ask("lease", pool="other", project=project, nodes=1000, duration="400d")
        assert search.result()["ok"] + rival["ok"] == (1 if project == "bi" else 2)


def test_a_server_follows_what_others_do_to_pools_members_and_policies(site):
    choose = random.Random(0)
    with Server(site) as server:
        for _ in range(150):
            pool, project = choose.choice("pq"), choose.choice("ab")
            scope = choose.choice([{"pool": pool}, {}]) | choose.choice([{"project": project}, {}])
            op, fields = choose.choice([
                ("pool.add", {"pool": pool, "nodes": choose.choice([5, "n[1-4]"])}),
                ("pool.set", {"pool": pool, "headroom": choose.randrange(3)}),
                ("pool.remove", {"pool": pool, "force": choose.random() < 0.3}),
                ("project.set", {"project": project, "members": choose.choice([[], ["al"]])}),
                ("policy.set", {**scope, "max_nodes": choose.randint(1, 4)}),
                ("policy.remove", scope),
                ("lease", {**LEASE, "pool": pool, "project": project})])
            choose.choice([site, server]).ask(op, **fields)
            site.now += 300
            if choose.random() < 0.4:
                question = {**LEASE, "pool": pool, "nodes": 2, "as": "al", "dry_run": True}
                other = Site(site.folder, program=OPTIMISED)  # which loads afresh
                other.now = site.now
                assert server.ask("lease", **question) == other.ask("lease", **question)
                assert server.ok("pool.list") == other.ok("pool.list")
                other.restart()


def test_what_time_did_for_a_question_keeps_its_serials(site):
    """The renewed contract runs another stage, and makes a promise for that."""
    site.ok("pool.add", pool="p", nodes=4)
    site.ok("reserve", pool="p", project="b", name="wall", nodes=3, end="never")
    site.ok("contract", pool="p", project="a", arrival="+1h", deadline="+5h", mode="any",
            stages=[{"nodes": 3, "duration": 60}, {"cores": 1, "duration": HOUR}], prefer="early",
            repeat="FREQ=MONTHLY")
    site.ok("release", id="b/wall")
    site.now += 4 * 365 * DAY
    site.ok("list")
    site.ok("lease", pool="p", **LEASE)
    with contextlib.closing(sqlite3.connect(site.db)) as db:
        assert db.execute("SELECT serial FROM log WHERE serial > 0 GROUP BY serial "
                          "HAVING count(DISTINCT name) > 1").fetchall() == []
        assert db.execute("SELECT count(*) FROM log WHERE action = 'renew'").fetchone()[0]


def work(servers, token, seed):
    """Returns the ids that it was granted and has not released, by pool."""
    choose, held = random.Random(seed), set()
    for number in range(30):
        server, pool = choose.choice(servers), choose.choice(["count", "named", "yarn"])
        times = {"start": EPOCH + choose.randrange(1, 9) * HOUR, "duration": 2 * HOUR}
        op, fields = {
            "count": ("reserve", {"nodes": choose.randint(1, 4), **times}),
            "named": ("reserve", {**choose.choice([{"nodes": 2}, {"on": f"n{number % 8}"}]),
                                  **choose.choice([times, {**times, "repeat": "FREQ=DAILY;COUNT=3",
                                                           "tz": "Europe/Paris"}])}),
            "yarn": ("contract", {"nodes": 3, "duration": HOUR, "deadline": EPOCH + 6 * HOUR}),
        }[pool]
        request = {"pool": pool, "project": f"p{seed}", "key": f"{seed}-{number}", **fields}
        with ThreadPoolExecutor() as threads:
            first, second = threads.map(lambda each: each.post(op, token, **request),
                                        [server, choose.choice(servers)])
        assert first.status in (200, 409) and first.json == second.json
        if first.status == 200:
            held.add((pool, first.json["id"]))
            assert choose.choice(servers).ok("show", token, id=first.json["id"], pool=pool)
        if held and choose.random() < 0.4:
            pool, name = choose.choice(sorted(held))
            server.ok("release", token, id=name, pool=pool)
            held.remove((pool, name))
        path = choose.choice(["/metrics", "/healthz", "/", "/v1/list", "/v1/fit?pool=named",
                              "/v1/check?pool=count", "/v1/feed?after=0&wait=1s",
                              "/ws/v1/cluster/reservation/list?queue=yarn"])
        assert server.request("GET", path, token=token).status == 200
    return held


def race(site, program):
    for name, nodes in ("count", 12), ("named", "n[0-7]"), ("yarn", 10):
        site.ok("pool.add", pool=name, nodes=nodes)
    for seed in range(6):
        site.ok("project.set", project=f"p{seed}", members=["alice"])
    token = site.ok("token.add", user="alice")["token"]
    with (Server(site, program=program, token=token) as one,
          Server(site, program=program, token=token) as two, ThreadPoolExecutor(8) as threads):
        end = one.ok("feed")["seq"]
        waiting = threads.submit(one.ok, "feed", after=end, wait=300, pool="never")
        held = set().union(*threads.map(lambda seed: work([one, two], token, seed), range(6)))
        promises = site.ok("list")["promises"]
        assert one.ok("list")["promises"] == two.ok("list")["promises"] == promises
        one.stop()
        assert waiting.result()["entries"] == []
    assert {(promise["pool"], promise["id"]) for promise in promises} == held
    assert len({promise["pool"] for promise in promises}) == 3
    assert site.ok("conflicts")["conflicts"] == []


def test_racing_servers_are_clean_under_thread_sanitizer(either):
    suppressions = ROOT / "tests" / "tsan.supp"
    either.env["TSAN_OPTIONS"] = f"exitcode=99 suppressions='{suppressions}'"
    race(either, ROOT / "build" / "tests" / "earmark-tsan")


def test_no_file_keeps_state_of_its_own():
    """So threads can share only what those built with ThreadSanitizer hand them."""
    symbols = subprocess.run(["objdump", "-t", ROOT / "build" / "libinternals.a"], check=True,
                             capture_output=True, text=True).stdout
    variables = re.findall(r" O (\S+)\s+\w+ +(.*)", symbols)
    assert {name.split()[-1] for section, name in variables if "__compound_literal" not in name
            and not section.startswith((".rodata", ".data.rel.ro"))} == {
                "pq", "libcurl", "lock.0"}  # filled once by dynlib.c, under that lock


def test_503_while_the_database_is_away(site, postgres):
    site.env["EARMARK_DB"] = postgres.new_site()
    with Server(site) as server:
        server.ok("pool.add", pool="p", nodes=3)
        requests = [("check", {"pool": "p"}), ("list", {}), ("lease", {"pool": "p", **LEASE}),
                    ("contract", {"pool": "p", **LEASE, "deadline": "+1d"})]
        assert all(server.ok(op, **fields) for op, fields in requests)
        postgres.stop()
        for op, fields in requests:
            answer = server.post(op, **fields)
            assert (answer.status, answer.json["error"]) == (503, "unavailable")
            assert answer.headers["Retry-After"] and b"postgresql" not in answer.body
        assert server.request("GET", "/healthz", token=None).status == 503
        wait_for(lambda: "earmark: database postgresql://" in server.log())
        assert postgres.password not in server.log()
        postgres.start()
        assert all(server.ok(op, **fields) for op, fields in requests)
        assert len(server.ok("list")["promises"]) == 4


@pytest.mark.parametrize("op, more", [("lease", {}), ("contract", {"deadline": "+1h"})])
def test_a_write_that_is_not_stored_is_forgotten(server, op, more):
    request = {"pool": "p", **LEASE, "nodes": 10, **more, "key": "k"}
    with contextlib.closing(sqlite3.connect(server.site.db, isolation_level=None)) as db:
        db.execute("CREATE TRIGGER jam BEFORE UPDATE ON site BEGIN SELECT raise(FAIL, 'jam'); END")
        assert server.post(op, **request).status == 503
        assert server.ok("list")["promises"] == []
        db.execute("DROP TRIGGER jam")
    assert server.ok(op, **request)["serial"] == 1


def test_questions_are_answered_while_another_process_holds_the_lock(server):
    with (contextlib.closing(sqlite3.connect(server.site.db, isolation_level=None)) as db,
          ThreadPoolExecutor() as threads):
        db.execute("BEGIN IMMEDIATE")
        write = threads.submit(server.ok, "lease", pool="p", **LEASE)
        assert server.ok("check", pool="p")["feasible"] and server.ok("list")["promises"] == []
        db.execute("ROLLBACK")
        assert write.result()


def test_a_scraper_is_told_that_the_database_is_away(server):
    def scrape(token):
        return server.request("GET", "/metrics", token=token)

    good, revoked, new = map(server.token, ["good", "revoked", "new"])
    assert scrape(good).status == scrape(revoked).status == 200
    server.ok("token.revoke", user="revoked")
    assert scrape(revoked).status == 401
    db = pathlib.Path(server.site.db)
    aside = db.rename(db.with_name("aside"))
    assert re.findall(rb"^[^#].*", scrape(good).body, re.M) == [b"earmark_database_up 0"]
    assert [scrape(token).status for token in (revoked, new, "emk_x", None)] == [503] * 3 + [401]
    aside.rename(db)
    assert b"\nearmark_database_up 1\n" in scrape(good).body


def test_503_while_the_file_is_moved_away_or_replaced(server):
    db = pathlib.Path(server.site.db)
    aside = db.rename(db.with_name("aside"))
    for _ in "gone", "replaced":
        assert server.post("lease", pool="p", **LEASE).status == 503
        assert server.post("check", pool="p").status == 503
        assert server.request("GET", "/healthz", token=None).status == 503
        db.touch()
    wait_for(lambda: "was moved, removed or replaced" in server.log())
    aside.rename(db)
    assert server.ok("lease", pool="p", **LEASE)["serial"] == 1
