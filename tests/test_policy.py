"""Policy as an admin meets it: the configuration file, reports and spreadsheets."""

import csv
import json
import re

import pytest

from harness import DAY, HOUR, ROOT, Site

EXAMPLE = (ROOT / "examples" / "site.conf").read_text()


def exported(site):
    return site.ok("config.export")["text"]


def test_a_configuration_reads_back_the_same(site):
    site.ok("config.apply", text=EXAMPLE)
    site.ok("project.set", project="'odd] #name'", members=["a b", "c,d", "#e", '"f"', "g"])
    site.ok("policy.set", project="'odd] #name'", pool="gpu", owns_cores=5, qos="#q", max_nodes=0)
    site.ok("policy.set", quota={"core_hours": 0.5, "window": 90})
    other = Site(site.folder, "other.db")
    other.ok("config.apply", text=exported(site))
    for op in "pool.list", "project.list", "policy.list":
        assert other.ok(op) == site.ok(op)
    entries = other.ok("log")["entries"]
    assert other.ok("config.apply", text=exported(site))["changes"] == []
    assert other.ok("log")["entries"] == entries
    other.restart()


@pytest.mark.parametrize("retype", [
    lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: re.sub(r"^(\w+) = ", lambda key: f"\t{key[1].upper().replace('_', '-')}: ", text,
                        flags=re.M),
    lambda text: text.replace("[pool", "[ Pool ").replace("ana, bo", "bo ana;"),
    lambda text: re.sub(r"(?<=\S)\n", "  # why\n", text).replace("0.02", "0,02"),
    lambda text: text.replace("ana, bo", "ana, bo ; and once cy"),
    lambda text: "\n\n".join(reversed(text.replace("chem-high", '"chem-high"').split("\n\n"))),
])
def test_a_configuration_as_people_type_it(site, retype):
    site.ok("config.apply", text=EXAMPLE)
    assert site.ok("config.apply", text=retype(EXAMPLE))["changes"] == []


@pytest.mark.parametrize("old, new, message", [
    (EXAMPLE, "# nothing\n", "would remove everything"),
    ("max_nodes = 40", "max_ndoes = 40", "line 30: unknown field 'max_ndoes'; did you mean"),
    ("rate = 0.02", "rate = 0.02\nrate = 1", "line 10: rate is set twice"),
    ("[policy bio]", "[policy chem/d710]", "line 25, [policy chem/d710]: there is such a section"),
    ("[policy bio]", "[policy bio/nowhere]", "there is no pool 'nowhere'"),
    ("[policy bio]", "[polcy bio]", "'polcy' is no kind of section"),
    ("quota_window = 30d", "", "quota and quota_window go together"),
    ("public_share = 10%", "public_share = 110%", "line 6: public_share"),
    ("approval_above = 20000", "approval_above = 20,000", "ambiguous"),
    ("owns = 16", "owns = 150", "600 (chem) = 600 cores, but only 640 - 64"),
    ("cores = 4", "cores = 4\ngpu_model = h100", "has no GPUs"),
    ("nodes = 160", "nodes = 3", "line 3, [pool d710]"),
    ("[pool d710]", "[pool d711]", "the file has no [pool d710]"),
    ("[pool d710]", "Our site\n[pool d710]", "line 3: 'Our site' is not"),
])
def test_a_bad_configuration_changes_nothing(site, old, new, message):
    site.ok("config.apply", text=EXAMPLE)
    site.ok("lease", pool="d710", project="a", nodes=9, duration="1d")
    before = exported(site)
    reply = site.ask("config.apply", text=EXAMPLE.replace("ana, bo", "cy").replace(old, new)
                     if old != EXAMPLE else new)
    assert not reply["ok"] and message in reply["message"]
    assert exported(site) == before


def test_applying_shows_what_changes(site):
    site.ok("config.apply", text=EXAMPLE)
    site.ok("lease", pool="d710", project="a", name="x", nodes=9, duration="1d")
    text = "[pool spare]\nnodes = g08\n" + EXAMPLE.split("[policy bio]")[0].replace(
        "g[01-08]", "g[01-07]").replace("idle_after = 12h\n", "").replace("ana, bo", "ana, cy")
    (site.folder / "site.conf").write_text(text + "[defaults d710]\nmax_nodes = 8\n")
    before = exported(site)
    for options in ["--dry-run"], []:
        assert exported(site) == before
        shown = site.run("config", "apply", site.folder / "site.conf", *options).stdout
        for line in ("- [policy bio]", "+ [pool spare]", "-   idle_after = 12h", "-   members = bo",
                     "+   members = cy", "+   max_nodes = 8", "a/x  d710  max_nodes"):
            assert line + "\n" in shown
    assert "idle_after" not in exported(site) and "nodes = g08" in exported(site)


def test_a_report_adds_up(site):
    site.ok("pool.add", pool="p", nodes=20, cores=10, rate=0.5)
    site.ok("policy.set", pool="p", project="a", owns=1, window="10d", reservations_per_year=3)
    site.ok("reserve", pool="p", project="a", nodes=4, duration="1d")
    site.ok("lease", pool="p", project="a", nodes=1, duration="1d")
    site.ok("reserve", pool="p", project="a", nodes=1, start="+5d", duration="1d")
    site.now += 2 * DAY
    entry = site.ok("report", project="a")["policies"][0]
    assert [entry["share"][key] for key in ("limit", "used", "idle", "promised", "left")] == [
        2400, 240, 720, 240, 1200]
    assert [(step["used"], step["idle"]) for step in entry["steps"]] == [(0, 0), (10, 30), (0, 0)]
    for hours, tier in (6, "priority"), (7, "normal"):
        assert site.ok("lease", pool="p", project="a", nodes=20, duration=hours * 3600,
                       dry_run=True)["tier"] == tier
    page = site.run("report", "a").stdout
    for text in ("10 cores x 240 hours", "1200  core-hours left", "2 of 3 taken, 1 left",
                 "at a cost of 480.00", "40 |", "====", "-####"):
        assert text in page
    assert "no policy applies" in site.run("report", "b").stdout


def test_usage_for_a_spreadsheet(pool):
    pool.ok("lease", pool="p", project="=1+1", name='x,"y"', nodes=2, duration="36h")
    pool.now += 40 * DAY
    rows = list(csv.DictReader(
        pool.run("usage", "--by", "promise", "--per", "day", "--csv").stdout.splitlines()))
    assert [(row["start"], row["used"]) for row in rows] == [("2027-03-01 00:00", "48"),
                                                             ("2027-03-02 00:00", "24")]
    assert not rows[0]["project"].startswith("=") and rows[0]["id"].endswith('/x,"y"')
    assert re.search(r"2027-03 +=1\+1 +72.00", pool.run("usage", "--per", "month").stdout)


def test_ties_and_rules_survive_an_export_and_requests_do_not(site):
    site.ok("pool.add", pool="p", nodes=10, approval_above=0, rate=0.05, idle_after="1d")
    site.ok("reserve", pool="p", project="a", name="r", nodes=2, qos="gold", duration="1d")
    site.ok("lease", pool="p", project="a", name="x", reservation="a/r", qos="gold", nodes=1,
            duration="1d")
    site.ok("contract", pool="p", project="a", name="z", qos="silver", nodes=1, duration="1h",
            deadline="+1d")
    site.ok("reserve", pool="p", project="b", nodes=2, duration="1d", unprivileged=True)
    other = Site(site.folder, "other.db")
    for form in "pools", "csv":
        other.run("import", form, "-", input=site.run("export", form).stdout)
    assert other.run("config", "export").stdout == exported(site)
    promises = json.loads(other.run("list", "--json").stdout)["promises"]
    assert [(p["id"], p["qos"]) for p in promises] == [("a/r", "gold"), ("a/x", "gold"),
                                                       ("a/z", "silver")]


def test_one_process_sees_the_jobs_that_another_meters(pool):
    pool.ok("policy.set", pool="p", project="a", quota={"core_hours": 10, "window": "7d"})
    pool.now += DAY
    request = {"pool": "p", "project": "a", "nodes": 1, "duration": "1h"}
    pool.ok("lease", **request)
    pool.ok("lease", **request)
    pool.run("usage", "add", "p", "--job", "project=a,name=j,cores=8,start=-2h,end=-1h")
    assert pool.ask("lease", **request)["policy"]["used"] == 10


@pytest.mark.parametrize("waits", ["asap", "waitlist"])
def test_what_reclaiming_hands_on_is_tiered(site, waits):
    site.ok("pool.add", pool="p", nodes=4, idle_after="1h")
    site.ok("policy.set", pool="p", project="a", owns=2)
    booking = {"pool": "p", "nodes": 2, "duration": "9h"}
    site.ok("reserve", **booking, project="b", name="idle")
    site.ok("lease", **booking, project="a" if waits == "asap" else "c", name="runs")
    site.ok("lease", **booking, project="a", name="next", start="+2h", **{waits: True})
    site.now += 3 * HOUR
    shown = site.ok("show", id="a/next")
    assert (shown["state"], shown["tier"]) == (
        "active", "normal" if waits == "asap" else "priority")
    assert site.ok("verify")["disagreements"] == []


def test_a_promise_that_gains_gpus_but_no_weight_is_tiered_again(site):
    site.ok("pool.add", pool="p", nodes="n[1-2]", cores=8, gpus=8)
    site.ok("policy.set", pool="p", project="a", owns=1)
    booking = {"pool": "p", "project": "a", "duration": "1h"}
    site.ok("lease", **booking, name="dense", gpus=6, cores=1, on="n1")
    assert site.ok("lease", **booking, name="wide", gpus=1, cores=6, on="n2")["tier"] == "priority"
    assert site.ok("update", id="a/wide", gpus=3)["tier"] == "normal"


def test_a_priority_reservation_covers_only_so_many_leases(pool):
    pool.ok("policy.set", pool="p", project="a", owns=4)
    terms = {"pool": "p", "project": "a", "duration": "1h"}
    assert pool.ok("reserve", name="r", nodes=4, **terms)["tier"] == "priority"
    assert [pool.ok("lease", nodes=nodes, **terms)["tier"] for nodes in (3, 1, 1)] == [
        "priority", "priority", "normal"]


def test_jobs_that_were_metered_in_a_dry_run_use_no_quota(pool):
    pool.now += DAY
    pool.ok("policy.set", project="a", quota={"core_hours": 10, "window": "7d"})
    lease = {"op": "lease", "pool": "p", "project": "a", "duration": "1h"}
    metering = {"op": "usage.add", "pool": "p", "jobs": [
        {"project": "a", "name": "j", "cores": 4, "start": "-3h", "end": "-1h"}]}
    pool.ok("atomic", requests=[metering, {**lease, "nodes": 2}], dry_run=True)
    assert pool.ask(**lease, nodes=10, dry_run=True)["ok"]
    pool.ok(**metering)
    assert pool.ask(**lease, nodes=3)["reason"] == "quota"
