"""A disk that fills or fails, a file that is cut short, and a clock that jumps. Whatever was
answered stays, and nothing is half done."""

import errno
import itertools
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import DAY, EPOCH, HOUR, OPTIMISED, ROOT, Site, utc
from mishaps import Mishaps
from serving import Server

FAULTS = pytest.mark.parametrize("error, lasting", [(errno.EIO, False), (errno.ENOSPC, True)],
                                 ids=["one-error", "full-disk"])
IN_DOUBT = "may or may not have been stored"


@pytest.fixture
def site(tmp_path):
    """Many processes are started here, so they are the optimised program's."""
    site = Site(tmp_path, program=OPTIMISED)
    yield site
    site.restart()


def lease(name, pool="p", **more):
    return {"op": "lease", "pool": pool, "project": "a", "name": name, "nodes": 1,
            "duration": "1h", **more}


def as_lines(*requests):
    return "".join(json.dumps(request) + "\n" for request in requests)


def attempt(site, *words, **options):
    """The replies of a command that may fail, but only as the database does."""
    done = subprocess.run(site.command([*words, "--json"]), env=site.env, capture_output=True,
                          encoding="utf-8", timeout=120, **options)
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert replies, done
    assert all(reply["ok"] or reply["error"] == "unavailable" for reply in replies), done
    assert done.returncode == max(int(reply.get("admissible") is False) if reply["ok"] else 3
                                  for reply in replies), done
    return replies


def rows_of(path):
    """All that a database holds, as SQLite alone finds it. A restore's generation is random."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA synchronous = OFF")
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        tables = db.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table'").fetchall()
        rows = {table: db.execute(f"SELECT * FROM {table[0]}").fetchall() for table in tables}
        return {table: [row[:4] for row in found] if table[0] == "site" else found
                for table, found in rows.items()}, db.execute("PRAGMA user_version").fetchall()


def lay(path, contents):
    for file in path.parent.glob(f"{path.name}*"):
        file.unlink()
    if contents is not None:
        path.write_bytes(contents)


def stock(site):
    site.run("batch", input=as_lines(
        {"op": "pool.add", "pool": "p", "nodes": 1000},
        {"op": "pool.add", "pool": "q", "nodes": "n[1-4]", "cores": 4},
        lease("old"), lease("pinned", "q", on="n2")))


def stride(lasting):
    """A disk that stays full fails the same writes as a single error does, so fewer are tried."""
    return 4 if lasting else 1


def fail_each_write(site, error, lasting, *words, **options):
    """Runs the command on the same database once for each write that it makes, with that one
    failing. It must leave what a sound run does or, if it says that it failed, what was there."""
    contents = site.db.read_bytes() if site.db.exists() else None
    mishaps = Mishaps.upon(site)
    before = rows_of(site.db)
    lay(site.db, contents)
    assert all(reply["ok"] for reply in attempt(site, *words, **options))
    after, writes, failures = rows_of(site.db), mishaps.calls, 0
    assert after != before
    for number in range(1, writes + 1, stride(lasting)):
        lay(site.db, contents)
        mishaps.fail(number, error, lasting)
        replies = attempt(site, *words, **options)
        assert mishaps.mend()
        if "batch" in words and lasting:
            site.run("list")  # the program must cope with what is left
        found = rows_of(site.db)
        if all(reply["ok"] for reply in replies):
            assert found == after, number
        else:
            failures += 1
            assert not any(reply["ok"] for reply in replies)
            assert (("is full: " if lasting else "failing: Input/output error")
                    in replies[0]["message"]), number
            assert found == before or (found == after and IN_DOUBT in replies[0]["message"]), number
    assert failures > 0


@FAULTS
@pytest.mark.parametrize("requests", [
    [lease("x")],
    [{"op": "atomic", "key": "k", "requests": [
        lease("x"), lease("x", "q"), {"op": "release", "id": "a/old"}]}],
    [lease("x"), {"op": "update", "id": "a/pinned", "end": "+2h"}, lease("y", "q")],
], ids=["booking", "atomic", "batch"])
def test_each_write_of_a_commit_fails(site, error, lasting, requests):
    stock(site)
    (site.folder / "requests").write_text(as_lines(*requests))
    fail_each_write(site, error, lasting, "batch", site.folder / "requests")


@FAULTS
@pytest.mark.parametrize("sample", [None, "format-4.db"], ids=["creation", "upgrade"])
def test_each_write_of_a_migration_fails(site, error, lasting, sample):
    if sample:
        shutil.copy(ROOT / "tests" / "samples" / sample, site.db)
    fail_each_write(site, error, lasting, "project", "list")


@FAULTS
def test_each_write_of_a_restore_fails(site, error, lasting):
    stock(site)
    site.run("backup", site.folder / "backup")
    site.run("release", "a/old")
    fail_each_write(site, error, lasting, "restore", site.folder / "backup", "--force")


@FAULTS
def test_each_write_of_a_backup_fails(site, error, lasting):
    stock(site)
    backup, whole = site.folder / "backup", rows_of(site.db)
    mishaps = Mishaps.upon(site)
    for number in itertools.count(1, stride(lasting)):
        backup.write_text("the one before")
        mishaps.fail(number, error, lasting)
        reply, = attempt(site, "backup", backup, "--force")
        failed = mishaps.mend()
        if reply["ok"] or backup.read_bytes() != b"the one before":
            assert rows_of(backup) == whole, number
        assert [path.name for path in site.folder.glob("backup*")] == ["backup"], number
        if not failed:
            break
    assert reply["ok"] and number > 20 and rows_of(site.db) == whole


def names_in(reply):
    return sorted(promise["name"] for promise in reply["promises"])


@FAULTS
@pytest.mark.parametrize("kind", ["batch", "server"])
def test_a_running_process_goes_on(tmp_path, error, lasting, kind):
    """Each pair fills its hour, so a grant that lingered in memory would refuse the retry."""
    site = Site(tmp_path)
    other = Site(tmp_path, program=OPTIMISED)
    other.run("batch", input=as_lines({"op": "pool.add", "pool": "p", "nodes": 1},
                                      {"op": "pool.add", "pool": "q", "nodes": "n1"}))
    mishaps = Mishaps.upon(site)
    process = Server(site) if kind == "server" else site
    granted = []
    try:
        process.ok("list")
        for number in itertools.count(1):
            name = f"x{number}"
            pair = [lease(name, pool, start=f"+{number}h") for pool in "pq"]
            mishaps.fail(number, error, lasting)
            reply = process.ask("atomic", requests=pair, key=name)
            if not mishaps.mend():
                assert reply["ok"] and number > 10
                break
            if not reply["ok"]:
                assert reply["error"] == "unavailable"
                assert names_in(process.ok("list")) == names_in(other.ok("list")) == granted
            process.ok("atomic", requests=pair, key=name)
            assert process.ask(**lease("more", start=f"+{number}h"))["error"] == "refused"
            granted = sorted([*granted, name, name])
            assert names_in(process.ok("list")) == names_in(other.ok("list")) == granted
        assert process.ok("verify")["disagreements"] == []
    finally:
        process.stop() if kind == "server" else site.restart()
        other.restart()


@pytest.mark.parametrize("error", [errno.ENOSPC, errno.EDQUOT, errno.EIO])
def test_healthz_tells_of_a_disk_that_takes_no_writes(tmp_path, error):
    site = Site(tmp_path)
    stock(site)
    mishaps = Mishaps.upon(site)
    with Server(site) as server:
        before = rows_of(site.db)
        mishaps.fail(1, error, True)
        message = server.ask(**lease("x"))["message"]
        assert ("failing" if error == errno.EIO else "is full") in message
        for _ in range(2):
            health = server.request("GET", "/healthz", token=None)
            assert health.status == 503 and "full" in health.json["message"]
        assert names_in(server.ok("list")) == ["old", "pinned"]
        mishaps.mend()
        assert server.request("GET", "/healthz", token=None).status == 200
        assert rows_of(site.db) == before
        server.ok(**lease("x"))


def test_a_commit_that_may_yet_be_recovered_says_so(site):
    """The last call of a commit is its sync. If that fails, a crash can bring the change back."""
    stock(site)
    mishaps = Mishaps.upon(site)
    site.ok(**lease("first"))
    mishaps.calls = 0
    site.ok(**lease("same1"))
    mishaps.fail(mishaps.calls, errno.EIO, False)
    assert IN_DOUBT in site.ask(**lease("same2"))["message"]
    mishaps.mend()
    site.process.kill()
    site.process.communicate()
    site.process = None
    assert "same2" in names_in(site.ok("list"))


def fill_pool(site):
    site.run("batch", input=as_lines({"op": "pool.add", "pool": "p", "nodes": 300},
                                     *(lease(f"x{number}") for number in range(300))))


def cuts_of(size):
    return sorted({1, 2, 16, 99, 100, 101, 512, size - 1, size - 2, size - 9, size - 100,
                   *range(4096, size, 3 * 4096), *range(1000, size, 17011), size - 4096})


def test_a_database_that_is_cut_short_is_refused(site):
    fill_pool(site)
    whole = site.db.read_bytes()
    for length in cuts_of(len(whole)):
        lay(site.db, whole[:length])
        replies = attempt(site, "batch", input=as_lines(lease("more"), {"op": "list"}))
        replies += attempt(site, "backup", site.folder / "backup")
        replies += attempt(site, "restore", site.db, "--db", site.folder / "other.db")
        for reply in replies:
            assert "damaged" in reply["message"] or length <= 100, length
            assert reply["error"] == "unavailable"
        assert site.db.read_bytes() == whole[:length]


def test_a_database_that_is_cut_short_beside_its_log(site):
    """As a crash leaves it. The log may have all that is missing."""
    fill_pool(site)
    site.ok("update", id="a/x0", end="+2h")
    log = site.folder / "test.db-wal"
    whole, logged, listed = site.db.read_bytes(), log.read_bytes(), site.ok("list")
    site.restart()
    for length in [0, *cuts_of(len(whole))]:
        lay(site.db, whole[:length])
        log.write_bytes(logged)
        for _ in range(2):
            listing, check = attempt(site, "batch", input=as_lines(
                {"op": "list"}, lease("more", op="check")))
            assert listing == listed or listing["error"] == "unavailable", length
            assert not check.get("feasible")
        assert length > 0 or log.read_bytes() == logged


@pytest.fixture(params=["commands", "server"])
def clocked(request, site):
    """A way to ask a site that has a pool `p` of 2 nodes, and that site's system clock."""
    def command(op, **fields):
        reply = site.ask(op, **fields)
        site.restart()
        return reply
    site.now = None
    mishaps = Mishaps.upon(site)
    mishaps.clock = EPOCH
    site.run("pool", "add", "p", "--nodes", "2")
    if request.param == "commands":
        yield command, mishaps
    else:
        token = site.run("token", "add", "ana", "--admin", "--expires", "never").stdout.strip()
        with Server(site, token=token) as server:
            yield server.ask, mishaps


def test_the_clock_jumps_back(clocked):
    ask, system = clocked
    assert ask(**lease("early", nodes=2))["ok"]
    system.clock = EPOCH + 2 * HOUR
    assert ask(**lease("late", nodes=2))["ok"]
    for system.clock in (EPOCH + HOUR, EPOCH - 400 * DAY, 1):
        refusal = ask(**lease("more"))
        assert refusal["conflict"]["at"] == utc(EPOCH + 2 * HOUR)
        assert "clock reset" in refusal["warnings"][0]
        assert ask("show", id="a/early")["state"] == "ended"
        assert ask("update", id="a/late", duration="1h")["start"] == utc(EPOCH + 2 * HOUR)
    system.clock = EPOCH + 3 * HOUR
    assert "warnings" not in (reply := ask(**lease("next", nodes=2))) and reply["ok"]
    assert ask("verify")["disagreements"] == []


def book_ahead(ask):
    assert ask(**lease("long", duration="7d"))["ok"]
    assert ask("reserve", pool="p", project="b", name="daily", nodes=1, start="+1h", duration="1h",
               repeat="FREQ=DAILY;COUNT=9")["ok"]
    return ask("forecast", pool="p", duration="10d")["steps"]


@pytest.mark.parametrize("clocked", ["commands"], indirect=True)  # a server writes unasked
@pytest.mark.parametrize("jump", [2 * DAY, 40 * 365 * DAY])
def test_questions_while_the_clock_is_ahead_leave_no_trace(clocked, jump):
    ask, system = clocked
    steps = book_ahead(ask)
    system.clock = EPOCH + jump
    assert len(ask("list")["promises"]) == (2 if jump < 7 * DAY else 0)
    assert ask(**lease("huge", nodes=3))["error"] == "refused"
    system.clock = EPOCH
    assert ask("forecast", pool="p", duration="10d")["steps"] == steps
    assert ask(**lease("more", duration="2h"))["error"] == "refused"
    assert ask("verify")["disagreements"] == []


@pytest.mark.parametrize("jump", [2 * DAY, 40 * 365 * DAY])
def test_a_reset_revives_what_a_write_ended_while_the_clock_was_ahead(clocked, jump):
    ask, system = clocked
    steps = book_ahead(ask)
    system.clock = EPOCH + jump
    assert ask("pool.add", pool="q", nodes=1)["ok"]
    system.clock = EPOCH
    assert "clock reset" in ask("list")["warnings"][0]
    assert ask("clock.reset")["was"] == utc(EPOCH + jump)
    assert ask("forecast", pool="p", duration="10d")["steps"] == steps
    assert ask("verify")["disagreements"] == []
