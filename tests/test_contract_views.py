"""What people see of contracts: sentences, charts, offers, `wait` and files."""

import csv
import io
import json
import os
import re
import shlex
import subprocess
import time

import icalendar
import pytest

from harness import DAY, EPOCH, HOUR, ROOT, Site, seconds, utc
from mishaps import Mishaps

REPORT = "contract yarn --project bi --name report --slots 100 --slot cores=1,memory=2G " \
    "--duration 2h"
PIPELINE = "contract yarn --project bi --name pipeline --mode order --arrival +1h " \
    "--deadline +20h --prefer early --stages examples/pipeline.json"
NIGHTLY = "contract yarn --project etl --name nightly --nodes 4 --duration 3h --arrival 22:00 " \
    "--deadline 6:00"
THRICE = " --repeat FREQ=DAILY;COUNT=3"


def run(site, command, status=0, **options):
    return site.run(*shlex.split(command), status=status, **options)


def rows(site, command, **options):
    return [" ".join(line.split()) for line in run(site, command, **options).stdout.splitlines()]


def reply(site, command, **options):
    return json.loads(run(site, command + " --json", **options).stdout)


def paste(site, command, **options):
    """The refused command's last offer, and the reply that it gets when it is pasted."""
    meaning, line = run(site, command, status=1, **options).stdout.splitlines()[-2:]
    time.sleep(1.1 if site.now is None else 0)
    done = subprocess.run(line + " --json", shell=True, env=site.env, cwd=ROOT,
                          stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode == 0, (line, done.stdout)
    return meaning, json.loads(done.stdout)


@pytest.fixture
def yarn(site):
    """Ten named nodes, of which half are taken until 12:30."""
    run(site, "pool add yarn --nodes n[01-10] --cores 16 --memory 64G")
    run(site, "reserve yarn --project etl --name load --nodes 5 --end 'today 12:30'")
    return site


@pytest.fixture
def real(site):
    """Two nodes, on the real clock."""
    site.now = None
    run(site, "pool add p --nodes 2")
    return site


def test_a_contract_says_when_it_runs_and_how_to_use_it(yarn):
    lines = rows(yarn, REPORT + " --deadline 'today 15:00'")
    assert lines[:3] == [
        "Planned bi/report: 100 slots (each 1 core, 2G) of yarn, from Mon 2027-03-01 12:30 UTC "
        "until Mon 2027-03-01 14:30 UTC (2h).",
        "Window: from Mon 2027-03-01 00:00 UTC until Mon 2027-03-01 15:00 UTC (15h)",
        "Moves: it may move inside its window, until it starts or has a lease"]
    assert lines[3].endswith("earmark wait bi/report")
    assert lines[-1] == "To use: a lease must name it, with --reservation bi/report"
    assert rows(yarn, "list")[2].endswith("due 2027-03-01 15:00; may move")
    assert "Moves: no, it is fixed" in rows(yarn, "update bi/report --fixed")
    yarn.now += 13 * HOUR
    assert rows(yarn, "release bi/report")[0].startswith("Released bi/report: 100 slots")
    assert "0 2027-03-01 12:30 2027-03-01 13:00 30m 100 slots" in rows(yarn, "show bi/report")


def test_a_cancelled_contract_has_no_plan_to_draw(yarn):
    run(yarn, PIPELINE)
    assert rows(yarn, "release bi/pipeline")[0].startswith("Cancelled bi/pipeline: 3 stages")
    assert [row.split(":")[0] for row in rows(yarn, "show bi/pipeline")[1:]] == [
        "Made by", "Ended by"]
    assert "cancelled" in rows(yarn, "list --all --project bi")[1]


def test_a_file_may_have_the_whole_contract(yarn):
    path = yarn.folder / "job.json"
    stages = [{"nodes": 1, "duration": 60}] * 2
    whole = {"mode": "order_no_gap", "deadline": "+1d", "stages": stages}
    path.write_text(json.dumps(whole, indent=2))
    made = reply(yarn, f"contract yarn --project a --stages {path} --deadline +2d")
    assert (made["mode"], made["deadline"]) == ("order_no_gap", utc(EPOCH + 2 * DAY))
    path.write_text(json.dumps({**whole, "mood": "any"}))
    assert "'mood'" in run(yarn, f"contract yarn --project a --stages {path}", status=2).stderr


@pytest.mark.parametrize("option, second", [
    ("--daily", 1), ("--weekdays", 1), ("--weekly", 7), ("--weekly mon,thu", 3)])
def test_shorthands_go_by_the_arrival(pool, option, second):
    run(pool, NIGHTLY.replace("yarn", "p") + " " + option)
    lines = rows(pool, "show etl/nightly")
    assert "from 22:00 to 06:00 (UTC)" in lines[0] and lines[1].startswith("Rule: FREQ=")
    table = lines[lines.index("ARRIVAL START END DEADLINE"):]
    assert table[2].startswith(f"2027-03-0{1 + second} 22:00") and len(table) == 8


def test_the_log_tells_how_a_contract_moved(pool):
    run(pool, "contract p --project a --name x --nodes 10 --duration 2h --arrival +1h "
        "--deadline +9h --prefer early")
    run(pool, "reserve p --project b --nodes 1 --duration 2h")
    assert rows(pool, "log --id a/x")[2].endswith(
        "replan p a/x start 2027-03-01 01:00 -> 2027-03-01 02:00, "
        "end 2027-03-01 03:00 -> 2027-03-01 04:00")


def test_an_offered_deadline_is_granted(yarn):
    for command in [REPORT + " --deadline 'today 14:00'", "update bi/report --deadline +3h"]:
        meaning, granted = paste(yarn, command)
        assert meaning == "Make the deadline Mon 2027-03-01 14:30 UTC:"
        assert granted["deadline"] == "2027-03-01T14:30:00Z"


def test_an_offer_has_the_stages_that_were_piped_in(yarn):
    whole = {"mode": "order", "deadline": "+3h", "stages": [{"nodes": 9, "duration": "1h"}] * 2}
    _, granted = paste(yarn, "contract yarn --project a --stages -", input=json.dumps(whole))
    assert (granted["mode"], granted["end"]) == ("order", "2027-03-01T14:30:00Z")


def test_an_offer_outlasts_the_time_it_takes_to_paste(real):
    _, granted = paste(real, "contract p --project a --nodes 4 --gang 2 --duration 1h "
                       "--deadline +90m")
    assert 0 < seconds(granted["deadline"]) - seconds(granted["end"]) <= 360


def test_a_recurring_contract_is_offered_to_skip(yarn):
    run(yarn, "outage yarn --nodes 9 --start 'tomorrow 20:00' --duration 12h")
    assert paste(yarn, NIGHTLY + THRICE)[1]["skipped"] == ["2027-03-02T22:00:00Z"]


def test_show_draws_the_plan_in_its_window(pool):
    pool.ok("reserve", pool="p", project="b", nodes=10, start="+3h", duration="1h")
    pool.ok("contract", pool="p", project="a", name="x", arrival="+1h", deadline="+7h",
            mode="order", prefer="early",
            stages=[{"nodes": 20, "gang": 10, "duration": "1h"}, {"cores": 3, "duration": "30m"}])
    lines = rows(pool, "show a/x")
    assert "0 " + "#" * 24 + "." * 48 in lines and "1 " + "." * 36 + "#" * 6 + "." * 30 in lines
    assert lines[-3:] == ["0 2027-03-01 01:00 2027-03-01 02:00 1h 10 nodes",
                          "0 2027-03-01 02:00 2027-03-01 03:00 1h 10 nodes",
                          "1 2027-03-01 04:00 2027-03-01 04:30 30m 3 cores"]
    drawn = re.sub("\033.*?m", "", pool.on_terminal("show", "a/x", columns=50)).split("\r\n\r\n")
    assert "#" in drawn[1] and max(map(len, (drawn[1] + "\n" + drawn[2]).splitlines())) <= 50


@pytest.mark.parametrize("stages, waves", [
    ([{"nodes": 1000000, "gang": 10, "duration": 60}], 100000),
    ([{"nodes": 10, "duration": 60}] * 100, 100)])
def test_a_long_plan_is_shown_briefly(pool, stages, waves):
    pool.ok("contract", pool="p", project="a", name="x", deadline="+80d", stages=stages)
    lines = rows(pool, "show a/x")
    assert not any("||" in line for line in lines)
    assert len(lines) < 55 and lines[-1] == f"That is 8 of {waves} waves; --json has them all."


@pytest.mark.parametrize("nodes", ["n[1-4]", "4"])
def test_charts_show_the_contract_and_no_strand(site, nodes):
    run(site, f"pool add p --nodes {nodes} --cores 4")
    site.ok("contract", pool="p", project="a", name="x", deadline="+2h",
            stages=[{"nodes": 2, "duration": "2h"}, {"cores": 6, "duration": "2h"}])
    chart = site.ok("gantt", pool="p")
    assert [(item["id"], item["kind"]) for item in chart["promises"]] == [("a/x", "contract")]
    assert {(bar["id"], bar["end"]) for row in chart["rows"] for bar in row["bars"]} == \
        {("a/x", utc(EPOCH + 2 * HOUR))}
    run(site, "outage p " + ("--nodes 2" if nodes == "4" else "--on n1"))
    for command in ["gantt p", "conflicts", "log", "list --all"] + ["nodes p"] * (nodes != "4"):
        text = run(site, command).stdout
        assert "a/x" in text and "a//" not in text + run(site, command + " --json").stdout


def test_wait_answers_at_once_where_it_can(pool):
    run(pool, "lease p --project a --name job --nodes 1 --duration 1h")
    run(pool, "reserve p --project a --name class --nodes 1 --start 9:00 --end 10:00 --daily")
    run(pool, "reserve p --project a --name off --nodes 1 --start +1d --duration 1h")
    run(pool, "release a/off")
    assert rows(pool, "wait a/job")[0].startswith("Started a/job in p, from Mon 2027-03-01 00:00")
    assert reply(pool, "wait a/job")["state"] == "active"
    assert "was cancelled" in run(pool, "wait a/off", status=1).stderr
    assert reply(pool, "wait a/none", status=2)["error"] == "not_found"
    assert reply(pool, "wait a/class --timeout 1s", status=1)["reason"] == "timeout"
    pool.now += 11 * HOUR
    assert reply(pool, "wait a/job", status=1)["reason"] == "ended"
    assert "due on Tue 2027-03-02 09:00 UTC, and the clock that --now pretends stands still" in \
        run(pool, "wait a/class", status=1).stderr
    pool.now += 22 * HOUR
    assert "from Tue 2027-03-02 09:00" in rows(pool, "wait a/class")[0]


def waiter(site, *words):
    """A `wait` that has looked at the promise, and said that it is waiting."""
    process = subprocess.Popen(site.command(["wait", *words, "--timeout", "60s"]), env=site.env,
                               encoding="utf-8", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert "waiting for" in process.stderr.readline()
    return process


@pytest.fixture
def system(real):
    """The system's clock, which stands still until its `clock` is set to 0."""
    system = Mishaps.upon(real)
    system.clock = int(time.time())
    return system


def test_wait_follows_a_contract_that_is_put_off(real, system):
    first = system.clock + 1
    real.ok("contract", pool="p", project="a", name="x", nodes=2, duration="1h", arrival=first,
            deadline="+1d", prefer="early")
    process = waiter(real, "a/x")
    real.ok("reserve", pool="p", project="b", nodes=1, end=first + 2)
    system.clock = 0
    out, err = process.communicate()
    assert process.returncode == 0 and out.startswith("Started a/x") and "waiting for" in err
    assert time.time() >= first + 2


def test_wait_follows_a_contract_that_is_brought_forward(real, system):
    made = real.ok("contract", pool="p", project="a", name="x", nodes=2, duration="1h",
                   deadline="+2h", prefer="late")
    process = waiter(real, "a/x")
    real.ok("reserve", pool="p", project="b", nodes=1, start=seconds(made["start"]) + 2,
            duration="2h")
    system.clock = 0
    assert process.communicate()[0].startswith("Started a/x") and process.returncode == 0


def test_wait_idles_and_notices_a_cancellation(real):
    def ticks():
        with open(f"/proc/{process.pid}/stat") as stat:
            return sum(map(int, stat.read().split()[13:15]))

    real.ok("lease", pool="p", project="a", name="x", nodes=1, start="+1h", duration="1h")
    process = waiter(real, "a/x")
    before = ticks()
    time.sleep(2)
    assert ticks() - before < 0.2 * os.sysconf("SC_CLK_TCK")
    real.ok("release", id="a/x")
    assert "was cancelled" in process.communicate()[1] and process.returncode == 1


def events(site):
    calendar = icalendar.Calendar.from_ical(site.run("export", "ics", encoding=None).stdout)
    return {str(event["UID"]): (str(event["SUMMARY"]), event["DTSTART"].dt.timestamp() - EPOCH,
                                event["STATUS"]) for event in calendar.walk("VEVENT")}


def test_ics_has_each_run(pool):
    run(pool, "contract p --project a --name x --nodes 1 --duration 1h --arrival +1h "
        "--deadline +2h --fixed")
    run(pool, NIGHTLY.replace("yarn", "p") + THRICE)
    before = events(pool)
    nightly = "etl/nightly: 4 nodes of p"
    assert list(before.values()) == [("a/x: 1 node of p", HOUR, "CONFIRMED")] + [
        (nightly, day * DAY + 22 * HOUR, "TENTATIVE") for day in range(3)]
    run(pool, "reserve p --project b --nodes 9 --start 'today 22:00' --duration 1h")
    pool.now += 23 * HOUR
    assert events(pool)[list(before)[1]] == (nightly, 23 * HOUR, "CONFIRMED")


def copy_of(site, *options):
    copy = Site(site.folder, "copy.db")
    copy.now = site.now
    run(copy, "import pools -", input=site.run("export", "pools").stdout)
    outcome = reply(copy, "import csv -", input=site.run("export", "csv", *options).stdout)
    assert outcome["refused"] == []
    return copy


def test_contracts_survive_a_round_trip(yarn):
    run(yarn, "reserve yarn --project x --name gone --nodes 10 --start 'today 12:30' --duration 1h")
    run(yarn, REPORT + " --deadline +2d --prefer early --fixed")
    run(yarn, PIPELINE)
    run(yarn, "lease yarn --project bi --name job --reservation bi/report --slots 100 "
        "--slot cores=1,memory=2G --start 'today 13:30' --duration 2h")
    run(yarn, "release x/gone")
    run(yarn, "reserve yarn --project x --nodes 10 --start 'Wednesday 00:00' --duration 1d")
    run(yarn, NIGHTLY + " --repeat FREQ=DAILY;COUNT=9 --tz America/Denver --skip-conflicts")
    run(yarn, "release etl/nightly --occurrence 2027-03-06T05:00Z")
    sheet = yarn.run("export", "csv").stdout
    cells = {row["name"]: row for row in csv.DictReader(io.StringIO(sheet))}
    assert cells["job"]["reservation"] == "bi/report" and cells["report"]["fixed"] == "yes"
    assert cells["nightly"]["skipped"] == "2027-03-03T05:00:00Z; 2027-03-06T05:00:00Z"
    assert copy_of(yarn).run("export", "csv").stdout == sheet


def test_a_copy_has_only_the_work_that_is_left(pool):
    run(pool, "contract p --project a --name x --nodes 18 --gang 6 --duration 1h --deadline +3h")
    run(pool, "contract p --project a --name daily --nodes 1 --duration 10m --arrival 0:00 "
        "--deadline 5:00 --prefer early" + THRICE)
    run(pool, "contract p --project a --name done --nodes 1 --duration 5m --deadline +5m")
    pool.now += 90 * 60
    run(pool, "lease p --project a --name job --reservation a/x --nodes 6 --duration 30m")
    copy = copy_of(pool, "--all")
    left = reply(copy, "show a/x")
    assert [(stage["nodes"], stage["duration"]) for stage in left["stages"]] == \
        [(6, 1800), (6, 3600)]
    assert reply(copy, "show a/job")["reservation"] == "a/x"
    assert reply(copy, "show a/daily")["next"]["start"] == utc(EPOCH + DAY)


def test_a_sheet_made_by_hand(pool):
    sheet = ("Project,Name,Nodes,Duration,Gang,From,Deadline\n"
             "a,waves,20,1h,10,,today 02:00\n"
             "a,late,10,1h,,,today 02:00\n"
             "a,missed,1,2h,,2027-02-28,today 01:00\n"
             "a,past,1,1h,,2027-02-01,2027-02-02\n"
             "a,plain,1,1h,,tomorrow,\n")
    outcome = reply(pool, "import csv - --pool p", input=sheet, status=1)
    assert outcome["imported"] == ["a/waves", "a/plain"]
    assert outcome["refused"] == ["a/late", "a/missed"] and len(outcome["warnings"]) == 1
    assert outcome["refusals"][0]["offers"]["deadline"] == utc(EPOCH + 3 * HOUR)
    assert len(pool.ok("show", id="a/waves")["plan"]) == 2


@pytest.mark.parametrize("columns, cells, message", [
    ("kind,nodes,duration", "contract,1,1h", "deadline"),
    ("kind,nodes,duration,deadline", "lease,1,1h,+1d", "only a promise of kind contract"),
    ("nodes,duration,gang,deadline", "5,1h,2,+1d", "no multiple"),
    ("on,duration,deadline", "n1,1h,+1d", "can't have on"),
    ("stages,deadline", "two,+1d", "not a list in JSON"),
    ("stages,deadline", "[7],+1d", "stages"),
    ("name,nodes,duration,deadline,repeat,skipped", "x,1,1h,+2h,FREQ=DAILY,soon", "skipped"),
    ("name,nodes,duration,deadline,repeat,skipped", "x,1,1h,+2h,FREQ=DAILY;COUNT=1,today",
     "no occurrence"),
])
def test_a_bad_contract_names_its_line(pool, columns, cells, message):
    sheet = f"pool,project,{columns}\np,a,{cells}\n"
    error = run(pool, "import csv -", input=sheet, status=2).stderr
    assert "line 2" in error and message in error
    assert pool.ok("list")["promises"] == []
