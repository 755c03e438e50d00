"""Importing Slurm's and Maui's files. tests/unit/schedulers_test.c has the readers' spellings."""

import json
import re

import pytest

from harness import OPTIMISED, real_data

CONF = """ClusterName=Lab
NodeName=DEFAULT Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=32768
NodeName=c[01-03] Feature=ib
NodeName=c[05-06] RealMemory=65536 Gres=gpu:a40:2
NodeName=c04 Features=ib
"""


@pytest.fixture
def lab(site):
    """The pools `c` (c01 to c04) and `c-2` (c05 and c06), with 8 cores in each node."""
    load(site, "slurm-conf", CONF)
    return site


def load(site, form, text, **fields):
    return site.ok("import", format=form, text=text, **fields)


def record(name, nodes, more="", start="2027-03-02T09:00:00", end="2027-03-02T17:00:00"):
    return f"ReservationName={name} StartTime={start} EndTime={end}\n   Nodes={nodes} {more}\n\n"


def pools(site, *keys):
    return {pool["pool"]: [pool[key] for key in keys] for pool in site.ok("pool.list")["pools"]}


def placements(site):
    return {(p["id"], p["pool"]): p.get("placement") for p in site.ok("list")["promises"]}


def reserved_cores(site, pool, start="2027-03-02T10:00:00Z"):
    steps = site.ok("forecast", pool=pool, unit="cores", start=start, duration=1)["steps"]
    return steps[0]["reserved"]


def warns(reply, pattern):
    return any(re.search(pattern, warning) for warning in reply["warnings"])


def test_a_pool_for_each_shape(lab):
    assert pools(lab, "nodes", "cores", "memory", "gpus") == {"c": [4, 8, "32G", 0],
                                                              "c-2": [2, 8, "64G", 2]}


def test_a_dry_run_shows_the_pools_and_stores_none(site):
    shown = site.run("import", "slurm-conf", "-", "--dry-run", input=CONF).stdout
    assert re.search(r"c-2 +2 +8 +64G +2 +a40 +c\[05-06\]", shown)
    assert pools(site) == {}


def test_a_file_that_has_grown_is_imported_again(lab):
    assert load(lab, "slurm-conf", CONF)["imported"] == []
    more = "NodeName=c07 Feature=ib\nNodeName=c08\nNodeName=9 CoreSpecCount=1"
    reply = load(lab, "slurm-conf", CONF + more)
    assert reply["imported"] == ["c", "c-3", "nodes"]
    assert pools(lab, "nodes") == {"c": [5], "c-2": [2], "c-3": [1], "nodes": [1]}
    assert warns(reply, "line 3: nodes that are already in the pool 'c'")


def test_nodes_that_are_down_become_outages(site):
    reply = load(site, "slurm-conf", CONF + "DownNodes=c[04-05] State=DRAIN Reason=fans")
    assert pools(site, "down") == {"c": [1], "c-2": [1]}
    assert warns(reply, "line 6: .* site/drain-c04")
    site.ok("release", id="site/drain-c04")
    assert pools(site, "down") == {"c": [0], "c-2": [0]}


def test_includes_are_read_and_named_in_messages(site, tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "main").write_text(CONF + "include %c/a.conf\nInclude gone\nNodeName=z1 Port=1")
    (tmp_path / "lab/a.conf").write_text("NodeName=DEFAULT Sockets=1\r\nINCLUDE b.conf # racks")
    (tmp_path / "lab/b.conf").write_text("\ufeff\nNodeName=b[1-2] Weight=3")
    reply = json.loads(site.run("import", "slurm-conf", "main", "--json", cwd=tmp_path).stdout)
    assert pools(site, "nodes", "cores")["b"] == [3, 4]
    assert warns(reply, "^line 2 of 'lab/b.conf': Weight")
    assert warns(reply, "^line 7: the Include 'gone' was not read .No such file")
    assert warns(reply, "^line 8: Port")


@pytest.mark.parametrize("inner, message", [
    ("Include ./slurm.conf", "line 1 of 'a': './slurm.conf' includes itself"),
    ("\nNodeName=x CPUs=0", "line 2 of 'a': CPUs"),
    ("Include empty\n" * 1000, "limit of 1000 Includes"),
    ("Include big\n" * 17, "line 16 of 'a': with 'big', the files are larger"),
], ids=["cycle", "invalid", "many", "large"])
def test_bad_includes(site, tmp_path, inner, message):
    files = {"slurm.conf": "Include a", "a": inner, "empty": "", "big": "#" * 2**20}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert message in site.run("import", "slurm-conf", "slurm.conf", cwd=tmp_path, status=2).stderr


def test_the_operation_opens_no_file(site, tmp_path):
    (tmp_path / "more").write_text("NodeName=x1")
    reply = load(site, "slurm-conf", f"{CONF}Include {tmp_path}/more")
    assert reply["imported"] == ["c", "c-2"] and warns(reply, "line 6: the Include")


@pytest.mark.parametrize("form, text, message", [
    ("slurm-conf", "NodeName=x1\nNodeName=y1 Sockets=9999 CoresPerSocket=9999", "line 2: cores"),
    ("scontrol", record("a", "c01") + record("b", "c[06-07]"), "line 5: the node 'c07'"),
    ("scontrol", record("a", "c01") + record("b", "c[1-9999999]"), "limit of 1000000"),
    ("scontrol", record("a/b", "c01"), "line 1: .*slash"),
    ("maui", "SRCFG[a] HOSTLIST=c01\nSRCFG[b] HOSTLIST=d01", "line 2: HOSTLIST: 'd01'"),
    ("maui", "SRCFG[a] HOSTLIST=c01\nSRCFG[b] TASKCOUNT=1", "line 2: .*which pool"),
    ("maui", "SRCFG[a] HOSTLIST=c01 RESOURCES=PROCS:9", "resources of one task"),
    ("maui", CONF, "no SRCFG"),
])
def test_an_invalid_file_stores_nothing(lab, form, text, message):
    reply = lab.ask("import", format=form, text=text)
    assert reply["error"] == "invalid" and re.search(message, reply["message"]), reply
    assert list(pools(lab)) == ["c", "c-2"] and placements(lab) == {}


def test_members_import_only_their_own(lab):
    lab.ok("project.set", project="bio", members=["ann"])
    ann = {"as": "ann"}
    for form, text in [("slurm-conf", "NodeName=x1"), ("scontrol", record("r", "c01")),
                       ("scontrol", record("r", "c01", "Accounts=bio Flags=MAINT"))]:
        assert lab.ask("import", format=form, text=text, **ann)["error"] == "denied"
    assert load(lab, "scontrol", record("r", "c01", "Accounts=bio"), **ann)["imported"] == ["bio/r"]


def test_a_reservation_across_pools_is_kept_whole_or_not_at_all(lab):
    text = record("a", "c[04-05]") + record("b", "c[01,05]") + record("c", "c01")
    reply = load(lab, "scontrol", text)
    assert (reply["imported"], reply["refused"]) == (["a/a", "c/c"], ["b/b"])
    assert reply["refusals"][0]["line"] == 4
    lab.restart()
    assert placements(lab) == {("a/a", "c"): "c04", ("a/a", "c-2"): "c05", ("c/c", "c"): "c01"}
    assert warns(load(lab, "scontrol", text), "line 1: 'a/a' already exists")


def test_two_reservations_split_a_node_by_core(lab):
    text = (record("a", "c[01-02]", "CoreCnt=14\nNodeName=c01 CoreIDs=0-5")
            + record("b", "c01", "\nNodeName=c01 CoreIDs=6-7")
            + record("c", "c01", "\nNodeName=c01 CoreIDs=7"))
    assert load(lab, "scontrol", text)["refused"] == ["c/c"]
    assert reserved_cores(lab, "c") == 16


def test_maintenance_is_an_outage_over_the_reservations(lab):
    reply = load(lab, "scontrol", record("m", "ALL", "NodeCnt=7 Flags=MAINT") + record("a", "c01"))
    assert reply["imported"] == ["a/a", "site/m"]
    assert warns(reply, "line 1: .* short")
    assert warns(reply, "line 2: .* 7 nodes, but it comes to 6")


def test_a_daily_flag_goes_on_from_the_past_in_the_zone(lab):
    old = {"start": "2026-07-01T09:00:00", "end": "2026-07-01T10:00:00"}
    text = record("d", "c01", "Flags=DAILY", **old) + record("o", "x", **old)
    reply = load(lab, "scontrol", text, tz="Europe/Oslo")
    assert reply["imported"] == ["d/d"] and warns(reply, "line 4: it is in the past")
    shown = lab.ok("show", id="d/d", start="2027-03-27", end="2027-03-29")["occurrences"]
    assert [one["start"] for one in shown] == ["2027-03-27T08:00:00Z", "2027-03-28T07:00:00Z"]


def test_a_replacing_reservation_steps_aside(lab):
    reply = load(lab, "scontrol", record("a", "c[01-02]", "Flags=REPLACE") + record("b", "c01"))
    assert reply["refused"] == [] and reserved_cores(lab, "c") == 24


def test_a_pool_without_names_takes_counts(site):
    site.ok("pool.add", pool="p", nodes=10, cores=4)
    text = record("a", "x[1-3]") + record("b", "x4", "CoreCnt=2 NodeName=x4 CoreIDs=0-1")
    assert warns(load(site, "scontrol", text, pool="p"), "only the number of nodes")
    assert reserved_cores(site, "p") == 14
    reply = load(site, "maui", "SRCFG[s] TASKCOUNT=2\nSRCFG[t] TASKCOUNT=11")
    assert (reply["imported"], reply["refused"]) == (["s/s"], ["t/t"])


def test_office_hours_of_slots(lab):
    lab.now = "2027-03-01T12:00:00Z"
    load(lab, "maui", "SRCFG[day] TASKCOUNT=5 RESOURCES=PROCS:2;MEM:16384 USERLIST=ann\n"
                      "SRCFG[day] DAYS=MON,WED STARTTIME=8:00:00 ENDTIME=18:00:00", pool="c")
    assert [reserved_cores(lab, "c", f"2027-03-0{day} 13:00") for day in (1, 2, 3)] == [10, 0, 10]
    lease = {"pool": "c", "project": "day", "reservation": "day/day", "cores": 1, "duration": "1h"}
    assert lab.ok("lease", **lease, **{"as": "ann"})["state"] == "active"
    assert not lab.ask("lease", **lease, **{"as": "bob"})["ok"]


def test_a_time_that_the_clocks_skipped_yesterday_stays_as_written(lab):
    lab.now = "2027-03-15T18:00:00Z"
    text = "SRCFG[n] HOSTLIST=c01 STARTTIME=2:30:00 ENDTIME=4:00:00"
    load(lab, "maui", text, tz="America/Denver")
    assert lab.ok("show", id="n/n")["occurrences"][0]["start"] == "2027-03-16T08:30:00Z"


def test_tasks_go_to_one_pool_if_they_can(lab):
    reply = load(lab, "maui", "SRCFG[a] HOSTLIST=c0[1-2]\nSRCFG[b] HOSTLIST=c0[1256] TASKCOUNT=1\n"
                              "SRCFG[c] HOSTLIST=c0[36] TASKCOUNT=3")
    assert placements(lab) == {("a/a", "c"): "c[01-02]", ("b/b", "c-2"): "c05",
                               ("c/c", "c"): "c03", ("c/c", "c-2"): "c06"}
    assert warns(reply, "line 3: .* 3 tasks, but it comes to 2")


def test_a_series_may_skip_what_is_taken(lab):
    load(lab, "scontrol", record("a", "c01"))
    text = "SRCFG[s] HOSTLIST=c01 STARTTIME=10:00:00"
    assert load(lab, "maui", text)["refused"] == ["s/s"]
    assert warns(load(lab, "maui", text, skip_conflicts=True), "'s' skips 1 occurrence")


@pytest.mark.parametrize("name, nodes", {
    "epcc-cirrus": 407, "buffalo-medium": 217, "buffalo-micro": 10, "cern-hpc": 14,
    "uco-creic": 127, "pal-gpu-lab": 4, "ngscopeclient-ci": 12, "cloud-barkla": 24,
    "taltech-procs": 4, "unsw-rocks-include": 1, "hotep-continuation": 104, "nodesets-nodes": 1,
    "llnl-early-sample": 9999, "schedmd-lowercase-keys": 10,
}.items())
def test_a_real_slurm_conf(site, name, nodes):
    load(site, "slurm-conf", real_data(f"slurm-conf/{name}.conf").read_text())
    assert sum(count for count, in pools(site, "nodes").values()) == nodes


@pytest.mark.parametrize("name, year, nodes, cores, imported, refused", [
    ("scontrol/bih-2021.txt", 2021, "hpc-cpu-[1-36],med[0101-0764]", 16, 1, 0),
    ("scontrol/delft-daic-2023.txt", 2023, "3dgi[1-2],100plus,awi[01-26],cor1,gpu[01-11],grs[1-4],"
                                           "influ[1-6],insy[11-16],tbm5,wis1", 32, 2, 0),
    ("scontrol/empty.txt", 2025, "n1", 1, 0, 0),
    ("scontrol/exporter-site.txt", 2025, "node[001-102]", 256, 1, 0),
    ("scontrol/oslo-colossus-2020-coreids.txt", 2020, "c[1-2]-[1-12]", 64, 2, 0),
    ("scontrol/parallelcluster-2023.txt", 2023, "q1-st-cr2-1,q2-dy-cr4-[1-5]", 96, 1, 0),
    ("scontrol/schedmd-2016-overlap.txt", 2016, "lappy[1-10]", 4, 1, 1),
    ("scontrol/schedmd-guide-examples.txt", 2012, "sun[000-019],node[01-05],tux[0-3]", 12, 5, 0),
    ("scontrol/ticket3140-2017-cores.txt", 2017, "tux[1-5]", 4, 1, 0),
    ("scontrol/uva-rivanna-2022-daily.txt", 2027, "udc-an36-1", 256, 1, 0),
    ("maui/guide-1-business-hours.cfg", 2027, "node[001-032]", 4, 1, 0),
    ("maui/guide-2-hostlist.cfg", 2027, "node[001-032]", 4, 1, 0),
    ("maui/guide-3-stacking.cfg", 2027, "node[001-032]", 4, 1, 1),
    ("maui/guide-4-weekly-acl.cfg", 2027, "node[001-032]", 4, 1, 0),
    ("maui/guide-5-owner.cfg", 2027, "node[01-16]", 4, 1, 0),
    ("maui/mauiusers-2004-exclusive.cfg", 2027, "node[01-02]", 2, 2, 1),
    ("maui/oldstyle-case1.cfg", 2027, "node[001-032]", 4, 1, 0),
    ("maui/oldstyle-case2.cfg", 2027, "cn[01-16]", 4, 1, 0),
    ("maui/unsw-rocks.cfg", 2027, "compute-[1-2]-[0-13]", 4, 2, 0),
])
def test_real_reservations(site, name, year, nodes, cores, imported, refused):
    text = real_data(name).read_text()
    site.now = f"{year}-01-01"
    if "guide-examples" in name:  # it mends a daily series, which takes the sanitizers a minute
        site.program = OPTIMISED
    site.ok("pool.add", pool="p", nodes=nodes, cores=cores, memory="8G")
    reply = load(site, name.split("/")[0], text)
    assert (len(reply["imported"]), len(reply["refused"])) == (imported, refused), reply


def test_real_times_without_a_date(site):
    text = real_data("scontrol/relative-time.txt").read_text()
    assert "SLURM_TIME_FORMAT" in site.ask("import", format="scontrol", text=text)["message"]
