"""What people see of named nodes, parts of nodes and series."""

import json
import random
import re
import shlex
import subprocess

import pytest

from harness import DAY, EPOCH, HOUR, seconds


@pytest.fixture
def cluster(site):
    """Eight nodes of 16 cores, with a promise of every sort."""
    for command in [
        "pool add c --nodes n[1-8] --cores 16 --memory 64G --gpus 2",
        "reserve c --project class --name r --on n[1-3] --duration 3d --users alice,bob,-eve",
        "lease c --project class --name job --nodes 1 --duration 1d --reservation class/r",
        "lease c --project ml --name train --slots 2 --slot cores=2,gpus=1 --duration 36h",
        "lease c --project bio --name blast --cores 8 --duration 12h",
        "outage c --name psu --on n8 --duration 4d",
        "reserve c --project cs --name lab --nodes 2 --start 9:00 --duration 2h --weekly tue,thu",
    ]:
        site.run(*command.split())
    return site


def shown(site, command, status=0):
    return site.run(*shlex.split(command), status=status).stdout


def rows(site, command):
    return [" ".join(line.split()) for line in shown(site, command).splitlines()]


def offers(site, command, **options):
    """What each offer means, after checking that it is granted when it is pasted."""
    lines = site.run(*shlex.split(command), status=1, **options).stdout.splitlines()
    meanings = []
    for meaning, line in zip(lines, lines[1:]):
        if line.startswith("  "):
            done = subprocess.run(line + " --dry-run", shell=True, env=site.env,
                                  capture_output=True)
            assert done.returncode == 0, (line, done.stdout, done.stderr)
            meanings.append(meaning.removesuffix(":"))
    return meanings


def test_a_promise_tells_its_nodes_cores_and_users(cluster):
    assert rows(cluster, "show class/r")[1:-1] == [
        "Nodes: n[1-3] (pinned)", "GPUs: on n[1-3], CUDA_VISIBLE_DEVICES=0,1",
        "Whole: yes, nothing stands in its way",
        "Open to: users alice, bob", "But not: users eve",
        "To use: a lease must name it, with --reservation class/r"]
    assert rows(cluster, "show class/job")[1:-1] == [
        "Nodes: n1", "GPUs: on n1, CUDA_VISIBLE_DEVICES=0,1", "Within: the reservation class/r"]
    train = rows(cluster, "show ml/train")
    assert "2 slots (each 2 cores, 2G, 1 GPU) of c" in train[0]
    assert train[1:3] == ["GPUs: on n4, CUDA_VISIBLE_DEVICES=0,1", "Core IDs: 0-3 on n4"]
    assert train[-1].startswith("Made by: ") and train[-1].endswith("; revision 1")
    later = "reserve c --project a --nodes 1 --start +9d --duration 1h"
    assert rows(cluster, later)[1] == "Nodes: n1 (tentative until it starts)"
    assert rows(cluster, later + " --on n[6-7]")[1:3] == [
        "Nodes: n6 (tentative until it starts)", "Only on: n[6-7]"]
    assert "(flexible: idle ones may be exchanged)" in shown(cluster, later + " --flexible")
    cluster.run("outage", "c", "--on", "n3")
    assert "Whole: no, it is in a conflict" in rows(cluster, "show class/r")[3]


def test_lists_and_the_log_count_in_each_promises_unit(cluster):
    assert rows(cluster, "list")[:7] == [
        "ID KIND POOL SIZE START END STATE ON NOTES",
        "bio/blast lease c 8 cores 2027-03-01 00:00 2027-03-01 12:00 active n4",
        "class/job lease c 1 node 2027-03-01 00:00 2027-03-02 00:00 active n1 in class/r",
        "class/r reservation c 3 nodes 2027-03-01 00:00 2027-03-04 00:00 active n[1-3] by name",
        "ml/train lease c 2 slots 2027-03-01 00:00 2027-03-02 12:00 active n4",
        "site/psu outage c 1 node 2027-03-01 00:00 2027-03-05 00:00 active n8",
        "cs/lab reservation c 2 nodes 2027-03-02 09:00 2027-03-02 11:00 scheduled n[5-6]* "
        "every Tue, Thu"]
    assert rows(cluster, "pool list")[1].endswith(" n[1-8]")
    cluster.run("update", "bio/blast", "--cores", "6")
    cluster.run("outage", "c", "--on", "n5")
    log = "\n".join(rows(cluster, "log"))
    for entry in ("lease c ml/train 2 slots,", "update c bio/blast cores 8 -> 6",
                  "bind c bio/blast its core or GPU IDs changed",
                  "move c cs/lab given other nodes"):
        assert entry in log


def test_fit_and_conflicts_count_in_the_unit_that_was_asked(cluster):
    assert rows(cluster, "fit c --duration 1h")[1].endswith("give --on some of: n[5-7]")
    assert "room for 52 cores" in shown(cluster, "fit c --cores 1 --duration 1h --find size")
    assert "SLOTS UNTIL LASTING" in rows(cluster, "fit c --slot gpus=1")
    assert "8 cores short" in shown(cluster, "lease c --project a --cores 60 --duration 1h --force")
    assert " 8 cores " in rows(cluster, "conflicts")[2]


def test_a_series_and_its_occurrences(cluster):
    assert rows(cluster, "release cs/lab --occurrence '2027-03-04 09:00'")[0] == (
        "Cancelled one occurrence of cs/lab in c, from Thu 2027-03-04 09:00 UTC until "
        "Thu 2027-03-04 11:00 UTC (2h).")
    move = "update cs/lab --occurrence '2027-03-09 09:00' --start '2027-03-09 13:00' --nodes 1"
    assert "1 node, from Tue 2027-03-09 13:00 UTC" in shown(cluster, move)
    lines = rows(cluster, "show cs/lab")
    assert lines[0].endswith("2 nodes of c, every Tue, Thu at 09:00 (UTC) for 2h.")
    assert lines[1:4] == [
        "Rule: FREQ=WEEKLY;BYDAY=TU,TH in UTC, with no end",
        "Next: from Tue 2027-03-02 09:00 UTC until Tue 2027-03-02 11:00 UTC (2h)",
        "Skipped: 2027-03-04 09:00"]
    assert lines[10] == (
        "Tue 2027-03-09 13:00 UTC Tue 2027-03-09 15:00 UTC 2h 1 node n1 2027-03-09 09:00")
    assert len(lines) == 16 and lines[-1].startswith("And 1037 more")
    assert len(rows(cluster, "show cs/lab --duration 70d")) == 9 + 19


def test_a_series_booked_during_an_occurrence_has_moved_nothing(pool):
    pool.now += 8 * HOUR
    shown(pool, "reserve p --project a --name s --nodes 1 --daily --start 7:00 --end 9:00")
    output = shown(pool, "show a/s")
    assert "Running:  from Mon 2027-03-01 08:00" in output and "MOVED" not in output


@pytest.mark.parametrize("rule, words", [
    ("FREQ=DAILY;INTERVAL=3", "every 3 days at"),
    ("FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR", "every weekday at"),
    ("FREQ=WEEKLY;INTERVAL=2", "every 2 weeks on Tue at"),
    ("FREQ=MONTHLY", "every month on day 9 at"),
    ("FREQ=MONTHLY;BYDAY=2TU", "every month on the 2nd Tue at"),
    ("FREQ=MONTHLY;BYDAY=-1FR", "every month on the last Fri at"),
    ("FREQ=MONTHLY;BYDAY=-2FR", "repeating, for 1h each time"),
    ("FREQ=YEARLY", "every year on Mar 9 at"),
    ("FREQ=DAILY;BYHOUR=9,15", "repeating, for 1h each time"),
])
def test_rules_in_words(pool, rule, words):
    assert words in shown(
        pool, f"reserve p --project a --nodes 1 --start 2027-03-09 --duration 1h --repeat {rule}")


def test_first_available_tells_what_it_holds(site):
    site.ok("pool.add", pool="uv", nodes="uv1", cores=256)
    site.ok("lease", pool="uv", project="users", name="big", cores=252, duration="2d")
    request = "reserve uv --project class --name c --cores 24 --duration 90d"
    assert offers(site, request) == [
        "Make it 4 cores", "Or start on Wed 2027-03-03 00:00 UTC",
        "Or take cores as they free up, and have all by Wed 2027-03-03 00:00 UTC",
        "Or start as soon as possible, which is then at the latest"]
    assert rows(site, request + " --first-available")[1:3] == [
        "Core IDs: 252-255 on uv1",
        "Holds: 4 of its 24 cores now, and all by Wed 2027-03-03 00:00 UTC"]
    site.run("release", "users/big")
    assert "Holds: all of its 24 cores" in rows(site, "show class/c")
    assert "fill uv class/c gets sooner" in "\n".join(rows(site, "log"))


@pytest.mark.parametrize("command, meaning", [
    ("lease c --project a --cores 60 --duration 1h", "Make it 52 cores"),
    ("lease c --project a --slots 60 --duration 1h", "Make it 52 cores"),
    ("lease c --project a --slots 9 --slot gpus=1 --duration 1h", "Make it 6 slots"),
    ("lease c --project a --on n[6-8] --duration 1h", "Make it 2 nodes of n[6-8]"),
    ("lease c --project a --on n4 --slot cores=1 --duration 1h", "Make it 4 cores of n4"),
    ("lease c --project a --per-node n4:8,n5:2 --duration 1h", "Start on Mon 2027-03-01 12:00 UTC"),
    ("lease c --project class --on n2 --duration 1h", "Put it in the reservation class/r"),
    ("update bio/blast --cores 99", "Make it 60 cores"),
    ("update ml/train --slots 20", "Make it 4 slots"),
    ("update cs/lab --nodes 7", "Make it 3 nodes"),
    ("reserve c --project a --nodes 6 --start 9:00 --end 10:00 --weekly mon", "Make it 3 nodes"),
])
def test_every_offer_can_be_pasted(cluster, command, meaning):
    assert meaning.lower() in [offer.lower().removeprefix("or ")
                               for offer in offers(cluster, command)]


def test_a_series_is_offered_without_what_does_not_fit(cluster):
    assert offers(cluster, "reserve c --project a --on n8 --duration 1h --daily") == [
        "Skip what doesn't fit, leaving out 4 occurrences"]


def test_an_atomics_offers_are_whole_commands(pool):
    pool.ok("pool.add", pool="q", nodes=10, cores=2)
    pool.ok("reserve", pool="q", project="b", nodes=6, start="+1d", duration="1d")
    lease = {"op": "lease", "project": "it's", "end": "+3d", "tz": "Asia/Tokyo"}
    requests = [{**lease, "pool": "p", "nodes": 5}, {**lease, "pool": "q", "cores": 12}]
    assert offers(pool, "atomic - --key k", input=json.dumps(requests)) == [
        "Make it 8 cores, in request 2", "Or end on Tue 2027-03-02 00:00 UTC, in requests 1, 2",
        "Or start on Wed 2027-03-03 00:00 UTC, in requests 1, 2"]


def test_no_offer_changes_nothing(pool):
    pool.ok("lease", pool="p", project="a", name="x", nodes=6, duration="1d")
    pool.ok("reserve", pool="p", project="b", name="y", nodes=10, start="+1d", duration="1d")
    pool.ok("reserve", pool="p", project="c", name="z", nodes=4, start="+1h", duration="1h",
            repeat="FREQ=WEEKLY")
    assert offers(pool, "update a/x --end +2d") == []
    assert offers(pool, "update a/x --nodes 7") == ["End on Mon 2027-03-01 01:00 UTC"]
    assert offers(pool, "update a/x --nodes 5 --end +2d") == ["End on Tue 2027-03-02 00:00 UTC"]
    assert offers(pool, "update b/y --start +12h --duration 1d") == ["Make it 4 nodes"]
    assert offers(pool, "update c/z --nodes 5") == []
    assert offers(pool, "update c/z --nodes 5 --occurrence +1h") == []
    assert offers(pool, "pool set p --nodes 5") == []
    pool.ok("pool.set", pool="p", nodes=12)
    assert offers(pool, "pool set p --nodes 5") == ["Make it 10 nodes"]


def test_no_start_is_offered_on_an_overdue_leases_nodes(pool):
    pool.ok("pool.set", pool="p", until_released=True)
    pool.ok("lease", pool="p", project="a", nodes=8, duration="1h")
    pool.now += DAY
    assert offers(pool, "lease p --project b --nodes 5 --duration 1h") == ["Make it 2 nodes"]


def test_nodes_now_and_later(cluster):
    cluster.ok("outage", pool="c", name="some", nodes=1, duration="1h")
    assert shown(cluster, "nodes c").splitlines()[:-1] == [
        "c, 8 nodes on Mon 2027-03-01 00:00 UTC: 2 leased, 2 reserved, 2 down, 2 free.",
        "NODES   COUNT  STATE     CORES  CORE IDS  GPUS  GPU IDS  HELD BY    UNTIL",
        "n1          1  reserved     16               2           class/r    2027-03-04 00:00",
        "               leased       16               2           class/job  2027-03-02 00:00",
        "n[2-3]      2  reserved     16               2           class/r    2027-03-04 00:00",
        "n4          1  leased        4  0-3          2  0-1      ml/train   2027-03-02 12:00",
        "               leased        8  4-11                     bio/blast  2027-03-01 12:00",
        "               free          4  12-15        0",
        "n[5-7]      3  free         16               2",
        "n8          1  down         16               2           site/psu   2027-03-05 00:00",
        "Also down: 1 node that the outage site/some doesn't name."]
    assert rows(cluster, "nodes c --at '2027-03-02 10:00' --on n[4-6]")[1:5] == [
        "NODES COUNT STATE CORES GPUS HELD BY UNTIL", "n4 1 leased 4 2 ml/train 2027-03-02 12:00",
        "free 12 0", "n[5-6] 2 reserved 16 2 cs/lab* 2027-03-02 11:00"]


def test_nodes_names_what_has_no_place(site):
    site.ok("pool.add", pool="p", nodes="n[1-2]")
    site.ok("reserve", pool="p", project="a", name="r", on="n[1-2]", duration="1d")
    site.ok("pool.set", pool="p", remove="n2", force=True)
    assert rows(site, "nodes p")[-1] == "Without a place: 1 node of a/r."


def test_a_large_pool_is_folded_and_loses_no_name(site):
    site.ok("pool.add", pool="p", nodes="n[00001-50000]")
    odd = ",".join(f"{number:05}" for number in range(1, 200, 2))
    site.ok("lease", pool="p", project="a", name="x", on=f"n[{odd}]", duration="1d")
    lines = shown(site, "nodes p").splitlines()
    assert max(map(len, lines[1:])) < 80
    assert "".join(line.split()[0] for line in lines[2:]) == "".join(
        group["hosts"] for group in site.ok("nodes", pool="p")["groups"])
    assert [row["nodes"] for row in site.ok("gantt", pool="p")["rows"]] == [100, 49900]
    assert shown(site, "gantt p").splitlines()[3].startswith("n[00001,00003,00005,...  ")


def numbers_in(hosts):
    runs = [[int(end) for end in run.split("-")] for run in re.findall(r"[\d-]+", hosts)]
    return {number for run in runs for number in range(run[0], run[-1] + 1)}


@pytest.mark.parametrize("seed", range(3))
def test_nodes_and_gantt_agree_with_each_promise(site, seed):
    dice = random.Random(seed)
    site.ok("pool.add", pool="p", nodes="n[1-12]", cores=4)
    for _ in range(40):
        size = dice.choice([{"nodes": dice.randint(1, 4)}, {"cores": dice.randint(1, 9)},
                            {"on": f"n{dice.randint(1, 12)}"}])
        site.ask(dice.choice(["lease", "reserve"]), pool="p", project=dice.choice("abc"),
                 start=EPOCH + dice.randrange(20) * HOUR, duration=dice.randint(1, 9) * HOUR,
                 **size)
    promises = site.ok("list")["promises"]
    chart = site.ok("gantt", pool="p")["rows"]
    assert len(promises) > 20
    for at in range(EPOCH, EPOCH + 30 * HOUR, HOUR):
        expected = {(p["id"], node) for p in promises for node in numbers_in(p["placement"])
                    if seconds(p["start"]) <= at < seconds(p["end"])}
        groups = site.ok("nodes", pool="p", at=at)["groups"]
        assert expected == {(holder["id"], node) for group in groups for holder in group["holders"]
                            for node in numbers_in(group["hosts"])}
        assert expected == {(bar["id"], node) for row in chart for bar in row["bars"]
                            for node in numbers_in(row["hosts"])
                            if seconds(bar["start"]) <= at < seconds(bar["end"])}
        assert sum(group["nodes"] for group in groups) == 12


def gantt_pages(site, **fields):
    pages = [site.ok("gantt", pool="p", **fields)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(site.ok("gantt", pool="p", cursor=cursor, **fields))
    return pages


def bars_by_row(pages):
    """A node's or a promise's, however the nodes are folded."""
    return sorted((str(key), json.dumps(row["bars"])) for page in pages for row in page["rows"]
                  for key in (numbers_in(row["hosts"]) if "hosts" in row else [row["id"]]))


@pytest.mark.parametrize("nodes, on", [(12, None), ("n[1-12]", None), ("n[1-12]", "n[2-4,7,9-11]")])
def test_the_pages_of_a_gantt_make_up_the_whole(site, nodes, on):
    dice = random.Random(0)
    site.ok("pool.add", pool="p", nodes=nodes, cores=4)
    site.ok("outage", pool="p", name="some", nodes=1, duration="6h")
    for _ in range(30):
        site.ask("reserve", pool="p", project=dice.choice("abc"), nodes=dice.randint(1, 4),
                 start=EPOCH + dice.randrange(9) * 3 * HOUR, duration=dice.randint(1, 5) * HOUR)
    whole = site.ok("gantt", pool="p", on=on)
    assert gantt_pages(site, on=on, limit=1000) == [{**whole, "next_cursor": None}]
    for limit in 1, 10:
        pages = gantt_pages(site, on=on, limit=limit)
        assert len(pages) > 1 and bars_by_row(pages) == bars_by_row([whole])
        for page in pages:
            bars = [bar["id"] for row in page["rows"] for bar in row["bars"]]
            assert {promise["id"] for promise in page["promises"]} == set(bars)
            assert numbers_in(page.get("hosts", "")) == {
                node for row in page["rows"] for node in numbers_in(row.get("hosts", ""))}
    assert "For the next page, use --cursor" in shown(site, "gantt p --limit 1")
    assert site.ask("gantt", pool="p", cursor="5b5d")["error"] == "invalid"


def test_a_gantt_of_many_like_nodes_is_one_page(site):
    site.ok("pool.add", pool="p", nodes="n[1-5000]")
    site.ok("lease", pool="p", project="a", name="x", nodes=4000, duration="1d")
    assert len(gantt_pages(site, limit=2)) == 1
    last = gantt_pages(site, limit=1)[0]["next_cursor"]
    assert "Nothing more is promised in p" in shown(site, f"gantt p --cursor {last}")


def test_gantt_by_node(cluster):
    cluster.ok("outage", pool="c", name="some", nodes=1, duration="6h")
    assert shown(cluster, "gantt c --duration 4d").splitlines()[1:16] == [
        "                  Mar 01      Mar 02      Mar 03      Mar 04",
        "NODES      COUNT  |-----------|-----------|-----------|-----------",
        "n1             1  AAAAAAAAAAAAaaaaaaaaaaaaaaaaaaaaaaaa....bb......",
        "n2             1  aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa....bb......",
        "n3             1  aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa............",
        "n4             1  BBBBBBBBBBBBBBBBBB..............................",
        "                  CCCCCC..........................................",
        "n[5-6]         2  ................bb..............................",
        "n7             1  ................................................",
        "n8             1  xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        "On no particular node:",
        "site/some      1  xxx.............................................",
        "",
        "MARK  PROMISE       SIZE  START             END               NOTES",
        "a     class/r    3 nodes  2027-03-01 00:00  2027-03-04 00:00"]


def test_gantt_by_promise_keeps_to_local_days(pool):
    pool.env["TZ"] = "America/Denver"
    assert "Nothing is promised in p" in shown(pool, "gantt p")
    pool.run("reserve", "p", "--project", "研究", "--name", "x", "--nodes", "3", "--start",
             "0:00", "--end", "12:00", "--daily")
    assert shown(pool, "gantt p --start 2027-03-13 --end 2027-03-17").splitlines()[1:4] == [
        "                Mar 13      Mar 14      Mar 15      Mar 16",
        "PROMISE  NODES  |-----------|-----------|-----------|-----------",
        "研究/x       3  ======......======......======......======......"]


@pytest.mark.parametrize("columns", [50, 80, 200])
@pytest.mark.parametrize("length", ["1m", "5h", "33d", "3000d"])
def test_gantt_fits_the_terminal(cluster, columns, length):
    output = cluster.on_terminal("gantt", "c", "--duration", length, columns=columns)
    chart = re.sub("\033\\[\\d+m", "", output).split("\r\n\r\n")[0].splitlines()[1:]
    assert "\033[" in output and max(map(len, chart)) <= columns
    assert len({len(line) for line in chart[1:]}) == 1


def test_gantt_with_more_promises_than_letters_or_lines(site):
    site.ok("pool.add", pool="p", nodes="n1", cores=64)
    for number in range(30):
        site.ok("lease", pool="p", project="a", name=f"j{number}", cores=1,
                duration=(number + 1) * HOUR)
    output = shown(site, "gantt p")
    assert "5 smaller promises without a letter" in output and "+++" in output
    assert " a/j29 " in output and " a/j4 " not in output


def test_a_contract_for_gpus_is_told_in_gpus(site):
    site.ok("pool.add", pool="h", nodes="g[1-4]", gpus=8, cores=64, memory="512G")
    book = "contract h --project p --duration 1h --arrival +1h --deadline +12h --name"
    assert ": 4 GPUs (with 32 cores and 256G) of h" in shown(site, f"{book} one --gpus 4")
    assert ": 16 GPUs (2 nodes) of h" in shown(site, f"{book} whole --gpus 16")
    assert ("Work: 6 GPUs (3 slots, each 4 cores, 4G, 2 GPUs) for 1h, in gangs of 2"
            in rows(site, f"{book} pairs --slots 3 --slot cores=4,gpus=2 --gang 1"))
    site.run(*f"{book} any --gpus 6 --spread --gang 2 --cores 6".split())
    assert ("Work: 8 GPUs (with 8 cores and 512G) for 1h, in gangs of 2"
            in rows(site, "update p/any --gpus 8"))
    assert rows(site, "show p/any")[-1].endswith("1h 2 GPUs")
    assert "GPUs 6 -> 8" in shown(site, "log")
    for command in ("list", "gantt h", "log", "export ics"):
        assert "4 GPUs" in shown(site, command), command
    assert "24, is no multiple of 16" in site.run(
        *f"{book} odd --gpus 24 --gang 16".split(), status=2).stderr


@pytest.mark.parametrize("nodes, where", [("n[1-4]", " on n[3-4]"), (4, "")])
def test_the_views_of_a_pool_show_its_loans(site, nodes, where):
    site.ok("pool.add", pool="c", nodes=nodes, lending=True)
    site.ok("lease", pool="c", project="a", name="x", nodes=2, duration="6h", preemptible=True)
    sentence = f"Borrowed: a/x has 2 nodes{where} until that is needed, or until Mon 2027-03-01"
    assert sentence in shown(site, "forecast c")
    assert site.ok("forecast", pool="c")["steps"][0]["free"] == 4
    label = "n[3-4] 2 " if where else "a/x 2 "
    bar = next(row for row in rows(site, "gantt c --duration 12h") if row.startswith(label))
    assert bar.count("~") == bar.count(".") > 0
    for command in ("forecast c", "gantt c"):
        assert "a/x" not in shown(site, f"{command} --start +6h")
    if where:
        assert sentence in shown(site, "nodes c") and sentence in shown(site, "gantt c")
        assert "a/x has 1 node on n4 " in shown(site, "gantt c --on n[1,4]")


def test_gantt_draws_a_loan_on_its_nodes_beside_what_is_reserved(site):
    site.ok("pool.add", pool="c", nodes="n[1-3]", lending=True)
    site.ok("reserve", pool="c", project="b", name="r", on="n2", duration="12h")
    site.ok("lease", pool="c", project="a", name="x", on="n[2-3]", duration="6h", preemptible=True)
    chart = site.ok("gantt", pool="c")
    assert [(row["hosts"], *([bar["id"] for bar in row.get(key, [])] for key in ("bars", "loans")))
            for row in chart["rows"]] == [("n1", [], []), ("n2", ["b/r"], ["a/x"]),
                                          ("n3", [], ["a/x"])]
    assert [promise.get("preemptible") for promise in chart["promises"]] == [None, True]
    lines = rows(site, "gantt c")
    borrowed = "~" * 36 + "." * 36
    assert lines[3:7] == ["n1 1 " + "." * 72, "n2 1 " + "a" * 72, borrowed, "n3 1 " + borrowed]
    assert "~ is borrowed, until it is needed." in lines


def test_no_notices_says_whose_were_looked_at(site):
    site.ok("pool.add", pool="p", nodes=2)
    assert "your projects. For another project's, give --project" in site.run("notices").stdout
    assert "no notices for bio." in site.run("notices", "--project", "bio").stdout
