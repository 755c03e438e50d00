"""Every request has a budget of work and a bound on its reply. Work is counted, and never timed."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import DAY, EPOCH, HOUR, OPTIMISED, wait_for
from serving import Server

ALICE = {"as": "alice"}
BRIEF_WORK = 1_000_000


@pytest.fixture
def lab(site):
    for user in "alice", "bob":
        site.ok("project.set", project=user, members=[user])
    site.ok("pool.add", pool="p", nodes="n[1-1000]")
    site.ok("pool.add", pool="count", nodes=2000)
    return site


def booking(op, pool="p", project="alice", **fields):
    return {"op": op, "pool": pool, "project": project, **fields}


def contracts(count, project="alice"):
    return [booking("contract", project=project, nodes=500, gang=1, duration=60 + number,
                    deadline="+300d") for number in range(count)]


def too_large(reply, limit, hint):
    assert reply["error"] == "invalid"
    assert f"limit of {limit}" in reply["message"] and hint in reply["message"], reply


def test_a_chart_that_is_too_large_is_refused(lab):
    lab.ok("atomic", requests=[booking("lease", on=f"n{node}", duration=60 + node)
                               for node in range(1, 301)])
    lab.ok(**booking("reserve", on="n[1-300]", start="+1d", duration=HOUR, repeat="FREQ=DAILY"))
    too_large(lab.ask("gantt", pool="p", duration="3650d", **ALICE), "2000000 values",
              "narrow it")
    for less in {"on": "n1"}, {"limit": 1000}:
        assert len(lab.ok("gantt", pool="p", duration="3650d", **less, **ALICE)["rows"]) == 1
    assert lab.ok("gantt", pool="p", duration="14d", count_work=True, **ALICE)["work"] < BRIEF_WORK


def test_an_atomic_of_hourly_series_is_refused_after_the_first_few(lab):
    series = [booking("reserve", "count", nodes=1, start=EPOCH + 60 + number, duration=1800,
                      repeat="FREQ=HOURLY") for number in range(1000)]
    too_large(lab.ask("atomic", requests=series, **ALICE), "10000 changes", "split it")
    assert lab.ok("list")["promises"] == []
    lab.ok("atomic", requests=series[:1], **ALICE)


def test_an_admin_may_import_more_than_a_member(lab):
    def rows(count):
        return "pool,project,kind,nodes,start,duration\n" + "".join(
            f"count,alice,lease,1,{EPOCH + 60 * number},1h\n" for number in range(count))

    lab.restart()
    lab.program = OPTIMISED
    too_large(lab.ask("import", format="csv", text=rows(10_001), **ALICE), "10000 changes",
              "have an admin import it")
    assert lab.ok("list")["promises"] == []
    for count, who in (10_000, ALICE), (10_001, {}):
        reply = lab.ok("import", format="csv", text=rows(count), dry_run=True, **who)
        assert len(reply["imported"]) == count


def test_a_members_atomic_takes_work_by_its_length_and_keeps_to_what_may_be_booked(lab):
    def leases(count, **fields):
        return lab.ask("atomic", dry_run=True, count_work=True, **ALICE, requests=[
            booking("lease", "count", start=EPOCH + number * DAY, **fields)
            for number in range(count)])

    few, many = (leases(count, nodes=1, duration=HOUR)["work"] for count in (500, 2000))
    assert many < 5 * few
    whole_days = leases(40, nodes=2000, duration=DAY)
    assert (whole_days["reason"], whole_days["index"]) == ("max_booked", 30)


@pytest.mark.parametrize("change", ["lease", "elsewhere", "undone", "shrunk"])
def test_what_may_be_booked_allows_for_each_change_since_it_was_last_added_up(lab, change):
    """A project may have 60,000 node-days. Each change leaves it room for just 20,000 more."""
    def lease(days, start, **fields):
        return lab.ask(**booking("lease", "count", nodes=1000, start=EPOCH + start * DAY,
                                 duration=days * DAY), **fields, **ALICE)

    assert lease(10, 1, name="first")["ok"]
    if change == "lease":
        assert lease(30, 20)["ok"]
    elif change == "elsewhere":
        lab.run("lease", "count", "--project", "alice", "--nodes", "1000", "--start", "+20d",
                "--duration", "30d", "--as", "alice")
    elif change == "undone":
        assert lease(30, 20, name="second")["ok"]
        lab.ok("atomic", dry_run=True, **ALICE, requests=[
            {"op": "release", "id": "alice/second"},
            *[booking("lease", "count", nodes=1, duration=HOUR)] * 2])
    else:
        lab.ok("pool.set", pool="count", nodes=1000)
    assert lease(21, 100)["reason"] == "max_booked"
    work = [lease(20, 100, dry_run=True, count_work=True)["work"] for _ in range(3)]
    lab.restart()
    assert work == [lease(20, 100, dry_run=True, count_work=True)["work"]] * 3
    assert lease(20, 100)["ok"]


def test_a_list_that_is_too_large_comes_in_pages(lab):
    for _ in range(5):
        lab.ok("atomic", requests=[booking("contract", "count", nodes=1, duration=60,
                                           deadline="+1d", note="n" * 256_000)] * 51)
    too_large(lab.ask("list", **ALICE), "2000000 values", "with limit and cursor")
    assert len(lab.ok("list", limit=3, **ALICE)["promises"]) == 3


def test_work_is_the_same_whoever_answers_and_whatever_is_cached(lab):
    choose = random.Random(1)
    lab.ok("pool.add", pool="g", nodes="g[1-8]", cores=8, gpus=2)
    lab.ok("policy.set", project="alice", quota={"core_hours": 90_000, "window": "30d"})
    works = []
    with Server(lab) as server:
        for _ in range(25):
            times = {"start": lab.now + choose.randrange(3) * HOUR, "duration": 3 * HOUR}
            request = choose.choice([
                booking("lease", "g", slots=choose.randint(1, 9), slot={"gpus": 1}, **times),
                booking("reserve", "g", nodes=3, on="g[1-5]", repeat="FREQ=WEEKLY", **times),
                booking("lease", "count", cores=1, **times),
                booking("contract", "g", nodes=9, gang=1, duration=HOUR, deadline="+9h"),
                {"op": "atomic", "requests": contracts(12, "bob"), "as": "bob"},
                {"op": "gantt", "pool": "g"}, {"op": "list", "all": True}])
            question = {**ALICE, **request, "dry_run": True, "count_work": True, "now": lab.now}
            warm = lab.ask(**question)
            cold = lab.run("batch", input=json.dumps(question), status=int(not warm["ok"]))
            assert warm == json.loads(cold.stdout) == server.ask(**question)
            works.append(warm["work"])
            lab.ask(**request)
            lab.now += 1200
    assert min(works) < BRIEF_WORK / 100 and max(works) > BRIEF_WORK


def test_a_batch_keeps_its_order_and_clock_around_a_slow_request(lab):
    lines = [booking("lease", nodes=1, name="before", duration="9d"),
             {"op": "atomic", "now": "+1h", "requests": contracts(12), "count_work": True},
             {"op": "list", "all": True},
             {"op": "clock"},
             booking("lease", nodes=1, name="after", duration="9d")]
    text = lab.run("batch", input="".join(json.dumps(line) + "\n" for line in lines)).stdout
    before, slow, listed, clock, after = map(json.loads, text.splitlines())
    assert slow["work"] > BRIEF_WORK and len(listed["promises"]) == 13
    assert before["serial"] < slow["replies"][0]["serial"] < after["serial"]
    assert clock["now"] == after["start"] == lab.ok("clock", now=EPOCH + HOUR)["now"]


def test_a_slow_command_does_not_hold_the_write_lock(lab):
    with lab.start("batch") as slow:
        try:
            print(json.dumps(booking("lease", nodes=1, duration=60)), file=slow.stdin, flush=True)
            assert json.loads(slow.stdout.readline())["ok"]
            print(json.dumps({"op": "atomic", "requests": contracts(10_000)}), file=slow.stdin,
                  flush=True)
            for _ in range(200):
                lab.ok(**booking("lease", "count", "bob", nodes=1, duration=60))
            assert len(lab.ok("list", pool="p")["promises"]) == 1
        finally:
            slow.kill()


def test_members_take_turns(lab):
    """Alice's would fill every service, and Bob's would wait for three of them to end."""
    with ThreadPoolExecutor(8) as threads:
        server = Server(lab)
        try:
            alice, bob = server.token("alice"), server.token("bob")
            endless = contracts(10_000)
            hers = [threads.submit(server.ask, "atomic", alice, requests=endless, dry_run=True)
                    for _ in range(8)]
            wait_for(lambda: server.gauge("earmark_lingering_requests") + sum(
                each.done() for each in hers) == 8)
            done = sum(each.done() for each in hers)
            his = server.ok("atomic", bob, requests=contracts(12, "bob"), count_work=True)
            assert his["work"] > BRIEF_WORK
            assert sum(each.done() for each in hers) < done + 3
        finally:
            server.kill()


@pytest.mark.parametrize("nodes", [40, "x[1-40]"])
def test_slow_writes_beside_brief_ones_break_no_promise(lab, nodes):
    """Some of Bob's leases are at other times than Alice's, and some would take her nodes."""
    lab.ok("pool.add", pool="x", nodes=nodes)
    choose = random.Random(2)
    with Server(lab) as server, ThreadPoolExecutor() as threads:
        for day in range(1, 9):
            start = EPOCH + day * DAY
            slow = threads.submit(server.ask, "atomic", requests=[
                booking("reserve", "x", nodes=30, start=start + 60 * number, duration=60)
                for number in range(1000)])
            late = choose.choice([1, 5, 20])
            for number in range(late):
                clashes = number == late - 1 and day % 2
                rival = lab.ask(**booking("reserve", "x", "bob", nodes=20, duration=60,
                                          start=start + (600 if clashes else 70_000 + 60 * number)))
            assert slow.result()["ok"] + rival["ok"] == (1 if clashes else 2)
        assert server.ok("list", pool="x") == lab.ok("list", pool="x")
    assert lab.ok("conflicts")["conflicts"] == []
    lab.run("verify")


def test_a_slow_write_sees_a_limit_used_up_in_another_pool(lab):
    """The rival is an update, since a new promise's serial alone would have it tried again."""
    lab.ok("policy.set", project="alice", max_nodes=1000)
    lab.ok(**booking("lease", "count", name="x", nodes=1, duration="400d"))
    with Server(lab) as server, ThreadPoolExecutor() as threads:
        slow = threads.submit(server.ask, "atomic", requests=contracts(20))
        wait_for(lambda: slow.done() or server.gauge("earmark_lingering_requests") == 1)
        rival = lab.ask("update", id="alice/x", nodes=1000)
        assert slow.result()["ok"] + rival["ok"] == 1


def test_work_grows_with_what_a_request_goes_through(lab):
    """Or an atomic of many such would count as brief, and hold the write lock for long."""
    def works():
        return {asked["op"]: lab.ok(**asked, dry_run=True, count_work=True, **ALICE)["work"]
                for asked in [
                    {"op": "import", "format": "scontrol", "text": "No reservations in the system"},
                    booking("contract", "count", nodes=1, duration=60, deadline="+9d"),
                    {"op": "show", "id": "alice/first"},
                    {"op": "conflicts"},
                    {"op": "policy.list"},
                    {"op": "report", "project": "alice", "pool": "p"},
                    {"op": "nodes", "pool": "p"}]}

    lab.ok(**booking("lease", name="first", nodes=1, duration=60))
    before = works()
    lab.ok("atomic", requests=[
        *({"op": "pool.add", "pool": f"q{number}", "nodes": f"q{number}n[1-4]"}
          for number in range(500)),
        *({"op": "policy.set", "project": f"j{number}", "max_nodes": 9} for number in range(500)),
        {"op": "pool.set", "pool": "p", "add": "n[1001-1500]"},
        *(booking("lease", "count", "bob", nodes=1, duration=60 + number)
          for number in range(500))])
    assert [op for op, work in works().items() if work < before[op] + 4000] == []


def test_showing_a_promise_is_charged_for_its_nodes(lab):
    def work(name, nodes):
        lab.ok(**booking("lease", name=name, on=nodes, duration=60))
        return lab.ok("show", id=f"alice/{name}", count_work=True, **ALICE)["work"]

    assert work("many", "n[2-1000]") >= work("one", "n1") + 9000
