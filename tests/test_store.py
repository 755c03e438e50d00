"""The database, of either kind: races, crashes, what isn't right, and where it is kept."""

import json
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager

import pytest

import postgres
from harness import ROOT, seconds, wait_for

LEASE = ["lease", "p", "--project", "a", "--nodes", "1", "--duration", "1h"]
SAMPLES = ROOT / "tests" / "samples"


def lease_lines(names):
    return "".join(json.dumps({"op": "lease", "pool": "p", "project": "a", "name": name,
                               "nodes": 1, "duration": "1h"}) + "\n" for name in names)


def names_in(site):
    return {p["name"] for p in json.loads(site.run("list", "--json").stdout)["promises"]}


def url_of(site):
    return site.env["EARMARK_DB"] if "://" in site.env["EARMARK_DB"] else None


def execute(site, sql):
    if url_of(site):
        return postgres.execute(url_of(site), sql)
    with closing(sqlite3.connect(site.db)) as db, db:
        return db.execute(sql).fetchall()


@contextmanager
def write_lock_held(site):
    if not url_of(site):
        with closing(sqlite3.connect(site.db)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            yield
        return
    with subprocess.Popen(postgres.psql(url_of(site)), stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as holder:
        holder.stdin.write(b"SELECT pg_advisory_lock(1165127019);\n")
        assert holder.stdout.readline()
        yield


def test_forty_processes_race_for_four_nodes(either):
    site = either
    site.run("pool", "add", "p", "--nodes", "4")
    racers = [site.start("batch") for _ in range(40)]
    for number, racer in enumerate(racers):
        racer.stdin.write(lease_lines([f"n{number}"]))
    for racer in racers:
        racer.stdin.close()
    assert sorted(racer.wait() for racer in racers) == [0] * 4 + [1] * 36
    assert len(names_in(site)) == 4


def test_processes_race_to_create_the_database(either):
    site = either
    racers = [site.start("pool", "add", f"p{n}", "--nodes", "1") for n in range(20)]
    assert [racer.wait() for racer in racers] == [0] * 20
    assert len(site.ok("pool.list")["pools"]) == 20


def test_kill_loses_no_answered_write(either):
    site = either
    site.run("pool", "add", "p", "--nodes", "1000000")
    draw, answered = random.Random(1), set()
    for turn in range(6 if url_of(site) else 15):
        (site.folder / "in").write_text(lease_lines(f"{turn}-{n}" for n in range(20000)))
        with open(site.folder / "out", "w") as out:
            process = site.start("batch", str(site.folder / "in"), stdout=out)
        while turn % 3 and not out_size(site) and process.poll() is None:
            time.sleep(0.002)
        time.sleep(draw.uniform(0, 0.1))
        process.kill()
        process.wait()
        lines = (site.folder / "out").read_text().split("\n")[:-1]
        answered |= {json.loads(line)["name"] for line in lines}
    assert answered and answered <= names_in(site)
    assert url_of(site) or execute(site, "PRAGMA integrity_check") == [("ok",)]


def out_size(site):
    return (site.folder / "out").stat().st_size


def make_foreign(site):
    execute(site, "CREATE TABLE recipes (name TEXT)")


def make_newer(site):
    site.run("pool", "add", "p", "--nodes", "4")
    execute(site, "UPDATE earmark_format SET version = 999" if url_of(site)
            else "PRAGMA user_version = 999")


def make_truncated(site):
    site.run("pool", "add", "p", "--nodes", "4")
    os.truncate(site.db, 6000)


def make_edited(site):
    site.run("pool", "add", "p", "--nodes", "4")
    site.run(*LEASE)
    execute(site, "UPDATE promise SET nodes = -5")


def make_emptied(site):
    site.run("pool", "add", "p", "--nodes", "4")
    execute(site, "DELETE FROM site")


def contents(site):
    if not url_of(site):
        return site.db.read_bytes()
    return execute(site, "SELECT schema_to_xml(current_schema(), true, false, '')")


@pytest.mark.parametrize("make, message", [
    (make_foreign, "not an earmark database"),
    (make_newer, "newer version"),
    (make_edited, "damaged"),
    (make_emptied, "damaged"),
])
def test_a_bad_database_is_left_as_it_was(either, make, message):
    make(either)
    before = contents(either)
    assert message in either.run(*LEASE, status=3).stderr
    assert message in either.run("list", status=3).stderr
    assert contents(either) == before


@pytest.mark.parametrize("make, message", [
    (lambda site: site.db.write_text("pool,nodes\n" * 99), "not an earmark database"),
    (lambda site: site.db.write_text("x"), "not an earmark database"),
    (lambda site: site.db.write_text("x\n"), "not an earmark database"),
    (make_truncated, "damaged"),
])
def test_a_bad_file_is_left_as_it_was(site, make, message):
    test_a_bad_database_is_left_as_it_was(site, make, message)


def test_an_upgrade_by_another_process_is_noticed(either):
    either.ok("pool.list")
    make_newer(either)
    assert "newer version" in either.ask("pool.list")["message"]


def test_only_a_plain_file_becomes_a_database(site):
    os.mkfifo(site.db)
    assert "not an earmark database" in site.run("list", status=3).stderr
    site.db.unlink()
    site.db.symlink_to("elsewhere.db")
    assert "created the database" in site.run("list").stderr
    assert sorted(os.listdir(site.folder)) == ["elsewhere.db", "test.db"]


def test_an_emptied_file_is_not_taken_for_a_new_site(pool):
    pool.run("backup", pool.folder / "backup")
    pool.restart()
    os.truncate(pool.db, 0)
    for words in (["list"], LEASE, ["verify"], ["serve", "--listen", "127.0.0.1:0"],
                  ["backup", pool.folder / "copy"], ["restore", pool.folder / "backup"]):
        pool.now = None
        said = pool.run(*words, status=3).stderr
        assert "is empty" in said and "remove it" in said and "restore a backup" in said
        assert pool.db.read_bytes() == b""
    pool.db.unlink()
    pool.run("restore", pool.folder / "backup")
    assert pool.ok("pool.list")["pools"][0]["nodes"] == 10


@pytest.mark.parametrize("asked", [True, False])
def test_a_file_that_is_emptied_under_a_server(server, asked):
    site = server.site
    site.restart()
    server.ok("lease", pool="p", project="a", nodes=1, duration="1h")
    os.truncate(site.db, 0)
    if asked:
        assert server.post("list").status == 503
        assert server.post("lease", pool="p", project="a", nodes=1, duration="1h").status == 503
        assert server.request("GET", "/healthz", token=None).status == 503
        wait_for(lambda: "is empty" in server.log())
    server.stop()
    assert "is empty" in site.run("list", status=3).stderr and site.db.read_bytes() == b""


def test_no_new_site_takes_the_place_of_one_whose_log_is_there(pool):
    aside = pool.db.rename(pool.folder / "aside")
    assert "its -wal file is there" in pool.run("list", status=3).stderr
    aside.rename(pool.db)
    assert "p" in pool.run("pool", "list").stdout


@pytest.mark.parametrize("umask, mode",
                         [(0o022, 0o640), (0o002, 0o660), (0, 0o660), (0o077, 0o600)])
def test_others_cannot_read_a_new_database(site, umask, mode):
    site.process = site.start("batch", umask=umask)
    site.ok("token.add", user="ana")
    assert [path.stat().st_mode & 0o777 for path in site.folder.glob("test.db*")] == [mode] * 3


def test_a_missing_folder(site):
    assert "can't be opened" in site.run("list", "--db", f"{site.folder}/no/x.db", status=3).stderr


def test_read_only(site):
    site.run("pool", "add", "p", "--nodes", "4")
    site.db.chmod(0o444)
    # Root would override the mode.
    drop = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if subprocess.run([*drop, "test", "!", "-w", site.db]).returncode != 0:
        pytest.skip("skipped: no file can be made read-only here")
    done = subprocess.run([*drop, *site.command(LEASE)], env=site.env, capture_output=True)
    assert done.returncode == 3 and b"read-only" in done.stderr
    assert [path.name for path in site.folder.iterdir()] == ["test.db"]


def test_locked_against_writes_but_not_reads(either):
    if url_of(either):
        either.env["EARMARK_DB"] += "%20-clock_timeout%3D200"
    either.run("pool", "add", "p", "--nodes", "4")
    with write_lock_held(either):
        done = either.run("batch", input=lease_lines("xy") + '{"op":"list"}\n', status=3)
    first, second, listing = map(json.loads, done.stdout.splitlines())
    assert "locked" in first["message"] and second == first and listing["promises"] == []


def test_a_full_disk_stores_exactly_what_was_answered(site):
    site.run("pool", "add", "p", "--nodes", "1000000")
    done = site.run(
        "batch", input=lease_lines(f"n{n}" for n in range(9000)) + '{"op":"list"}\n', status=3,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000)))
    *replies, listing = map(json.loads, done.stdout.splitlines())
    granted = {reply["name"] for reply in replies if reply["ok"]}
    assert 0 < len(granted) < len(replies) == 9000
    assert all(reply["ok"] or "is full: File too large" in reply["message"] for reply in replies)
    assert granted == names_in(site) == {p["name"] for p in listing["promises"]}


def test_a_real_database_takes_no_pretended_write(either):
    site = either
    site.now = None
    site.ok("pool.add", pool="p", nodes=1)
    lease = {"pool": "p", "project": "a", "nodes": 1, "duration": "1h"}
    assert "real clock" in site.ask("lease", now="+1d", **lease)["message"]
    site.ok("lease", **lease)
    assert site.ok("lease", now="+1d", dry_run=True, **lease)["state"] == "active"


def test_a_null_now_goes_back_to_the_real_clock(site):
    site.now = None
    site.ok("pool.add", pool="p", nodes=1)
    assert site.ok("clock", now="2100-01-01")["now"] == "2100-01-01T00:00:00Z"
    line = lease_lines("x").strip()
    message = site.send(line)["message"]
    assert "an earlier request" in message and "2100-01-01" in message and "null" in message
    assert "earlier" not in site.ask("pool.remove", pool="p", now="+1d")["message"]
    assert abs(seconds(site.ok("clock", now=None)["now"]) - time.time()) < 60
    assert site.send(line)["ok"]


def test_where_the_database_is(site):
    def created(*words):
        return site.run("list", *words).stderr.removeprefix("earmark: created the database ")
    home = site.folder
    assert created("--db", f"{home}/given.db") == f"{home}/given.db\n"
    assert created() == f"{site.db}\n" and created() == ""
    del site.env["EARMARK_DB"]
    if not os.path.exists("/etc/earmark.conf"):
        assert created() == f"{home}/.local/share/earmark/earmark.db\n"
    (home / ".config").mkdir()
    (home / ".config/earmark.conf").write_text("\ufeff# mine\r\ndb = ~/conf.db\r\n")
    assert created() == f"{home}/conf.db\n"
    (home / ".config/earmark.conf").write_text("database = x.db\n")
    assert "'database' is unknown" in site.run("list", status=2).stderr


def list_with_conf(site, text, status):
    del site.env["EARMARK_DB"]
    site.env["XDG_CONFIG_HOME"] = str(site.folder)
    (site.folder / "earmark.conf").write_bytes(text.encode())
    return site.run("list", status=status).stderr


@pytest.mark.parametrize("text, name", [
    ("db = a.db  # checked\n", "a.db"),
    ("db=a b.db\t; it's checked", "a b.db"),
    ("# site\rdb = a.db\r", "a.db"),
    ("[earmark] # ours\n\n  db\u00a0=\u00a0à.db\u00a0\n", "à.db"),
    ('db = "a #1.db" # the "first"\n', "a #1.db"),
])
def test_spellings_of_the_conf(site, text, name):
    assert list_with_conf(site, text, 0).endswith(f"created the database {site.folder / name}\n")


@pytest.mark.parametrize("text, message", [
    ("# site\r\n\r\ndb a.db\r\n", "line 3: it is neither a setting"),
    ("# site\rpath = a.db\r", "line 2: the setting 'path' is unknown"),
    ("\n[site]\ndb = a.db\n", "line 2: the section is unknown"),
    ("db = a.db\ndb = b.db\n", "line 2: db is set twice"),
    ("db = # a.db\n", "line 1: db is empty"),
    ("db = a.db# checked\n", "line 1: db: put a blank before '#'"),
    ("db = 'a.db\n", "line 1: db: the quote is not closed"),
    ("db = 'a'.db\n", "line 1: db: only a comment may follow"),
])
def test_mistakes_in_the_conf(site, text, message):
    assert f"earmark.conf: {message}" in list_with_conf(site, text, 2)
    assert [path.name for path in site.folder.iterdir()] == ["earmark.conf"]


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.db")), ids=lambda path: path.stem)
def test_a_stored_database_opens_whole(either, sample):
    """Each later version may add to these replies, but must keep all that they say."""
    def within(expected, actual):
        if isinstance(expected, dict):
            return all(within(value, actual[key]) for key, value in expected.items())
        if isinstance(expected, list):
            return len(expected) == len(actual) and all(map(within, expected, actual))
        return expected == actual
    site = either
    shutil.copy(sample, site.db)
    if url_of(site):
        site.run("restore", site.db)
        assert site.db.read_bytes() == sample.read_bytes()
    for line in sample.with_suffix(".jsonl").read_text().splitlines():
        request, expected = json.loads(line)
        assert within(expected, site.send(json.dumps(request))), request
