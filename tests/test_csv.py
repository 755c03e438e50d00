import csv
import io

import pytest

from harness import DAY, Site

CLEAN = "pool,kind,project,name,start,end,nodes\np,lease,a,x,2027-04-25 09:00,2027-04-26,3\n"


def test_export_and_import_round_trip(pool, tmp_path):
    names = ["=1+1", "+x", "-x", "@x", "'=x", "'", 'a,"b"', "a;b c", "#1", "müller", "pool", "007"]
    pool.ok("pool.add", pool="=gpu", nodes=99, cores=8, memory="1.5T", gpus=2, until_released=True)
    pool.ok("lease", pool="=gpu", project="late", name="x", nodes=80, duration="1h")
    pool.now += DAY
    for name in names:
        pool.ok("reserve", pool="=gpu", project=name, name=name, nodes=1, end="never")
    pool.ok("lease", pool="p", project="a", nodes=10, start="+1d", duration="1d")
    pool.ok("outage", pool="p", nodes=1)
    copy = Site(tmp_path, "copy.db")
    copy.now = pool.now
    for kind in "pools", "csv":
        text = pool.run("export", kind).stdout
        assert not any(cell[:1] in tuple("=+-@") for row in csv.reader(io.StringIO(text))
                       for cell in row)
        copy.run("import", kind, "-", input=text)
    assert copy.ok("pool.list") == pool.ok("pool.list")
    ours, theirs = ({p["id"]: p for p in site.ok("list")["promises"]} for site in (pool, copy))
    theirs["late/x"]["start"] = ours["late/x"]["start"]  # a start in the past means now
    assert theirs == ours
    copy.restart()


@pytest.mark.parametrize("text", [
    CLEAN.replace(",", ";"),
    CLEAN.replace(",", "\t").replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r").replace(",", " , "),
    "\ufeffBookings, spring\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
    CLEAN + "# the end\n" + CLEAN.splitlines()[0],
    'Node Count,End Time,Start Time,Experiment,PID,Kind,Node Type,Notes\n'
    '3.0,26.04.2027,"Apr 25, 2027 9:00 AM",x,a,LEASE,p,"two\nlines"',
    "pool,kind,project,name,start,end,duration,nodes\np,lease,a,x,2027-04-25 9:00,2027-04-26,15h,3",
])
def test_a_file_as_people_save_it(pool, text):
    pool.run("import", "csv", "-", input=text.encode(), encoding=None)
    assert pool.run("export", "csv").stdout.splitlines()[1:] == [
        "p,lease,a,x,2027-04-25T09:00:00Z,2027-04-26T00:00:00Z,3"]


@pytest.mark.parametrize("row, message", [
    ("p,lease,a,y,04/05/2027,2027-06-01,1", "line 3: start: '04/05/2027' is ambiguous"),
    ("q,lease,a,y,now,+1d,1", "line 3: there is no pool 'q'"),
    ("p,loan,a,y,now,+1d,1", "line 3: kind: 'loan'"),
    ("p,lease,,y,now,+1d,1", "line 3: project is missing"),
    ("p,lease,a,x,now,+1d,1", "line 3: name: 'a/x' is in use"),
    ("p,lease,a,y,now,,1", "line 3: give an end"),
    ("p,lease,a,y,now,+1d,0", "line 3: nodes: 0"),
    ("p,lease,a,y,now,+1d,1,200", "line 3: '200' lies beyond"),
    ('p,lease,a,"y,now,+1d,1', "line 3: a double quote"),
    ("p,lease,m\xfcller,y,now,+1d,1", "line 3 of '-' is not UTF-8"),
])
def test_a_bad_row_stores_nothing(pool, row, message):
    done = pool.run("import", "csv", "-", input=(CLEAN + row).encode("latin-1"), encoding=None,
                    status=2)
    assert message in done.stderr.decode()
    assert pool.ok("list", all=True)["promises"] == []


def test_a_mistyped_heading_is_not_taken_for_a_default(pool):
    assert "'strat'" in pool.ask("import", format="csv", text=CLEAN.replace("start", "strat"))[
        "message"]


def test_refused_and_past_rows_are_reported(pool):
    rows = "p,lease,b,big,now,never,8\np,lease,b,old,2020-01-01,2020-01-02,1\np,,b,ok,,+1d,1\n"
    reply = pool.ok("import", format="csv", text=CLEAN + rows)
    assert (reply["imported"], reply["refused"]) == (["a/x", "b/ok"], ["b/big"])
    assert reply["refusals"][0]["line"] == 3 and reply["refusals"][0]["offers"]["size"] == 7
    assert reply["warnings"] == ["line 4: it is in the past, and is left out"]


def test_a_file_past_the_limit_is_refused_unread(pool):
    assert "16 MiB" in pool.run("import", "csv", "/dev/zero", status=2).stderr


def test_a_row_of_totals_is_no_pool(site):
    reply = site.ok("import", format="pools", text="type,nodes\na,1\nb,2\nTOTAL,3\n")
    assert reply["imported"] == ["a", "b"] and "line 4" in reply["warnings"][0]
