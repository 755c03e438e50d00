"""As test_faults.py, on PostgreSQL: a connection that breaks at each step, a statement that finds
the disk full, a disk that fails under the server itself, and a machine whose clock is wrong."""

import errno
import itertools
import re
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from harness import DAY, OPTIMISED, ROOT, Site, seconds
from mishaps import Mishaps
from postgres import Postgres, execute, psql
from relay import Relay
from serving import Server
from test_faults import IN_DOUBT, as_lines, attempt, lease, names_in, stock
from test_faults import rows_of as rows_of_file

ATOMIC = {"op": "atomic", "key": "k",
          "requests": [lease("x"), lease("x", "q"), {"op": "release", "id": "a/old"}]}
# Fails the statement that writes, whose number is in the setting `disk.fails_at`.
FILLING_DISK = """
CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF set_config('disk.writes', (coalesce(nullif(current_setting('disk.writes', true), ''), '0')
                  ::int + 1)::text, true) = current_setting('disk.fails_at', true) THEN
        RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device';
    END IF;
    RETURN NULL;
END $$;
DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = current_schema() LOOP
        EXECUTE format('CREATE TRIGGER fill AFTER INSERT OR UPDATE OR DELETE ON %I
                        EXECUTE FUNCTION fill()', name);
    END LOOP;
END $$"""


@pytest.fixture
def site(tmp_path):
    """Many processes are started here, so they are the optimised program's."""
    site = Site(tmp_path, program=OPTIMISED)
    yield site
    site.restart()


def rows_of(url):
    """All that a site holds, in no order, once the server is done with what a writer sent it.
    A restore's generation is random."""
    xml = "\n".join(execute(url, "SELECT pg_advisory_xact_lock(1165127019);"
                                 "SELECT schema_to_xml(current_schema(), true, false, '')"))
    return sorted(re.sub(r"site\d+|<generation>\d+", "", xml).split("\n\n"))


def lay_sample(url, sample):
    """Makes the tables that its format has on PostgreSQL. A restore would upgrade them."""
    types = {"INTEGER": "BIGINT", "BLOB": "BYTEA", "TEXT": 'TEXT COLLATE "C"', "WITHOUT ROWID": ""}
    with closing(sqlite3.connect(f"file:{sample}?immutable=1", uri=True)) as db:
        version, = db.execute("PRAGMA user_version").fetchone()
        script = "\n".join(re.sub(r"\bX'(\w*)'", r"'\\x\1'", line) if line.startswith("INSERT") else
                           re.sub("|".join(types), lambda word: types[word[0]], line)
                           for line in db.iterdump())
    subprocess.run(psql(url), check=True, encoding="utf-8",
                   input=f"{script} CREATE TABLE earmark_format AS SELECT {version} AS version")


class Case:
    """A command, and new sites on which to run it."""

    def __init__(self, name, site, postgres):
        self.name, self.site, self.postgres = name, site, postgres
        stock(site)
        (site.folder / "requests").write_text(as_lines(ATOMIC))
        self.words = {"creation": ["project", "list"], "write": ["batch", site.folder / "requests"],
                      "upgrade": ["project", "list"],
                      "restore": ["restore", site.db, "--force"]}[name]
        url = self.new_site()
        self.before = rows_of(url)
        assert self.run(url)["ok"]
        self.after = rows_of(url)
        assert self.after != self.before

    def new_site(self):
        url = self.postgres.new_site()
        if self.name == "upgrade":
            lay_sample(url, ROOT / "tests" / "samples" / "format-4.db")
        elif self.name != "creation":
            self.site.run("restore", self.site.db, "--db", url)
        if self.name == "restore":
            self.site.run("release", "a/old", "--db", url)
        return url

    def run(self, url):
        reply, = attempt(self.site, *self.words, "--db", url)
        return reply


@pytest.mark.parametrize("name, stride", [("write", 1), ("creation", 1), ("upgrade", 1),
                                          ("restore", 3)])
def test_the_connection_breaks_at_each_step(site, postgres, name, stride):
    case = Case(name, site, postgres)
    url, failures, doubts = case.new_site(), 0, 0
    with Relay(postgres) as relay:
        for number in itertools.count(1, stride):
            relay.blocks_left = number
            reply = case.run(relay.carry(url))
            if relay.blocks_left:
                break
            found = rows_of(url)
            failures += not reply["ok"]
            doubts += IN_DOUBT in reply.get("message", "")
            if found != case.after:
                assert found == case.before and not reply["ok"], number
                continue
            # A question may fail after the site that it made or upgraded has been stored.
            assert reply["ok"] or IN_DOUBT in reply["message"] or "list" in case.words, number
            url = case.new_site()
    assert reply["ok"] and rows_of(url) == case.after
    assert failures > 10 and (doubts > 0 or stride > 1)


def test_the_connection_breaks_at_each_step_of_a_backup(site, postgres):
    stock(site)
    url, backup = postgres.new_site(), site.folder / "backup"
    site.run("restore", site.db, "--db", url)
    with Relay(postgres) as relay:
        for number in itertools.count(1, 3):
            backup.write_text("the one before")
            relay.blocks_left = number
            reply, = attempt(site, "backup", backup, "--force", "--db", relay.carry(url))
            if reply["ok"]:
                assert rows_of_file(backup) == rows_of_file(site.db), number
            else:
                assert backup.read_text() == "the one before", number
            assert [path.name for path in site.folder.glob("backup*")] == ["backup"], number
            if relay.blocks_left:
                break
    assert reply["ok"] and number > 20


@pytest.mark.parametrize("name", ["write", "restore"])
def test_each_statement_finds_the_disk_full(site, postgres, name):
    case = Case(name, site, postgres)
    url = case.new_site()
    execute(url, FILLING_DISK)
    for number in itertools.count(1):
        reply = case.run(f"{url}%20-cdisk.fails_at%3D{number}")
        if reply["ok"]:
            break
        assert "is full" in reply["message"] and IN_DOUBT not in reply["message"], number
        assert rows_of(url) == case.before, number
    assert number > 8 and rows_of(url) == case.after


@pytest.mark.parametrize("error, lasting", [(errno.EIO, False), (errno.ENOSPC, True)],
                         ids=["one-error", "full-disk"])
def test_the_disk_fails_under_postgresql(site, error, lasting):
    """It then ends every session, or goes down. Each lease fills its hour, so a grant that lingered
    in memory would refuse the retry."""
    postgres = Postgres(durable=True)
    postgres.settings["restart_after_crash"] = False
    mishaps = Mishaps.upon(postgres)
    (postgres.folder / "mishaps").chmod(0o666)
    postgres.env["LD_PRELOAD"] = shutil.copy(postgres.env["LD_PRELOAD"], postgres.folder)
    granted, failures = [], 0
    with postgres:
        site.env["EARMARK_DB"] = postgres.new_site()
        site.ok("pool.add", pool="p", nodes=1)
        for number in itertools.count(1):
            request = lease(f"x{number}", start=f"+{number}h", key=f"k{number}")
            mishaps.fail(number, error, lasting)
            reply = site.ask(**request)
            if not mishaps.mend():
                break
            postgres.stop()
            postgres.start()
            stored = names_in(site.ok("list")) != granted
            failures += not reply["ok"]
            assert stored == reply["ok"] or IN_DOUBT in reply.get("message", ""), reply
            site.ok(**request)
            assert site.ask(**lease("more", start=f"+{number}h"))["error"] == "refused"
            granted = sorted([*granted, request["name"]])
            assert names_in(site.ok("list")) == granted
        assert reply["ok"] and failures >= 2 and site.ok("verify")["disagreements"] == []


def test_healthz_tells_of_a_full_disk(site, postgres):
    url = postgres.new_site()
    site.env["EARMARK_DB"] = url + "%20-cdisk.fails_at%3D1"
    stock(site)
    with Server(site) as server:
        execute(url, FILLING_DISK)
        assert "is full" in server.ask(**lease("x"))["message"]
        assert server.request("GET", "/healthz", token=None).status == 503
        execute(url, "DROP FUNCTION fill CASCADE")
        assert server.request("GET", "/healthz", token=None).status == 200
        server.ok(**lease("x"))


@pytest.mark.parametrize("error", [400 * DAY, -400 * DAY])
def test_a_wrong_clock_on_one_machine_changes_nothing(site, postgres, error):
    site.env["EARMARK_DB"], site.now = postgres.new_site(), None
    site.ok("pool.add", pool="p", nodes=2)
    site.ok(**lease("running"))
    token = site.ok("token.add", user="amy", admin=True, duration="1h")["token"]
    wrong = Site(site.folder, program=OPTIMISED)
    wrong.env["EARMARK_DB"], wrong.now = site.env["EARMARK_DB"], None
    Mishaps.upon(wrong).clock = int(time.time()) + error
    with Server(wrong, token=token) as server:
        granted = server.ok(**lease("second"))
        assert abs(seconds(granted["start"]) - time.time()) < 120 and "warnings" not in granted
        assert server.ask(**lease("third"))["error"] == "refused"
    wrong.run("project", "set", "a", "--members", "amy")
    listing = site.ok("list")
    assert names_in(listing) == ["running", "second"] and "warnings" not in listing
