import json
import re
import shlex
import subprocess

import pytest

from harness import DAY, EPOCH, HOUR, ROOT, Site, environment


def offers_in(output):
    return [line for line in output.splitlines() if line.startswith("  ")]


def test_every_command_has_an_example_that_works(tmp_path):
    overview = Site(tmp_path).run("help").stdout.split("Commands:")[1].split("\n\n")[0]
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", overview, re.M)
    assert {"lease", "pool add", "replay", "batch", "export"} <= set(commands)
    for number, command in enumerate(commands):
        if command == "serve":  # test_api.py runs its example
            continue
        if command.split()[0] in ("follow", "use"):  # so do test_slurm.py and test_follow_exec.py
            continue
        if command == "calendar read":  # its secret is made up
            continue
        site = Site(tmp_path, f"{number}.db")
        for name, nodes in ("d710", 160), ("gpu", "g[001-160]"), ("pc3000", 160):
            site.ok("pool.add", pool=name, nodes=nodes)
        if command != "lease":
            site.ok("lease", pool="d710", project="class", name="lab", nodes=9, duration="1d")
        if command in ("approve", "reject", "policy remove"):
            site.ok("pool.set", pool="d710", approval_above=0)
            site.ok("reserve", pool="d710", project="class", name="exam", nodes=1, duration="1h",
                    unprivileged=True)
            site.ok("policy.set", pool="d710", project="nsdi", max_nodes=1)
        if command in ("notify remove", "notify test"):
            site.ok("notify.add", email="ann@example.org")
        if command == "checkin":
            site.ok("pool.add", pool="h100", nodes="g1", gpus=8)
        if command == "follower pool":
            site.ok("pool.set", pool="gpu", cluster="hpc")
        if command == "config apply":
            site.ok("release", id="class/lab")
            for name in "d710", "gpu":
                site.ok("pool.remove", pool=name)
        site.restart()
        example = re.search("Example: earmark (.*)", site.run(*command.split(), "-h").stdout)[1]
        folder = {"cwd": tmp_path} if command in ("backup", "restore") else {}
        assert example.startswith(command) and site.run(*shlex.split(example), **folder).stdout


@pytest.mark.parametrize("times", [
    ["--end", "2027-11-09"], ["--start", "+1h", "--duration", "252d"], ["--end", "never"]])
def test_offers_can_be_pasted(pool, times):
    # It starts in the hour that Denver's clocks repeat.
    pool.ok("reserve", pool="p", project="b", nodes=6, start="2027-11-07T08:30:00Z", duration="1d")
    refusal = pool.run("lease", "p", "--project", "it's $(a) `b`", "--nodes=8", "--key", "k",
                       "--tz", "America/Denver", *times, status=1).stdout
    assert "4 nodes short on Sun 2027-11-07 01:30 MST" in refusal
    assert len(offers_in(refusal)) >= 3
    for offer in offers_in(refusal):
        done = subprocess.run(offer + " --json --dry-run", shell=True, env=pool.env,
                              capture_output=True)
        assert json.loads(done.stdout)["project"] == "it's $(a) `b`"


@pytest.mark.parametrize("words, message", [
    ("reserv p", "did you mean 'reserve'"),
    ("extend a/x", "did you mean 'update'"),
    ("pool lsit", "did you mean 'pool list'"),
    ("pool", "'pool add'"),
    ("forecast d701", "did you mean 'd710'"),
    ("forecast", "pool is missing"),
    ("forecast p --strat now", "did you mean '--start'"),
    ("forecast p --nodes 3", "no option '--nodes'"),
    ("forecast p -s now", "two dashes"),
    ("forecast p --start", "--start"),
    ("forecast p --start 2027-04-01 09:00", "'09:00' is not expected"),
    ("forecast p end=+1d", "written as --field value"),
    ("forecast p \N{EM DASH}end +1d", "two plain hyphens"),
    ("pool add q 16", "For example: earmark pool add"),
    ("forecast p --until +1d", "did you mean '--end'"),
    ("contract p --end +1d", "did you mean '--deadline'"),
    ("pool set p --gang 4", "'earmark help pool set' lists them"),
    ("lease p --project a --nodes 1 --duration 1h --name --dry-run", "--name needs a value"),
    ("forecast p --end +1d --end +2d", "twice"),
    ("lease p --project a --nodes -1 --duration 1h", "nodes: '-1'"),
    ("lease p --project a --nodes 1 --duration 60", "duration: '60' is ambiguous"),
    ("pool set p --advisory=maybe", "'maybe'"),
    ("import csv missing.csv", "missing.csv"),
    ("reserve p --project a --nodes 1 --duration 1h --daily --weekly", "only one of"),
    ("reserve p --project a --nodes 1 --duration 1h --daily --repeat FREQ=DAILY", "only one of"),
    ("reserve p --project a --nodes 1 --duration 1h --weekly mon,wde", "'mon,wde' is not a list"),
    ("reserve p --project a --nodes 1 --duration 1h --dialy", "did you mean '--daily'"),
    ("lease p --project a --nodes 1 --duration 1h --daily", "no option '--daily'"),
    ("nodes p", "'gantt' and 'forecast' show who holds how many"),
    ("gantt p --on n1", "have no names"),
    ("gantt p --start 2040-01-01", "horizon"),
    ("check p --change nodse=3", "did you mean 'nodes'"),
    ("batch --dry-run", "no option '--dry-run'"),
    ("list --db mysql://u:secret@host/db", "postgresql://"),
])
def test_mistakes(pool, words, message):
    pool.ok("pool.add", pool="d710", nodes=1)
    words = words.split()
    done = pool.run(*words, status=2)
    assert message in done.stderr and done.stdout == ""
    assert message in json.loads(pool.run("--json", *words, status=2).stdout)["message"]


@pytest.mark.parametrize("words, message", [
    ("lease p --nodes 1 --duration 1h", "--project is missing"),
    ("import pools", "the file is missing"),
])
def test_what_is_missing_is_named_as_it_is_typed(site, words, message):
    error = site.run(*words.split(), status=2).stderr
    assert message in error and f"For example: earmark {words.split()[0]} " in error
    assert not site.db.exists()


def test_a_value_that_looks_like_an_option_survives_an_offer(pool):
    refusal = pool.run(*"lease p --project a --name=--force --nodes 11 --duration 1h".split(),
                       status=1).stdout
    subprocess.run(offers_in(refusal)[0], shell=True, env=pool.env, check=True)
    assert pool.ok("show", id="a/--force")["nodes"] == 10


@pytest.mark.parametrize("words, rule, start, end", [
    ("p --daily --start 18:00 --end 8:00", "FREQ=DAILY", "01T18", "02T08"),
    ("p --weekdays --start 9:00 --end 17:00", "FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", "01T09", "01T17"),
    ("--weekly p --start 2027-03-04 --duration 1h", "FREQ=WEEKLY", "04T00", "04T01"),
    ("--weekly Friday,we p --duration 1h", "FREQ=WEEKLY;BYDAY=WE,FR", "03T00", "03T01"),
    ("p --weekly=sat-sun --no-daily --duration 1h", "FREQ=WEEKLY;BYDAY=SA,SU", "06T00", "06T01"),
])
def test_shorthands_for_rules(pool, words, rule, start, end):
    reply = json.loads(pool.run("reserve", *words.split(), "--project", "a", "--name", "x",
                                "--nodes", "1", "--json").stdout)
    assert (reply["repeat"], reply["next"]["start"], reply["next"]["end"]) == (
        rule, f"2027-03-{start}:00:00Z", f"2027-03-{end}:00:00Z")
    assert "every Tue" in pool.run("update", "a/x", "--weekly", "tue").stdout
    assert "daily" in pool.ask("update", id="a/x", daily=True)["message"]


def test_flags_and_lists(pool):
    def reply(*words, **options):
        return json.loads(pool.run(*words, "--json", **options).stdout)
    assert reply("pool", "set", "--advisory", "p")["advisory"] is True
    assert reply("--no-advisory", "pool", "set", "p")["advisory"] is False
    assert reply("pool", "set", "p", "--until-released=yes")["until_released"] is True
    assert reply("project", "set", "a", "--members", "y, x", "--member", "z")["members"] == [*"xyz"]
    lease = '{"project":"a","name":"%s","nodes":4,"end":"+1d"}'
    assert reply("sync", "p", "--leases", "-", input=f"{lease % 'x'}\n\n{lease % 'y'}\n")[
        "added"] == ["a/x", "a/y"]
    assert reply("check", "p", "--change", "nodes=1,end=Apr 1, 2027", "--change",
                 "nodes=2,duration=1h", status=1)["conflict"]["short_by"] == 1
    assert reply("sync", "p", "--leases", "[]")["ended"] == ["a/x", "a/y"]


def test_tables_align_in_local_time(pool):
    pool.env.update(TZ="Asia/Tokyo", LC_ALL="C")
    pool.run("lease", "p", "--project", "研究", "--name", "x", "--nodes", "10", "--duration", "2h")
    pool.run("outage", "p", "--name", "ü", "--nodes", "1", "--start", "tomorrow")
    assert pool.run("list").stdout == (
        "ID      KIND    POOL  NODES  START             END               STATE\n"
        "研究/x  lease   p        10  2027-03-01 09:00  2027-03-01 11:00  active\n"
        "site/ü  outage  p         1  2027-03-02 00:00  never             scheduled\n"
        "Times are in Asia/Tokyo.\n")


def test_forecast_bars(pool):
    pool.ok("lease", pool="p", project="a", nodes=4, duration="2d")
    pool.ok("reserve", pool="p", project="b", nodes=6, start="+1d", duration="1d")
    pool.ok("outage", pool="p", nodes=1, start="+36h", duration="1h")
    bars = [row.split()[-1] for row in pool.run("forecast", "p").stdout.splitlines()[2:-1]]
    assert [re.sub(r"(.)\1+", r"\1", bar) for bar in bars] == ["#.", "#=", "x#=!", "#=", "."]
    assert len({len(bar) for bar in bars}) == 1 and bars[0].count("#") == round(len(bars[0]) * .4)


def test_a_long_forecast_keeps_its_peak(pool):
    for number in range(200):
        pool.ok("reserve", pool="p", project="a", nodes=9 if number == 77 else 1,
                start=EPOCH + number * 5 * HOUR, duration="1m")
    rows = pool.run("forecast", "p").stdout.splitlines()
    assert len(rows) < 66 and "busiest moment of 1d" in rows[-1]
    assert [row.split()[0] for row in rows if row.split()[3] == "9"] == ["2027-03-17"]


def test_colour_only_on_a_terminal(pool):
    assert "\033[" in pool.on_terminal("forecast", "p")
    assert "\033" not in pool.run("forecast", "p").stdout
    pool.env["NO_COLOR"] = "1"
    assert "\033" not in pool.on_terminal("forecast", "p")


@pytest.mark.parametrize("text", ["\033[2J", "a\nb", "\u202eabc", "\x9b31m"])
def test_control_characters_never_reach_the_terminal(pool, text):
    for words in (["pool", "add", text, "--nodes", "1"], [text], ["list", f"--{text}"],
                  ["forecast", "p", "--start", text], ["replay", text], ["list", "--tz", text]):
        assert pool.run(*words, status=2).stderr.removesuffix("\n").isprintable()


def test_the_log_says_who_changed_what(pool):
    pool.ok("project.set", project="a", members=["alice"])
    pool.ok("lease", pool="p", project="a", name="x", nodes=2, duration="1d", **{"as": "alice"})
    pool.ok("update", id="a/x", nodes=11, force=True)
    pool.now += 2 * DAY
    pool.ok("pool.set", pool="p", headroom=1)
    rows = [" ".join(row.split()) for row in pool.run("log", "p").stdout.splitlines()]
    assert re.fullmatch(r"3 2027-03-01 00:00 \S+ as alice lease p a/x 2 nodes, .*", rows[2])
    assert rows[3].endswith("update p a/x nodes 2 -> 11 (forced)")
    assert rows[4] == "5 2027-03-02 00:00 expire p a/x ended"
    assert rows[5].endswith("pool.set p headroom 0 -> 1")
    assert [e["seq"] for e in pool.ok("log", user="alice")["entries"]] == [3]


def test_batch_goes_on_after_bad_lines(pool):
    lines = [b'\xef\xbb\xbf{"op":"clock"}\r', b"", b"[1]", b'{"op":"list","pool":"\xff"}',
             b'{"op":"list","op":"list"}', b"[" * 9999, b'{"op":"list"}\0', b" " * 17_000_000,
             b'{"op":"pool.set","pool":"p","nodes":99999999999999999999}', b'{"op":"clock"}']
    done = pool.run("batch", input=b"\n".join(lines), encoding=None, status=2)
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert [reply["ok"] for reply in replies] == [True] + [False] * 7 + [True]
    assert "16 MiB" in replies[6]["message"] and "nodes" in replies[7]["message"]


def test_errors_in_a_batch_file_name_their_line(pool):
    lease = '{"op":"lease","pool":"p","project":"a","nodes":11,"duration":"1h","key":"k"}'
    lines = ["", "{", *['{"op":"clock"}'] * 1500, " ", '{"op":"list","pool":"q"}', lease, lease]
    path = pool.folder / "requests.jsonl"
    path.write_text("\r\n".join(lines))
    replies = map(json.loads, pool.run("batch", str(path), status=2).stdout.splitlines())
    errors = [reply for reply in replies if "line" in reply]
    assert [error["line"] for error in errors] == [2, 1504, 1505, 1506]
    assert errors[1]["message"].startswith("line 1504: there is no pool 'q'")
    assert errors[3]["message"].startswith("line 1506: p has 10 nodes")
    assert json.loads(pool.run("batch", "-", input="\n{", status=2).stdout)["line"] == 2
    assert "line" not in pool.send("{")


def test_limits(site):
    site.ok("pool.add", pool="p", nodes=10_000_000, cores=10_000)
    lease = {"op": "lease", "pool": "p", "project": "a", "nodes": 1000, "duration": "1h"}
    assert "10000" in site.ask("atomic", requests=[lease] * 10_001)["message"]
    assert len(site.ok("atomic", requests=[lease] * 10_000)["replies"]) == 10_000
    conflict = site.ask(**{**lease, "project": "b"})["conflict"]
    ids = sorted(p["id"] for p in site.ok("list")["promises"])
    assert conflict["with"] == ids[:100] and conflict["more"] == 9900
    assert site.ok("forecast", pool="p", unit="cores")["steps"][0]["leased"] == 10 ** 11
    assert "limit" in site.ask("pool.add", pool="q", nodes=10_000_001)["message"]
    assert "limit" in site.ask("pool.add", pool="q", nodes=10_000_000, cores=10_001)["message"]
    assert "limit" in site.ask("pool.add", pool="q" * 256, nodes=1)["message"]


def test_no_value_of_any_field_crashes_it(pool):
    values = [None, True, -1, 0, 2 ** 63 - 1, -2 ** 63, 253402300799, 1e308, 0.5, "", "/", "a/x",
              "never", "9999-12-31T23:59:59Z", "é" * 300, [], [None], [{}], {}]
    good = {"pool": "p", "project": "a", "nodes": 1, "duration": "1h", "id": "a/x", "members": [],
            "requests": [], "format": "csv", "text": ""}
    pool.ok("lease", pool="p", project="a", name="x", nodes=1, end="never")
    for operation in pool.ok("operations")["operations"]:
        names = [field["name"] for field in operation["fields"]]
        for name in names:
            for value in values:
                fields = {**{n: good[n] for n in names if n in good}, name: value}
                reply = pool.ask(operation["op"], dry_run=True, **fields)
                assert reply["ok"] or reply["error"] != "unavailable" and reply["message"]


def test_output_that_cannot_be_written_is_an_error(pool):
    with open("/dev/full", "w") as full:
        assert pool.start("export", "csv", stdout=full).wait() == 3


def test_demo(tmp_path):
    done = subprocess.run([ROOT / "scripts/demo"], env=environment(HOME=str(tmp_path)),
                          capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Make it 8 GPUs:" in done.stdout and "CUDA_VISIBLE_DEVICES=0,1" in done.stdout
    assert "every weekday from 09:00 to 17:00" in done.stdout and "20-31" in done.stdout
    assert "####" in done.stdout and not list(tmp_path.rglob("*.db"))


def test_no_option_is_a_flag_in_one_command_and_has_a_value_in_another(site):
    """Options are told from arguments before the command is known."""
    table = site.ok("operations")
    fields = table["common"] + [field for each in table["operations"] for field in each["fields"]]
    flags = {field["name"] for field in fields if field["type"] == "flag"}
    valued = {field["name"] for field in fields if field["type"] != "flag"}
    singulars = {field["name"][:-1] for field in fields if field["type"] in ("list", "names")}
    assert flags and not flags & (valued | singulars)


def test_notices_after_a_seq(pool):
    pool.ok("reserve", pool="p", project="a", name="r", nodes=1, start="+2h", duration="1d")
    pool.now += 5400
    assert "a/r" in pool.run("notices", "--project", "a", "--after", "0").stdout
