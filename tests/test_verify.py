"""`verify`, on a site whose rows are damaged in each way. test_acceptance.py runs it on sound ones.
"""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

import postgres
from harness import DAY, EPOCH, HOUR, PLAIN_BUILD, ROOT, Site
from serving import Server

NOW = EPOCH + DAY
LATER = EPOCH + 7 * DAY


def furnish(site):
    site.ok("pool.add", pool="p", nodes="n[1-4]", cores=4, rate=1)
    site.ok("pool.add", pool="q", nodes=4)
    site.ok("policy.set", pool="q", project="a", max_nodes=4)
    site.ok("lease", pool="q", project="a", name="past", nodes=2, duration="3h")
    site.ok("reserve", pool="q", project="a", name="begun", nodes=2, duration="1h")
    site.ok("lease", pool="q", project="a", name="grown", nodes=1, end=LATER - DAY)
    site.now = NOW
    site.ok("update", id="a/grown", nodes=2)
    site.ok("reserve", pool="p", project="a", name="cores", on="n1", cores=2, end=LATER)
    site.ok("lease", pool="p", project="a", name="inside", cores=1, end=LATER,
            reservation="a/cores")
    site.ok("lease", pool="p", project="b", name="beside", on="n1", cores=2, end=LATER)
    site.ok("reserve", pool="p", project="b", name="pinned", on="n2", start=LATER, duration="1h")
    site.ok("reserve", pool="p", project="c", name="floats", nodes=1, start=LATER, duration="1h")
    site.ok("reserve", pool="q", project="c", name="daily", nodes=1, start=LATER + DAY,
            duration="1h", repeat="FREQ=DAILY;COUNT=3")
    site.ok("contract", pool="q", project="d", name="job", arrival=LATER, deadline=LATER + 9 * HOUR,
            mode="order_no_gap", prefer="early",
            stages=[{"nodes": 2, "duration": "1h"}, {"nodes": 1, "duration": "1h"}])
    site.restart()


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("furnished"))
    furnish(site)
    return site.db


@pytest.fixture
def sound(site, furnished):
    shutil.copy(furnished, site.db)
    site.now = NOW
    return site


def execute(site, sql):
    with closing(sqlite3.connect(site.db)) as db:
        db.executescript(sql)


def table(*rows):
    """An SQL blob, packed as docs/ describes."""
    blob = [len(rows[0])]
    for row, above in zip(rows, [[0] * len(rows[0]), *rows]):
        for step in map(int.__sub__, row, above):
            folded = 2 * step if step >= 0 else -2 * step - 1
            while folded >= 128:
                blob.append(folded % 128 + 128)
                folded //= 128
            blob.append(folded)
    return f"x'{bytes(blob).hex()}'"


def serial(name):
    return f"(SELECT serial FROM promise WHERE name = '{name}')"


def detail(name, change):
    return f"UPDATE detail SET {change} WHERE serial = {serial(name)};"


def placed(name, first, stop):
    return detail(name, f"placement = {table([LATER, LATER + HOUR, first, stop, 1])}")


def daily(*starts, hours=1):
    """Occurrences, in days after the first."""
    times = [LATER + int((1 + day) * DAY) for day in starts]
    return detail("daily", f"spans = {table(*([t, t + hours * HOUR, 1, t] for t in times))}")


def planned(*waves):
    """Each is its hours, count and stage."""
    rows = [[LATER + start * HOUR, LATER + end * HOUR, *rest] for start, end, *rest in waves]
    return detail("job", f"plan = {table(*rows)}")


DAMAGE = [
    ("DROP INDEX promise_open", "database", None, "the index promise_open is missing"),
    ("INSERT INTO site SELECT * FROM site", "rows", None, "'site' has 2 rows"),
    ("UPDATE site SET last_serial = 8", "rows", "c/daily", "a new promise will overwrite it"),
    ("UPDATE site SET last_seq = 99", "log", None, "last_seq in the table 'site' is 99"),
    ("UPDATE site SET clock = 0", "log", None, "the clock in the table 'site' is earlier"),
    ("DELETE FROM log WHERE seq = 3", "log", None, "from entry 2 to entry 4"),
    ("DELETE FROM log WHERE name = 'floats'", "log", "c/floats", "no entry that made it"),
    ("UPDATE log SET was_nodes = 3 WHERE action = 'update'", "log", "a/grown",
     "starts from a size of 3"),
    ("UPDATE pool SET nodes = 9 WHERE name = 'q'", "log", None,
     "its row has 9 nodes, but the log last gave it 4"),
    ("UPDATE pool SET nodes = 1 WHERE name = 'q'", "conflicts", None, "no force, outage or other"),
    ("UPDATE pool SET removed_at = 1 WHERE name = 'q'", "rows", "a/grown", "pool does not exist"),
    ("UPDATE pool SET rate = 7 WHERE name = 'p'", "rows", None, "not the last one in the table"),
    ("DELETE FROM pool WHERE name = 'q'", "rows", "a/past", "its pool has no row"),
    ("UPDATE policy SET pool = 'z'", "rows", None, "a policy for it, but there is no such pool"),
    ("UPDATE began SET pool = 'z'", "rows", None, "there has never been such a pool"),
    ("UPDATE promise SET nodes = 3 WHERE name = 'grown'", "log", "a/grown",
     "its row has a size of 3 from Mon 2027-03-01 00:00 UTC"),
    ("UPDATE promise SET outcome = 3 WHERE name = 'floats'", "log", "c/floats",
     "it is cancelled, but the log unfinished"),
    ("UPDATE promise SET project = 'z' WHERE name = 'grown'", "log", "z/grown", "its pool, id"),
    ("UPDATE promise SET nodes = -1 WHERE name = 'grown'", "rows", "a/grown",
     "can't have written, so its pool can't be used"),
    ("UPDATE promise SET name = 'beside' WHERE name = 'pinned'", "rows", "b/beside",
     "two unfinished promises have this id"),
    ("DELETE FROM promise WHERE name = 'grown'", "log", None, "serial 3 has no row"),
    ("DELETE FROM promise WHERE name = 'floats'", "rows", None, "'detail' has a row for the"),
    (detail("inside", "reservation = 'a/other'"), "rows", None, "names the reservation 'a/other'"),
    (detail("floats", "placement = x'05ff'"), "rows", "c/floats", "can't have written"),
    ("DELETE FROM meter WHERE serial = 1", "meter", "a/past",
     "the meter has 0 core-hours for it, but by the log it held 6 core-hours"),
    ("UPDATE meter SET cores = -2 WHERE serial = 3", "meter", "a/grown", "it held 24 core-hours"),
    (f"UPDATE meter SET end_at = {LATER} WHERE serial = 1", "meter", None, "no time that it had"),
    ("UPDATE meter SET serial = 77 WHERE serial = 1", "rows", None, "charges a for the serial 77"),
    ("UPDATE meter SET project = 'b' WHERE serial = 1", "rows", "a/past", "under b as leased"),
    (placed("floats", 1, 2), "nodes", None, "n2 can't hold all of b/pinned, c/floats"),
    (placed("floats", 2, 4), "nodes", "c/floats", "1 more than its size"),
    (placed("floats", 7, 8), "nodes", "c/floats", "node number 7, which is not in the pool"),
    (placed("pinned", 3, 4), "nodes", "b/pinned", "on n4, outside what it is pinned to"),
    (detail("floats", "placement = NULL"), "nodes", "c/floats", "it has no place for 1"),
    (detail("beside", f"core_ids = {table([1, 3, 1])}"), "cores", None,
     "core 1 of n1 is held more than once, by a/cores, b/beside"),
    (detail("beside", f"core_ids = {table([2, 3, 1])}"), "cores", "b/beside",
     "the IDs of 1 core on n1, where it is placed with 2"),
    (detail("beside", f"core_ids = {table([4, 6, 1])}"), "cores", "b/beside", "2 cores on n2"),
    (daily(0, 2), "series", "c/daily", "Wed 2027-03-10 00:00 UTC, which is neither stored nor"),
    (daily(0, 0.5, 1, 2), "series", "c/daily", "FREQ=DAILY;COUNT=3, does not give"),
    (daily(0, 1, 2, hours=2), "series", "c/daily", "differs from the rule's"),
    (daily(0, 1, 2, hours=25), "series", "c/daily", "starts before the one before it ends"),
    (detail("daily", "zone = 'Mars/Olympus'"), "series", "c/daily", "will not be renewed"),
    (planned([0, 1, 2, 0], [9, 10, 1, 1]), "contracts", "d/job", "outside the time from its"),
    (planned([7, 8, 2, 0], [8, 10, 1, 1]), "contracts", "d/job", "ends after its deadline"),
    (planned([0, 1, 2, 0], [1, 3, 1, 1]), "contracts", "d/job", "its stage's duration"),
    (planned([0, 1, 1, 0], [1, 2, 1, 1]), "contracts", "d/job", "splits a gang"),
    (planned([0, 1, 2, 0]), "contracts", "d/job", "does not have the size of each stage"),
    (planned([0, 1, 2, 0], [2, 3, 1, 1]), "contracts", "d/job", "has a gap"),
    (planned([0, 1, 1, 1], [1, 2, 2, 0]), "contracts", "d/job", "starts a stage before"),
    (detail("job", "flags = flags - 512"), "contracts", "d/job", "exactly one stage"),
    ("DELETE FROM promise WHERE name LIKE '/%'", "contracts", "d/job",
     "what is kept for it, 0 cores, is not what its plan needs, 2 cores"),
]


def reports(reply, topic, id, words):
    return any((found["topic"], found["id"]) == (topic, id) and words in found["message"]
               for found in reply["disagreements"])


@pytest.mark.parametrize("sql, topic, id, words", DAMAGE, ids=[case[3] for case in DAMAGE])
def test_damage_is_reported(sound, sql, topic, id, words):
    execute(sound, sql)
    reply = json.loads(sound.run("verify", "--json", status=1).stdout)
    assert reports(reply, topic, id, words), reply


def test_a_later_clash_of_others_does_not_excuse_arrivals_without_a_place(site):
    site.ok("pool.add", pool="p", nodes="n[1-6]")
    site.ok("lease", pool="p", project="b", on="n[2-6]", duration="1h")
    site.ok("reserve", pool="p", project="a", name="first", nodes=2, first_available=True,
            end=LATER)
    for project in "c", "d":
        site.ok("reserve", pool="p", project=project, on="n6", start=NOW, duration="1h", force=True)
    assert site.ok("verify")["disagreements"] == []
    site.restart()
    execute(site, detail("first", "placement = NULL"))
    reply = json.loads(site.run("verify", "--json", status=1).stdout)
    assert reports(reply, "nodes", "a/first", "it has no place for 1"), reply


@pytest.fixture(scope="module")
def governed(tmp_path_factory):
    """Every promise is within its limits, and was made after them."""
    site = Site(tmp_path_factory.mktemp("governed"))
    site.ok("pool.add", pool="g", nodes="g[1-4]", cores=8, gpus=4, lending=True)
    site.ok("pool.add", pool="q", nodes=4, public_share=0.25)
    site.ok("policy.set", pool="q", project="own", owns=2)
    site.ok("policy.set", project="mean", owns_cores=1, window="1d")
    site.ok("policy.set", project="lab", max_nodes=3, max_gpus=6, max_duration="8d",
            reservations_per_year=2, quota={"core_hours": 500, "gpu_hours": 200, "window": "1d"})
    site.ok("policy.set", each_user=True, max_gpus=20)
    site.ok("project.set", project="x", members=["ann"])
    for name, nodes in ("within", 2), ("beyond", 1):
        site.ok("reserve", pool="q", project="own", name=name, nodes=nodes, start=LATER,
                duration="1h")
    site.ok("reserve", pool="q", project="mean", name="m", nodes=2, start=NOW, duration="12h")
    site.ok("lease", pool="g", project="lab", name="one", on="g1", gpus=2, end=LATER)
    site.ok("lease", pool="g", project="lab", name="two", on="g1", gpus=1, end=LATER)
    site.ok("reserve", pool="q", project="lab", name="twice", nodes=2, start=NOW, duration="1h",
            repeat="FREQ=DAILY;COUNT=2")
    site.ok("reserve", pool="g", project="x", name="kept", on="g2", end=LATER, lend=False,
            **{"as": "ann"})
    site.ok("lease", pool="g", project="x", name="loan", on="g1", gpus=1, end=LATER,
            preemptible=True)
    site.ok("reserve", pool="g", project="x", name="waits", nodes=4, start=NOW, duration="1h",
            waitlist=True)
    assert site.ok("verify")["disagreements"] == []
    site.restart()
    return site.db


def everywhere(name, change):
    """In the log too, as a fault of the engine would leave it."""
    return "".join(f"UPDATE {rows} SET {change} WHERE name = '{name}';"
                   for rows in ("promise", "log"))


def limited(change):
    return f"UPDATE policy SET {change} WHERE project = 'lab'"


POLICY_DAMAGE = [
    (everywhere("beyond", "marks = marks | 4"), "tiers", None,
     "on Mon 2027-03-08 00:00 UTC the priority promises of own have more cores than its share"),
    ("UPDATE policy SET share_window = 80000 WHERE project = 'mean'", "tiers", None,
     "the priority promises of mean"),
    (everywhere("one", "marks = marks | 4"), "tiers", "lab/one", "lab owns no share"),
    (limited("max_nodes = 2"), "limits", None,
     "on Tue 2027-03-02 00:00 UTC the promises of lab have more cores than max_nodes"),
    (limited("max_gpus = 2"), "limits", None, "more GPUs than max_gpus"),
    ("UPDATE user_policy SET max_gpus = 3", "limits", None, "of ann in x have more GPUs"),
    (limited("max_duration = 7 * 86400 - 1"), "limits", "lab/one", "longer than max_duration"),
    (limited("reservations_per_year = 1"), "limits", None, "in 2027 there are 2 reservations"),
    (limited("quota = 145999000"), "limits", None, "more cores than the quota"),
    (limited("gpu_quota = 71999000"), "limits", None, "more GPUs than the quota"),
    ("UPDATE pool SET public_share = 300000", "limits", None, "than public_share allows"),
    (detail("two", f"gpu_ids = {table([1, 2, 1])}"), "cores", None,
     "GPU 1 of g1 is held more than once, by lab/one, lab/two"),
    (detail("one", f"gpu_ids = {table([0, 1, 1])}"), "cores", "lab/one",
     "the IDs of 1 GPU on g1, where it is placed with 2"),
    (detail("one", "slot_gpus = 4"), "nodes", None, "g1 can't hold all of lab/one, lab/two"),
    (placed("waits", 0, 4), "waiting", "x/waits", "has been given a place"),
    ("UPDATE promise SET marks = marks & ~64", "log", "x/waits", "its pool, id, kind or marks"),
    (detail("loan", f"gpu_ids = {table([0, 1, 1])}"), "loans", "x/loan",
     "the IDs of 1 GPU that another promise holds"),
    (detail("loan", f"placement = {table([EPOCH, LATER, 1, 2, 1])}"), "loans", None,
     "GPUs of g2 that others hold"),
    (detail("loan", f"placement = {table([EPOCH, LATER, 2, 4, 1])}"), "loans", "x/loan",
     "a size of 1, but is placed on 2"),
]


@pytest.mark.parametrize("sql, topic, id, words", POLICY_DAMAGE,
                         ids=[case[3] for case in POLICY_DAMAGE])
def test_damage_to_policy_and_sharing_is_reported(site, governed, sql, topic, id, words):
    shutil.copy(governed, site.db)
    execute(site, sql)
    reply = site.ok("verify")
    assert reports(reply, topic, id, words), reply


def test_a_limit_that_is_just_met_is_no_disagreement(site, governed):
    shutil.copy(governed, site.db)
    execute(site, limited("max_gpus = 3, max_duration = 7 * 86400, quota = 146000000,"
                          " gpu_quota = 72000000"))
    assert site.ok("verify")["disagreements"] == []


@pytest.mark.parametrize("cause", ["force", "policy", "sync"])
def test_what_is_rightly_over_a_limit_is_no_disagreement(site, cause):
    """Nor is a reservation around it, which stays when it has gone."""
    lease = {"project": "a", "name": "over", "nodes": 3, "end": LATER}
    site.ok("pool.add", pool="p", nodes=4)
    site.ok("policy.set", project="a", max_nodes=3 if cause == "policy" else 2)
    if cause == "sync":
        site.ok("sync", pool="p", leases=[lease])
    else:
        site.ok("lease", pool="p", **lease, force=cause == "force")
    site.ok("policy.set", project="a", max_nodes=2)
    site.ok("reserve", pool="p", project="a", nodes=3, end=LATER)
    site.ok("release", id="a/over")
    site.ok("reserve", pool="p", project="a", nodes=2, start=LATER, duration="1h")
    site.ok("policy.set", project="b", max_nodes=1)  # these two excuse nothing
    site.ok("project.set", project="a", members=["ann"])
    assert site.ok("verify")["disagreements"] == []
    site.restart()
    execute(site, "UPDATE policy SET max_nodes = 1")
    assert reports(site.ok("verify"), "limits", None, "on Mon 2027-03-08 00:00 UTC")


def test_a_promoted_reservation_takes_the_share_from_leases(site):
    site.ok("pool.add", pool="p", nodes=12)
    site.ok("policy.set", pool="p", project="a", owns=4)
    booking = {"pool": "p", "project": "a", "nodes": 4, "end": LATER}
    site.ok("reserve", **booking, name="first", users=["ann"])
    assert site.ok("reserve", **booking, name="second")["tier"] == "normal"
    assert site.ok("lease", **booking, name="job", reservation="a/first")["tier"] == "priority"
    site.ok("release", id="a/first")
    assert [site.ok("show", id=id)["tier"] for id in ("a/second", "a/job")] == ["priority",
                                                                                "normal"]
    assert site.ok("verify")["disagreements"] == []


def test_a_contract_of_mixed_stages_may_have_had_smaller_nodes(site):
    site.ok("pool.add", pool="p", nodes="n[1-4]", cores=4)
    site.ok("contract", pool="p", project="a", name="job", deadline=NOW + 2 * HOUR, stages=[
        {"cores": 6, "duration": "2h"}, {"nodes": 1, "duration": "2h"}], arrival=NOW)
    site.now = NOW + HOUR
    site.ok("release", id="a/job")
    site.ok("pool.set", pool="p", cores=8)
    assert site.ok("verify")["disagreements"] == []


def test_a_lease_may_leave_the_pool_that_its_reservation_was_in(site):
    site.ok("pool.add", pool="p", nodes="n[1-2]")
    booking = {"pool": "p", "project": "a", "on": "n2", "end": LATER}
    site.ok("reserve", **booking, name="over")
    site.ok("lease", **booking, reservation="a/over")
    site.ok("release", id="a/over")
    site.ok("pool.split", pool="p", on="n2", into="q")
    assert site.ok("verify")["disagreements"] == []


def test_a_sound_site_is_counted_and_left_alone(sound):
    before = sound.db.read_bytes()
    reply = sound.ok("verify")
    assert (reply["disagreements"], reply["found"]) == ([], 0)
    assert reply["checked"].items() >= {"pools": 2, "promises": 11, "unfinished": 9,
                                        "meter_rows": 3, "placements": 5, "occurrences": 3}.items()
    assert sound.ok("verify", pool="p")["checked"]["promises"] == 5
    assert sound.ok("verify", now=LATER + 9 * DAY)["checked"]["unfinished"] == 0
    assert sound.ask("verify", pool="z")["error"] == "not_found"
    assert sound.ask("verify", **{"as": "amy"})["error"] == "denied"
    sound.restart()
    assert sound.db.read_bytes() == before


def test_an_overbooking_that_the_engine_reports_is_no_disagreement(sound):
    sound.ok("reserve", pool="q", project="z", nodes=9, start=LATER, duration="1h", force=True)
    sound.ok("lease", pool="p", project="z", on="n1", duration="1h", force=True)
    assert len(sound.ok("conflicts")["conflicts"]) == 2
    assert sound.ok("verify")["disagreements"] == []


def test_the_command_says_where_the_damage_is(sound):
    execute(sound, placed("pinned", 3, 4))
    assert "b/pinned in p: on Mon 2027-03-08 00:00 UTC" in sound.run("verify", status=1).stdout
    assert sound.run("verify", "q").stdout.startswith("All agrees: 1 pool")


def test_a_long_list_is_cut_short(sound):
    execute(sound, "WITH RECURSIVE n(i) AS (SELECT 100 UNION SELECT i + 1 FROM n WHERE i < 249)"
                   " INSERT INTO began SELECT 'a', 1, 'x', 'pool' || i, NULL FROM n")
    lines = sound.run("verify", status=1).stdout.splitlines()
    assert (lines[0], lines[101]) == ("Found 150 disagreements:", "  and 50 more of those kinds.")


def test_an_index_that_lacks_a_row(sound):
    execute(sound, "PRAGMA writable_schema = ON; UPDATE sqlite_schema"
                   " SET sql = replace(sql, 'outcome = 4', 'outcome = 0') WHERE type = 'index'")
    assert reports(sound.ok("verify"), "database", None, "missing from index promise_pending")


def test_a_server_that_has_other_rows_in_memory(sound):
    with Server(sound) as server:
        assert server.ok("verify")["disagreements"] == []
        server.ok("update", id="a/grown", nodes=1)
        execute(sound, "UPDATE promise SET nodes = 9 WHERE name = 'grown';"
                       "DELETE FROM promise WHERE name = 'daily'")
        reply = json.loads(server.client().run("verify", "--json", status=1).stdout)
        assert reports(reply, "engine", "a/grown", "restart it")
        assert reports(reply, "engine", None, "4 unfinished promises in memory")
        assert reports(reply, "engine", None, "9 leased, 0 reserved, 0 down and -5 free; but")
        assert reports(reply, "conflicts", None, "5 cores short, and 'conflicts' does not say so")
        assert server.ask("verify", token=server.token("amy"))["error"] == "denied"


def test_a_conflict_that_only_the_engine_has(sound):
    sound.ok("outage", pool="q", name="all", nodes=4, duration="1h")
    execute(sound, "UPDATE promise SET nodes = 1 WHERE name = 'all'")
    assert reports(sound.ok("verify"), "conflicts", None, "but by the rows all fits then")


def test_on_postgresql(site, furnished, request):
    url = site.env["EARMARK_DB"] = request.getfixturevalue("postgres").new_site()
    site.now = NOW
    site.run("restore", furnished)
    assert site.ok("verify")["disagreements"] == site.ok("verify", pool="p")["disagreements"] == []
    cases = [case for case in DAMAGE if case[0].startswith(
        ("UPDATE policy", "UPDATE began", "UPDATE meter SET project", "UPDATE pool SET rate",
         "DELETE FROM log WHERE seq", "DELETE FROM promise", "INSERT"))]
    postgres.execute(url, ";".join(case[0] for case in cases))
    site.restart()
    reply = site.ok("verify")
    assert [case for case in cases if not reports(reply, *case[1:])] == []
    postgres.execute(url, DAMAGE[0][0])
    assert reports(site.ok("verify"), *DAMAGE[0][1:])


def test_a_database_that_is_not_there_does_not_pass(site):
    assert "there is no database" in site.run("verify", status=3).stderr
    assert "there is no database" in site.run("verify", "--db", site.db.name, cwd=site.folder,
                                              status=3).stderr
    assert "there is no database" in site.ask("verify")["message"]
    library = subprocess.run(
        ["perl", "-Ibindings/perl/lib", "-MEarmark", "-e", "Earmark->new->verify"], cwd=ROOT,
        env={**site.env, "EARMARK_LIBRARY": str(PLAIN_BUILD / "libearmark.so")},
        capture_output=True, encoding="utf-8")
    assert "there is no database" in library.stderr
    assert list(site.folder.iterdir()) == []
    lines = '{"op":"verify"}\n{"op":"pool.add","pool":"p","nodes":1}\n{"op":"verify"}\n'
    replies = site.run("batch", input=lines, status=3).stdout.splitlines()
    assert [json.loads(reply)["ok"] for reply in replies] == [False, True, True]


def test_an_empty_schema_of_postgresql_does_not_pass(site, request):
    url = site.env["EARMARK_DB"] = request.getfixturevalue("postgres").new_site()
    assert "holds no site" in site.run("verify", status=3).stderr
    assert postgres.execute(url, "SELECT 1 FROM pg_tables WHERE schemaname = current_schema") == []


def test_a_reset_sets_back_the_time_of_an_upgrade(site):
    """An upgrade stores its time negated, as that up to which nothing was told."""
    site.now = "2027-06-01T00:00:00Z"
    site.ok("pool.add", pool="p", nodes=2)
    site.restart()
    execute(site, "DELETE FROM told; INSERT INTO told SELECT 'p', -clock FROM site")
    site.now = "2027-03-01T00:00:00Z"
    site.ok("clock.reset")
    with closing(sqlite3.connect(site.db)) as db:
        assert db.execute("SELECT until_at + clock FROM told, site").fetchall() == [(0,)]
