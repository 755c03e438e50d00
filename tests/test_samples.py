"""The stored databases of each format, which samples/make.py made. test_store.py opens them."""

import functools
import operator
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import ROOT, seconds

SAMPLES = ROOT / "tests" / "samples"
EACH_SAMPLE = pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.db")),
                                      ids=lambda path: path.stem)


def schema_of(db):
    return {re.sub(r"\s+", " ", sql or name)
            for name, sql in db.execute("SELECT name, sql FROM sqlite_schema")}


@pytest.fixture
def newest(pool):
    """The sample of the format that the program writes."""
    pool.restart()
    with closing(sqlite3.connect(pool.db)) as db:
        sample = SAMPLES / f"format-{db.execute('PRAGMA user_version').fetchone()[0]}.db"
        schema = schema_of(db)
    with closing(sqlite3.connect(f"file:{sample}?immutable=1", uri=True)) as db:
        assert schema_of(db) == schema, "make it anew: tests/samples/make.py build/earmark"
        yield db


def test_the_newest_sample_uses_every_column(newest):
    columns = newest.execute("SELECT t.name, c.name, c.dflt_value FROM sqlite_schema AS t,"
                             " pragma_table_info(t.name) AS c WHERE t.type = 'table'").fetchall()
    unused = [f"{table}.{column}" for table, column, default in columns if not newest.execute(
        f"SELECT 1 FROM {table} WHERE {column} NOT IN (0, '', {2**63 - 1}, {default or 0})"
    ).fetchone()]
    assert columns and unused == []


def stored_values(source, prefix):
    text = (ROOT / "src" / source).read_text()
    found = re.findall(rf"^    {prefix}_\w+ = (\d+)(?: << (\d+))?,", text, re.M)
    assert found
    return {int(number) << int(shift or 0) for number, shift in found}


def test_the_newest_sample_uses_every_stored_value(newest):
    def used(what, table):
        return {value for value, in newest.execute(f"SELECT {what} FROM {table}")}

    def bits(column, table):
        every = functools.reduce(operator.or_, used(column, table))
        return {1 << bit for bit in range(63) if every >> bit & 1}

    assert used("kind", "promise") == stored_values("model/promise.h", "KIND")
    assert used("outcome", "promise") == stored_values("store/rows.h", "OUTCOME")
    assert used("flags / 256 % 4", "detail") == stored_values("model/details.h", "MODE")
    assert used("flags / 1024 % 4", "detail") == stored_values("model/details.h", "PREFER")
    assert used("sizing", "log") == stored_values("model/details.h", "SIZING")
    assert bits("marks", "promise") == stored_values("store/tables/promises.c", "MARK")
    assert bits("flags", "detail") >= stored_values("store/tables/details.c", "FLAG")


@EACH_SAMPLE
def test_an_upgraded_database_has_the_schema_of_a_new_one(site, sample):
    shutil.copy(sample, site.db)
    site.run("pool", "list")
    site.run("pool", "add", "p", "--nodes", "1", "--db", site.folder / "new.db")
    with closing(sqlite3.connect(site.db)) as old:
        with closing(sqlite3.connect(site.folder / "new.db")) as new:
            assert schema_of(old) == schema_of(new)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_format_that_was_never_released_is_refused(site, version):
    shutil.copy(SAMPLES / "format-4.db", site.db)
    with closing(sqlite3.connect(site.db)) as db:
        db.execute(f"PRAGMA user_version = {version}")
    before = site.db.read_bytes()
    for words in (["list"], ["backup", site.folder / "copy"],
                  ["restore", site.db, "--db", site.folder / "other.db"]):
        assert f"never released: its format is {version}" in site.run(*words, status=3).stderr
    assert site.db.read_bytes() == before


@EACH_SAMPLE
def test_verify_finds_nothing_in_a_sample(site, sample):
    shutil.copy(sample, site.db)
    assert site.ok("verify")["disagreements"] == []
    site.now = "2031-01-01"
    site.ok("pool.add", pool="another", nodes=1)
    for pool in site.ok("pool.list")["pools"]:
        site.ok("outage", pool=pool["pool"], nodes=1)
    assert site.ok("verify")["disagreements"] == []


@pytest.mark.parametrize("clock, project, due", [
    ("2027-03-04T18:30:00Z", "astro", [("reclaiming", "astro/used")]),
    ("2027-03-04T18:30:00Z", "chem", [("broken", "chem/forced"), ("broken", "chem/pinned")]),
    ("2027-03-04T23:30:00Z", "chem", [("broken", "chem/forced"), ("broken", "chem/pinned"),
                                      ("starting", "chem/loose")])])
def test_what_is_due_at_an_upgrade_is_told_once(site, clock, project, due):
    def told():
        site.restart()
        return sorted((notice["event"], notice["id"])
                      for notice in site.ok("notices", project=project, after=0)["notices"])
    shutil.copy(SAMPLES / "format-4.db", site.db)
    with closing(sqlite3.connect(site.db)) as db, db:
        db.execute("UPDATE site SET clock = ?", [seconds(clock)])
    site.now = seconds(clock)
    assert told() == due
    for pool in ("bed", "lab", "batch"):
        site.now += 60
        site.ok("reserve", pool=pool, project="other", nodes=1, start="2028-01-01", duration="1h")
        assert told() == due
    assert site.ok("verify")["disagreements"] == []
