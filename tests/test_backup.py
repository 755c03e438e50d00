"""`backup` and `restore`, within each store and between the two."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import DAY, EPOCH, ROOT, Site
from mishaps import Mishaps
from serving import Server

LEASE = {"pool": "p", "project": "a", "nodes": 1, "duration": "1h"}


def furnish(site):
    """Leaves a row in every table."""
    site.ok("pool.add", pool="gone", nodes=1)
    site.ok("pool.remove", pool="gone")
    site.ok("pool.add", pool="p", nodes="n[1-8]", cores=4, rate=1.5, approval_above=5)
    site.ok("policy.set", pool="p", project="a", owns=2, window="30d", qos="own")
    site.ok("policy.set", project="b", reservations_per_year=99)
    site.ok("token.add", user="amy", label="laptop")
    site.ok("token.revoke", user="amy")
    site.ok("follower.claim", cluster="hpc", follower="head")
    site.ok("reserve", pool="p", project="b", name="begun", nodes=1, duration="1h")
    site.ok("project.set", project="a", members=["amy", "o'neil", "émile"])
    site.ok("policy.set", project="b", each_user=True, max_nodes=8)
    site.ok("project.set", project="b", groups=["staff"])
    site.ok("notify.add", user="amy", email="amy@example.org")
    site.ok("pool.set", pool="p", idle_after="300d")
    site.ok("lease", **{**LEASE, "name": "idle", "on": "n8", "duration": "9d"})
    site.ok("checkin", id="a/idle", busy=False)
    site.ok("lease", name="over", key="k", **LEASE)
    site.now += DAY
    site.ok("lease", pool="p", project="a", name="core", cores=3, end="never")
    site.ok("reserve", pool="p", project="b", name="weekly", on="n[2-3]", start="+1d",
            duration="2h", repeat="FREQ=WEEKLY", users=["amy"])
    site.ok("contract", pool="p", project="b", name="job", nodes=4, gang=2, duration="1h",
            arrival="+1d", deadline="+3d")
    site.ok("reserve", pool="p", project="a", name="waits", nodes=6, start="+10d", duration="1h",
            **{"as": "amy"})
    site.ok("usage.add", pool="p", jobs=[{"project": "a", "name": "job", "user": "amy", "cores": 2,
                                         "start": site.now - 60, "end": site.now}])


def answers(site):
    return [site.ok("list", all=True), site.ok("pool.list"), site.ok("project.list"),
            site.ok("log"), site.ok("show", id="b/weekly"), site.ok("show", id="b/job"),
            site.ok("nodes", pool="p"), site.ok("lease", name="over", key="k", **LEASE),
            site.ok("list", state="pending"), site.ok("policy.list"), site.ok("config.export"),
            site.ok("usage", start=EPOCH, by="user"), site.ok("report", project="a"),
            site.ok("shares"), site.ok("token.list", all=True)]


def rows(path):
    with closing(sqlite3.connect(path)) as db:
        tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        found = {name: sorted(db.execute(f"SELECT * FROM {name}"), key=repr) for name, in tables}
        found["site"] = db.execute("SELECT clock, test_clock, last_seq, last_serial FROM site"
                                   ).fetchall()
        return found


def names(site):
    return [promise["name"] for promise in site.ok("list")["promises"]]


def test_a_site_moves_to_postgresql_and_back_whole(site, postgres):
    furnish(site)
    expected, url, folder = answers(site), postgres.new_site(), site.folder
    counts = json.loads(site.run("restore", site.db, "--db", url, "--json").stdout)
    assert counts == {"ok": True, "pools": 1, "promises": len(expected[0]["promises"]),
                      "changes": len(expected[3]["entries"])}
    site.run("backup", folder / "backup.db", "--db", url)
    site.run("restore", url, "--db", folder / "back.db")
    assert [table for table, found in rows(site.db).items() if not found] == []
    assert rows(site.db) == rows(folder / "backup.db") == rows(folder / "back.db")
    for database in url, folder / "backup.db", folder / "back.db":
        site.restart()
        site.env["EARMARK_DB"] = str(database)
        assert answers(site) == expected


def test_one_history_leaves_the_same_rows_in_both_stores(site, postgres):
    found = []
    for database in str(site.db), postgres.new_site():
        site.env["EARMARK_DB"], site.now = database, EPOCH
        furnish(site)
        site.ok("approve", id="a/waits")
        site.ok("policy.remove", project="b")
        site.now = EPOCH + 60
        site.ok("clock.reset")
        site.restart()
        site.run("backup", site.folder / "copy", "--force")
        found.append(rows(site.folder / "copy"))
        for partly_random in "token", "follower", "subscription":
            assert len(found[-1].pop(partly_random)) == 1
    assert found[0] == found[1]


def test_a_backup_among_writes_is_of_one_moment(either):
    site = either
    site.ok("pool.add", pool="p", nodes=1_000_000)
    line = json.dumps({"op": "lease", **LEASE})
    feed = ["bash", "-c", 'while echo "$0"; do sleep 0.002; done', line]
    with subprocess.Popen(feed, stdout=subprocess.PIPE) as lines:
        writer = site.start("batch", stdin=lines.stdout, stdout=subprocess.DEVNULL)
        try:
            sizes = set()
            while len(sizes) < 4:
                site.run("backup", site.folder / "copy", "--force")
                copy = rows(site.folder / "copy")
                (_, _, last_seq, last_serial), = copy["site"]
                assert last_seq - 1 == last_serial == len(copy["promise"]) == len(copy["log"]) - 1
                sizes.add(last_seq)
        finally:
            lines.kill()
    assert writer.wait() == 0


def test_a_restore_revives_no_revoked_token(either):
    site = either
    secrets = {}
    for backup, users in ("first", ["amy", "kept"]), ("second", ["bo"]):
        secrets |= {user: site.ok("token.add", user=user)["token"] for user in users}
        site.run("backup", site.folder / backup)
    for user in "amy", "bo":
        site.ok("token.revoke", user=user)
    with Server(site, token=secrets["kept"]) as server:
        for backup in "first", "second":
            assert site.run("restore", site.folder / backup, "--force").stderr == ""
            assert {user: server.post("whoami", token).status
                    for user, token in secrets.items()} == {"amy": 401, "bo": 401, "kept": 200}
    assert site.ok("verify")["disagreements"] == []
    assert "3 tokens carried over" in site.run("restore", site.folder / "second", "--db",
                                               site.folder / "new.db").stderr


def test_a_restore_reaches_processes_that_are_running(either):
    site = either
    other = Site(site.folder, "other.db")
    for each, name in (site, "replaced"), (other, "restored"):
        each.ok("pool.add", pool="p", nodes=2)
        each.ok("lease", name=name, **LEASE)
    other.restart()
    site.ok("lease", name="also", **LEASE)
    assert "--force" in site.run("restore", other.db, status=2).stderr
    assert names(site) == ["also", "replaced"]
    site.run("restore", other.db, "--force")
    assert names(site) == ["restored"]
    assert site.ok("lease", name="new", **LEASE)["serial"] == 3
    assert [(entry["seq"], entry["action"]) for entry in site.ok("log", after=3)["entries"]] == [
        (4, "restore"), (5, "lease")]
    assert "all is as it was after entry 2" in site.run("log").stdout


def test_a_restore_reaches_a_process_that_saw_an_empty_database(either):
    other = Site(either.folder, "other.db")
    furnish(other)
    other.restart()
    assert names(either) == []
    either.run("restore", other.db)
    assert {"core", "job", "weekly"} <= set(names(either))


def edit(path, sql):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(sql)


@pytest.mark.parametrize("spoil, message", [
    (os.remove, "there is no database"),
    (lambda path: os.truncate(path, 0), "is empty"),
    (lambda path: os.truncate(path, path.stat().st_size - 4096), "damaged"),
    (lambda path: path.write_text("pool,nodes\n" * 99), "not an earmark database"),
    (lambda path: edit(path, "PRAGMA user_version = 999"), "newer version"),
    (lambda path: edit(path, "UPDATE promise SET nodes = -5"), "damaged"),
])
def test_a_bad_backup_replaces_nothing(site, spoil, message):
    backup = site.folder / "backup"
    site.ok("pool.add", pool="p", nodes=2)
    site.ok("lease", name="early", **LEASE)
    site.run("backup", backup)
    site.ok("lease", name="late", **LEASE)
    spoil(backup)
    said = site.run("restore", backup, "--force", status=3).stderr
    assert message in said and str(backup) in said
    site.restart()
    assert names(site) == ["early", "late"] and len(site.ok("log")["entries"]) == 3


def test_a_restore_that_fails_halfway_replaces_nothing(either):
    test_a_bad_backup_replaces_nothing(
        either, lambda path: edit(path, "UPDATE site SET test_clock = 'yes'"), "damaged")


def test_a_backup_overwrites_nothing_unasked_and_no_database_in_use(pool):
    folder = pool.folder
    (folder / "notes").write_text("mine")
    (folder / "link").symlink_to(pool.db)
    for words, message in [([folder / "notes"], "--force"), ([pool.db, "--force"], "in use"),
                           ([folder / "link", "--force"], "in use"), (["-"], "name a file"),
                           ([folder, "--force"], "not a plain file"), ([], "file is missing")]:
        assert message in pool.run("backup", *words, status=2).stderr
    assert (folder / "notes").read_text() == "mine"
    assert "can't be written" in pool.run("backup", folder / "no" / "x", status=3).stderr
    pool.run("backup", folder / "notes", "--force")
    assert (folder / "notes").stat().st_mode & 0o777 == 0o600 and rows(folder / "notes")["pool"]


def test_a_backup_that_fails_keeps_the_one_before(pool):
    folder = pool.folder / "backups"
    folder.mkdir()
    pool.run("backup", folder / "last")
    before = (folder / "last").read_bytes()
    pool.ok("lease", **LEASE)
    pool.run("backup", folder / "last", "--force", status=3,
             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)))
    assert os.listdir(folder) == ["last"] and (folder / "last").read_bytes() == before


def test_a_backup_creates_and_upgrades_nothing(site):
    assert "there is no database" in site.run("backup", site.folder / "copy", status=3).stderr
    assert os.listdir(site.folder) == []
    sample = ROOT / "tests" / "samples" / "format-4.db"
    shutil.copy(sample, site.db)
    site.run("backup", site.folder / "copy")
    assert site.db.read_bytes() == sample.read_bytes()
    assert rows(site.folder / "copy") == rows(site.db)


def test_a_read_only_copy_can_be_restored(site):
    archive = site.folder / "archive"
    archive.mkdir()
    site.run("pool", "add", "p", "--nodes", "4", "--db", archive / "a?b%.db")
    (archive / "a?b%.db").chmod(0o444)
    # Root would override the mode.
    drop = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    subprocess.run([*drop, *site.command(["restore", archive / "a?b%.db"])], env=site.env,
                   check=True)
    assert os.listdir(archive) == ["a?b%.db"] and site.ok("pool.list")["pools"][0]["nodes"] == 4


@pytest.mark.parametrize("command", ["backup", "restore"])
def test_a_server_that_is_set_is_not_passed_over(pool, command):
    pool.run("backup", pool.folder / "backup")
    words = [command, pool.folder / "backup", "--force"]
    server = f"unix:{pool.folder}/socket"
    pool.env |= {"EARMARK_SERVER": server, "XDG_CONFIG_HOME": str(pool.folder)}
    pool.run(*words)
    del pool.env["EARMARK_DB"]
    (pool.folder / "earmark.conf").write_text(f"db = {pool.db}\nserver = {server}\n")
    assert "give --db" in pool.run(*words, status=2).stderr
    pool.run(*words, "--db", pool.db)
    del pool.env["EARMARK_SERVER"]
    pool.run(*words)
    (pool.folder / "earmark.conf").write_text(f"server = {server}\n")
    if not os.path.exists("/etc/earmark.conf"):
        assert "give --db" in pool.run(*words, status=2).stderr
    assert not (pool.folder / ".local").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_backup_leaves_nothing_behind(pool, number):
    folder = pool.folder / "backups"
    folder.mkdir()
    mishaps = Mishaps.upon(pool)
    command = pool.command(["backup", str(folder / "b"), "--force"])

    def back_up(handler=signal.SIG_DFL):
        return subprocess.run(command, env=pool.env, capture_output=True,
                              preexec_fn=lambda: signal.signal(number, handler)).returncode

    assert back_up() == 0
    calls, earlier = mishaps.calls, (folder / "b").read_bytes()
    for call in calls // 4, calls // 2, calls * 3 // 4:
        mishaps.interrupt(call, number)
        assert back_up() == -number
        assert os.listdir(folder) == ["b"] and (folder / "b").read_bytes() == earlier
    mishaps.interrupt(calls // 2, number)
    assert back_up(signal.SIG_IGN) == 0 and mishaps.mend()


def test_an_interrupted_first_use_leaves_no_partial_file(site):
    Mishaps.upon(site).interrupt(1, signal.SIGTERM)
    site.run("list", status=-signal.SIGTERM)
    assert not list(site.folder.glob("*.partial-*"))
