import csv
import io
import json

import pytest

from harness import DAY, HOUR, Site

CLEAN = "pool,kind,project,name,start,end,nodes\np,lease,a,x,2027-04-25 09:00,2027-04-26,3\n"


def promises_of(site):
    return {p["id"]: {**p, "serial": 0, "revision": 0} for p in site.ok("list")["promises"]}


@pytest.fixture
def copy(tmp_path):
    site = Site(tmp_path, "copy.db")
    yield site
    site.restart()


def carry_over(site, copy, status=0):
    """Returns the reply to the import of the promises."""
    copy.now = site.now
    copy.run("import", "pools", "-", input=site.run("export", "pools").stdout)
    return json.loads(copy.run("import", "csv", "-", "--json", status=status,
                               input=site.run("export", "csv").stdout).stdout)


def test_export_and_import_round_trip(pool, copy):
    names = ["=1+1", "+x", "-x", "@x", "'=x", "'", 'a,"b"', "a;b c", "#1", "müller", "pool", "007"]
    pool.ok("pool.add", pool="=gpu", nodes=99, cores=8, memory="1.5T", gpus=2, until_released=True,
            gpu_model="a100", features=["ib", "x;y"], gpu_rate=0.5, memory_per_core="2G")
    pool.ok("lease", pool="=gpu", project="late", name="x", nodes=80, duration="1h")
    pool.now += DAY
    for name in names:
        pool.ok("reserve", pool="=gpu", project=name, name=name, nodes=1, end="never")
    pool.ok("lease", pool="p", project="a", nodes=10, start="+1d", duration="1d")
    pool.ok("outage", pool="p", nodes=1)
    copy.now = pool.now
    for kind in "pools", "csv":
        text = pool.run("export", kind).stdout
        assert not any(cell[:1] in tuple("=+-@") for row in csv.reader(io.StringIO(text))
                       for cell in row)
        copy.run("import", kind, "-", input=text)
    assert copy.ok("pool.list") == pool.ok("pool.list")
    ours, theirs = promises_of(pool), promises_of(copy)
    theirs["late/x"]["start"] = ours["late/x"]["start"]  # a start in the past means now
    assert theirs == ours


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
    ("p,lease,m\xfcller,y,now,+1d,1", "line 3: 'm\ufffdller' is not UTF-8"),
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


def test_a_pool_may_be_named_total(site, copy):
    site.ok("pool.add", pool="a", nodes=2)
    site.ok("pool.add", pool="total", nodes=2)
    site.ok("lease", pool="total", project="a", name="x", nodes=1, duration="1h")
    assert carry_over(site, copy)["imported"] == ["a/x"]
    reply = site.ok("import", format="pools", text="pool,nodes\nb,1\nsum,5\n")
    assert reply["imported"] == ["b", "sum"] and "taken for a pool" in reply["warnings"][0]


def test_pools_keep_their_names_of_nodes(site, copy):
    for name, nodes in ("a", "r[1-2]n[01-03],login"), ("b", "[7]"), ("c", 5), ("d", 1):
        site.ok("pool.add", pool=name, nodes=nodes)
    site.ok("pool.set", pool="a", remove="r1n02")
    site.ok("pool.set", pool="d", nodes=0)
    carry_over(site, copy)
    assert copy.ok("pool.list") == site.ok("pool.list")
    assert site.ok("import", format="pools", text="Type;Nodes\ne;e[1-4]\n")["imported"] == ["e"]
    for cell in "NaN", "about 20":
        assert "is not a count" in site.ask("import", format="pools",
                                            text=f"pool,nodes\nf,{cell}\n")["message"]
    assert "nodes is '3', but hosts names 2" in site.ask(
        "import", format="pools", text="pool,nodes,hosts\nf,3,f[1-2]\n")["message"]


def test_named_nodes_parts_and_lists_round_trip(site, copy):
    site.ok("pool.add", pool="p", nodes="n[01-12]", cores=8, memory="32G", gpus=2)
    site.ok("pool.add", pool="uv", nodes="uv1", cores=16)
    site.ok("lease", pool="p", project="a", name="gone", nodes=2, duration="1d")
    site.ok("reserve", pool="p", project="f", name="gone", on="n12", duration="1d")
    for op, project, name, fields in [
        ("lease", "a", "floating", {"nodes": 1}),
        ("lease", "a", "cores", {"cores": 11}),
        ("lease", "a", "slots", {"slots": 2, "slot": {"cores": 2, "memory": "4G", "gpus": 1}}),
        ("reserve", "b", "shares", {"per_node": "n07:2,n08:5"}),
        ("reserve", "b", "lists", {"on": "n09", "users": ["al", "-eve"], "groups": ["x, y"],
                                   "accounts": ["c"]}),
        ("lease", "c", "guest", {"cores": 1, "reservation": "b/lists"}),
        ("reserve", "d", "among", {"nodes": 1, "on": "n[10-11]"}),
        ("reserve", "e", "later", {"nodes": 1, "start": "+5d", "flexible": True}),
        ("reserve", "e", "plain", {"nodes": 1, "start": "+9d"}),
        ("lease", "f", "orphan", {"nodes": 1, "reservation": "f/gone", "duration": "1d"}),
        ("lease", "g", "big", {"pool": "uv", "cores": 12, "duration": "1d"}),
        ("reserve", "h", "waiting", {"pool": "uv", "cores": 8, "first_available": True}),
    ]:
        site.ok(op, **{"pool": "p", "project": project, "name": name, "duration": "3d", **fields})
    site.ok("release", id="a/gone")
    site.ok("release", id="f/gone")
    site.ok("update", id="e/plain", on="n05")
    site.ok("reserve", pool="p", project="i", name="pin", on="n01", duration="2d")
    site.ok("outage", pool="p", name="psu", on="n02", duration="1h")
    reply = carry_over(site, copy)
    assert reply["refused"] == reply["warnings"] == []
    ours, theirs = promises_of(site), promises_of(copy)
    del ours["f/orphan"]["reservation"]
    assert theirs == ours


def test_a_series_round_trips_with_its_exceptions(pool, copy):
    pool.ok("reserve", pool="p", project="a", name="first", nodes=10, start="2027-03-10",
            end="2027-03-13")
    pool.ok("reserve", pool="p", project="b", name="night", nodes=4, start="2027-03-01 18:00",
            end="2027-03-02 08:00", tz="America/Denver", repeat="FREQ=DAILY;COUNT=30",
            skip_conflicts=True)
    pool.ok("reserve", pool="p", project="c", name="lab", cores=2, start="2027-03-01 02:30",
            duration="2h", tz="America/Denver", repeat="FREQ=WEEKLY;BYDAY=MO,SU")
    pool.ok("update", id="c/lab", occurrence="2027-03-01T09:30:00Z", start="2027-03-05")
    pool.ok("update", id="c/lab", occurrence="2027-03-14T09:30:00Z", cores=5)
    pool.ok("update", id="b/night", occurrence="2027-03-20T00:00:00Z", duration="1h")
    pool.ok("release", id="c/lab", occurrence="2027-03-15T08:30:00Z")
    pool.now += 3 * DAY + 20 * HOUR
    assert carry_over(pool, copy)["imported"] == ["a/first", "b/night", "c/lab"]
    for name in "b/night", "c/lab":
        ours, theirs = (site.ok("show", id=name) for site in (pool, copy))
        assert ours["skipped"] != []
        anew = {"start": None, "revision": None}
        assert {**theirs, **anew} == {**ours, **anew}


def test_the_senior_of_two_conflicting_promises_survives(pool, copy):
    pool.ok("reserve", pool="p", project="a", name="old", nodes=8, start="+2d", duration="2d")
    pool.ok("reserve", pool="p", project="b", name="new", nodes=8, start="+1d", duration="2d",
            users=["u"], force=True)
    pool.ok("lease", pool="p", project="b", name="in", nodes=1, start="+1d", duration="1h",
            reservation="b/new")
    reply = carry_over(pool, copy, status=1)
    assert (reply["imported"], reply["refused"]) == (["a/old"], ["b/new", "b/in"])
    assert reply["refusals"][1]["message"] == "its reservation, b/new, was refused"


def test_an_overdue_lease_stays_on_its_nodes(site, copy):
    site.ok("pool.add", pool="p", nodes="n[1-3]", until_released=True)
    site.ok("reserve", pool="p", project="a", on="n1", duration="1h")
    site.ok("lease", pool="p", project="b", name="late", nodes=1, duration="1h")
    site.now += DAY
    carry_over(site, copy)
    assert [copy.ok("show", id="b/late")[key] for key in ("placement", "overdue")] == ["n2", True]


def test_a_sheet_made_by_hand_may_use_cores_hosts_and_rules(site):
    site.ok("pool.add", pool="p", nodes="n[1-4]", cores=8)
    site.ok("outage", pool="p", on="n2", start="2027-03-22", duration="1d")
    reply = site.ok("import", format="csv", pool="p", skip_conflicts=True, text=(
        "Project;Name;Kind;Start;Duration;Cores;Hosts;Users;Repeat;Time Zone;Skipped;Placement\n"
        "a;x;lease;now;1h;12;;;;;;n9:12\n"
        'b;y;;2027-03-08 09:00;2h;;n[2-3];al, bo;"FREQ=WEEKLY;COUNT=4";Europe/Paris;15.03.2027\n'))
    assert reply["warnings"] == ["line 2: it can't have that placement, and has other nodes",
                                 "line 3: it skips 2 occurrences"]
    series = site.ok("show", id="b/y")
    assert site.ok("show", id="a/x")["cores"] == 12 and series["users"] == ["al", "bo"]
    assert [(o["start"], o["placement"]) for o in series["occurrences"]] == [
        ("2027-03-08T08:00:00Z", "n[2-3]"), ("2027-03-29T07:00:00Z", "n[2-3]")]


@pytest.mark.parametrize("cells, message", [
    ({"nodes": ""}, "nodes is missing"),
    ({"cores": "2"}, "only one of nodes, cores, gpus and slots"),
    ({"kind": "lease"}, "kind lease can't have repeat"),
    ({"kind": "reservation", "reservation": "a/r"}, "can't have reservation"),
    ({"nodes": "", "slots": "1", "slot": "2 cores"}, "slot: '2 cores' is not of the form"),
    ({"users": "[al"}, "users: '[al' is not a list"),
    ({"tz": "Mars/Olympus"}, "tz: "),
    ({"skipped": "2027-03-03 10:00"}, "skipped: the rule gives no occurrence on Wed 2027-03-03"),
    ({"skipped": "2027-03-02; 2027-03-03"}, "leaves no occurrence"),
    ({"skipped": "2027-03-02", "repeat": ""}, "for a row with repeat"),
    ({"changed": "occurrence=2027-03-02 09:00,end=2027-03-04"}, "would overlap"),
    ({"changed": "occurrence=2027-03-02 09:00,end=2027-03-02"}, "must end after it starts"),
    ({"changed": "occurrence=2027-03-09 09:00,size=2"}, "gives no occurrence"),
    ({"changed": "size=2"}, "changed: occurrence is missing"),
])
def test_a_bad_cell_is_named(pool, cells, message):
    row = {"pool": "p", "project": "a", "name": "x", "start": "2027-03-02 09:00", "duration": "1h",
           "nodes": "1", "repeat": "FREQ=DAILY;COUNT=2", **cells}
    text = io.StringIO()
    csv.writer(text).writerows([row.keys(), row.values()])
    reply = pool.ask("import", format="csv", text=text.getvalue())
    assert reply["message"].startswith("line 2: ") and message in reply["message"]


def test_only_the_first_refusals_are_in_full(pool):
    rows = "".join(f"p,a,x{number},now,1d,{11 if number < 150 else 1}\n" for number in range(170))
    reply = pool.ok("import", format="csv", text="pool,project,name,start,duration,nodes\n" + rows)
    assert len(reply["imported"]) == 10 and len(reply["refused"]) == 160
    assert reply["refusals"][99]["offers"]["size"] == 10
    assert reply["refusals"][-1] == {
        "line": 171, "message": "p (10 nodes) would be 1 node short on Mon 2027-03-01 00:00 UTC"}


def test_notes_repeating_outages_and_pools_settings_round_trip(site, copy):
    site.ok("pool.add", pool="p", nodes="n[1-4]", max_booked="never", overdue_grace="5m")
    site.ok("pool.add", pool="q", nodes=1, max_booked="2d")
    site.ok("lease", pool="p", project="a", name="x", nodes=1, duration="1h", note='=1,\n"two"')
    site.ok("contract", pool="q", project="a", name="c", nodes=1, duration="1h", deadline="+1d",
            note="why")
    site.ok("outage", pool="p", name="patch", on="n4", start="2027-03-02 09:00", duration="1h",
            repeat="FREQ=WEEKLY;COUNT=3", note="kernel", **{"except": ["2027-03-09"]})
    assert carry_over(site, copy)["warnings"] == []
    assert copy.ok("pool.list") == site.ok("pool.list")
    for name in "a/x", "a/c", "site/patch":
        ours, theirs = ({key: one.ok("show", id=name).get(key)
                         for key in ("note", "occurrences", "skipped", "repeat")}
                        for one in (site, copy))
        assert ours["note"] and theirs == ours


def test_gpus_round_trip(site, copy):
    site.ok("pool.add", pool="g", nodes="g[1-6]", cores=32, memory="256G", gpus=4)
    site.ok("pool.add", pool="late", nodes="l[1-2]", cores=8, gpus=4, until_released=True)
    site.ok("lease", pool="late", project="a", name="late", gpus=2, duration="1h")
    site.now += DAY
    for name, op, fields in [
        ("share", "lease", {"gpus": 3}),
        ("named", "reserve", {"gpus": 2, "cores": 4, "memory": "10G", "on": "g2"}),
        ("spread", "reserve", {"gpus": 5, "spread": True}),
        ("whole", "lease", {"gpus": 8}),
        ("cores", "lease", {"cores": 3}),
        ("series", "reserve", {"gpus": 2, "start": "+1d", "repeat": "FREQ=DAILY;COUNT=3"}),
        ("job", "contract", {"gpus": 2, "arrival": "+5d", "deadline": "+6d"}),
    ]:
        site.ok(op, pool="g", project=name, name=name, duration="2h", **fields)
    site.ok("update", id="series/series", occurrence="+2d", start="+50h")
    reply = carry_over(site, copy)
    assert reply["refused"] == reply["warnings"] == []
    keys = "unit", "nodes", "gpus", "cores", "slot", "spread", "on", "stages", "overdue"
    for name, ours in promises_of(site).items():
        theirs = copy.ok("show", id=name)
        same = ("gpus", "cores", "placement", "overdue") if name == "a/late" else keys
        assert [theirs.get(key) for key in same] == [ours.get(key) for key in same], name
    ours, theirs = ([(one["start"], one["gpus"]) for one in
                     which.ok("show", id="series/series")["occurrences"]] for which in (site, copy))
    assert theirs == ours


def test_no_gpus_in_a_row_of_nodes(pool):
    text = "project,name,nodes,GPUs,duration\na,x,2,0,1h\n"
    assert pool.ok("import", format="csv", pool="p", text=text)["imported"] == ["a/x"]


def test_what_waits_and_what_is_borrowed_round_trip(site, copy):
    site.ok("pool.add", pool="p", nodes=3, lending=True)
    times = {"pool": "p", "start": "+1d", "duration": "1d"}
    site.ok("reserve", project="a", name="first", nodes=2, **times)
    site.ok("reserve", project="b", name="waits", nodes=3, waitlist=True, **times)
    site.ok("reserve", project="c", name="later", nodes=1, lend=False, **times)
    site.ok("release", id="a/first")
    site.ok("lease", pool="p", project="d", name="loan", nodes=3, duration="3d", preemptible=True)
    carry_over(site, copy)
    assert promises_of(copy) == promises_of(site)
    assert promises_of(copy)["b/waits"]["state"] == "waiting"
