"""YARN's reservation routes."""

import contextlib
import json
import random
import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from harness import EPOCH, ROOT, seconds
from serving import Server

ROUTES = "/ws/v1/cluster/reservation/"
ID, OTHER = "reservation_1800000000000_0007", "reservation_1800000000000_0008"
MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
NOW = EPOCH * 1000
CORES = 16  # in the queue, with 2 GiB each


def stage(count=8, gang=None, duration=10 * MINUTE, memory=2048, cores=1):
    return {"num-containers": count, "min-concurrency": count if gang is None else gang,
            "duration": duration, "capability": {"memory": memory, "vCores": cores}}


def definition(*stages, arrival=NOW + HOUR, deadline=NOW + 2 * HOUR, interpreter=1, period=None,
               **more):
    return {"arrival": arrival, "deadline": deadline, "recurrence-expression": period,
            "reservation-name": "etl", **more,
            "reservation-requests": {"reservation-request-interpreter": interpreter,
                                     "reservation-request": list(stages or [stage()])}}


def as_list(value):
    return value if isinstance(value, list) else [value]


def rows_of(entry):
    return [(int(row["startTime"]) - NOW, int(row["endTime"]) - NOW, int(row["resource"]["vCores"]))
            for row in as_list(entry["resource-allocations"])]


def fails(answer, status, words):
    assert answer.status == status, answer.body
    assert words in answer.json["RemoteException"]["message"]


class User:
    def __init__(self, server, name="ana", token=None):
        self.server, self.token = server, token
        self.claim = {} if token else {"user.name": name}

    def send(self, method, route, body=None, **query):
        query = {**self.claim, **{key.replace("_", "-"): value for key, value in query.items()}}
        return self.server.request(method, f"{ROUTES}{route}?{urlencode(query)}", body, self.token)

    def submit(self, terms, id=ID, queue="default"):
        return self.send("POST", "submit",
                         {"queue": queue, "reservation-id": id, "reservation-definition": terms})

    def update(self, terms, id=ID):
        return self.send("POST", "update", {"reservation-id": id, "reservation-definition": terms})

    def delete(self, id=ID):
        return self.send("POST", "delete", {"reservation-id": id})

    def book(self, *stages, id=ID, **terms):
        answer = self.submit(definition(*stages, **terms), id)
        assert (answer.status, answer.body) == (202, b"")

    def change(self, *stages, **terms):
        answer = self.update(definition(*stages, **terms))
        assert (answer.status, answer.json) == (200, {})

    def entries(self, **query):
        answer = self.send("GET", "list", include_resource_allocations="true", **query)
        assert answer.status == 200, answer.body
        return {entry["reservation-id"]: entry
                for entry in as_list(answer.json.get("reservations", []))}

    def rows(self, id=ID):
        return rows_of(self.entries(reservation_id=id)[id])

    def held(self):
        return [row for row in self.rows() if row[2]]


def add_queue(site):
    site.ok("pool.add", pool="default", nodes=2, cores=CORES // 2, memory="16G")
    for name in "ana", "bob":
        site.ok("project.set", project=name, members=[name])
    return site


@pytest.fixture
def queue(site):
    return add_queue(site)


@pytest.fixture
def ana(queue):
    with Server(queue, "--yarn-trust-user-name") as server:
        yield User(server)


def move_clock(site, since_now):
    """YARN's requests can't say what time it is, but none is earlier than the last write."""
    site.now = (NOW + since_now) // 1000
    site.ok("project.set", project="clock", members=[str(site.now)])


def test_what_the_python_client_sends(ana):
    """The file has the requests of yarn-api-client 1.0.4.dev0 with SimpleAuth, as it sent them."""
    sent = map(json.loads, (ROOT / "tests/yarn_client.jsonl").read_text().splitlines())
    answers = [ana.server.request(line["method"], line["path"],
                                  line["body"] and line["body"].encode(), None, line["headers"])
               for line in sent]
    assert [each.status for each in answers] == [200, 200, 200, 202, 200, 200, 400, 200, 200, 200]
    greeting, _, issued, submitted, listed, _, refused, updated, _, emptied = answers
    assert greeting.headers["Set-Cookie"].startswith("hadoop.auth=u=ana; Path=/;")
    assert re.fullmatch(r"reservation_\d{13}_\d{4,}", issued.json["reservation-id"])
    assert submitted.body == b""
    assert listed.json == {"reservations": {
        "acceptance-time": "1803859200000", "user": "ana",
        "reservation-id": "reservation_1798268506608_699321312",
        "resource-allocations": [
            {"resource": {"memory": "16384", "vCores": "8"},
             "startTime": "1803862800000", "endTime": "1803863400000"},
            {"resource": {"memory": "0", "vCores": "0"},
             "startTime": "1803863400000", "endTime": "1803866400000"}],
        "reservation-definition": {
            "arrival": "1803862800000", "deadline": "1803866400000", "reservation-name": "etl",
            "priority": "0", "recurrence-expression": "0", "reservation-requests": {
                "reservation-request-interpreter": "1", "reservation-request": {
                    "capability": {"memory": "2048", "vCores": "1"},
                    "min-concurrency": "8", "num-containers": "8", "duration": "600000"}}}}}
    error = refused.json["RemoteException"]
    assert error.pop("message").startswith("java.lang.Exception: one gang is more than")
    assert error == {"exception": "BadRequestException",
                     "javaClassName": "org.apache.hadoop.yarn.webapp.BadRequestException"}
    entry = updated.json["reservations"]
    assert "resource-allocations" not in entry
    assert entry["reservation-definition"]["reservation-requests"]["reservation-request"][
        "num-containers"] == "12"
    assert emptied.json == {}


def test_a_reservation_is_a_contract(ana, queue):
    for number, mode in enumerate(["any", "all", "order", "order_no_gap"]):
        ana.book(stage(4, 2, 1500, 1536, 2), stage(1, memory=0, cores=0), interpreter=number,
                 id=f"reservation_5_{number}")
        contract = queue.ok("show", id=f"ana/reservation_5_000{number}")
        assert (contract["kind"], contract["pool"], contract["mode"]) == (
            "contract", "default", mode)
        assert contract["stages"] == [
            {"slots": 4, "slot": {"cores": 2, "memory": "1536M"}, "gang": 2, "duration": 2},
            {"cores": 1, "gang": 1, "duration": 600}]
    queue.ok("release", id="ana/reservation_5_0000")
    queue.ok("contract", pool="default", project="ana", name=ID, nodes=1, duration=60,
             deadline="+1d", note="not YARN's")
    assert sorted(ana.entries()) == [f"reservation_5_000{number}" for number in (1, 2, 3)]
    fails(ana.submit(definition()), 400, "in use")

    queue.ok("pool.add", pool="plain", nodes=8)
    assert ana.submit(definition(), OTHER, "plain").status == 202
    assert ana.entries(queue="plain")[OTHER]["resource-allocations"][0]["resource"] == {
        "memory": "16384", "vCores": "8"}
    assert list(ana.entries(queue="plain")) == [OTHER]


def test_a_note_is_kept_until_it_is_emptied(pool):
    terms = {"pool": "p", "project": "a", "nodes": 1, "duration": 60, "arrival": "+1h",
             "deadline": "+2h"}
    pool.ok("contract", name="noted", note="é\n", **terms)
    pool.ok("contract", name="plain", **terms)
    pool.ok("update", id="a/noted", deadline="+3h")
    pool.restart()
    assert [each["note"] for each in pool.ok("list", name="noted")["promises"]] == ["é\n"]
    assert "limit" in pool.ask("update", id="a/noted", note="n" * (256 * 1024 + 1))["message"]
    assert "note" not in pool.ok("update", id="a/noted", note="")


def test_repeats_updates_and_deletes(ana, queue):
    fails(ana.update(definition()), 400, "never submitted")
    fails(ana.delete(), 400, "never submitted")
    ana.book()
    ana.book(id="reservation_1800000000000_7", period="0", priority=0)
    assert ana.submit(ana.entries()[ID]["reservation-definition"]).status == 202
    assert len(queue.ok("list")["promises"]) == 1
    for other in definition(stage(4)), definition(priority=1), definition(
            **{"reservation-name": "other"}), definition(deadline=NOW + 2 * HOUR + 1):
        fails(ana.submit(other), 400, "different definition")
    fails(ana.submit(definition(), queue="elsewhere"), 400, "in use in the queue 'default'")

    before = ana.entries()
    fails(ana.update(definition(stage(CORES * 7, CORES))), 400,
          f"a deadline of {NOW + HOUR + 70 * MINUTE} would be met")
    fails(ana.update(definition(stage(CORES + 1), period=DAY)), 400, "Exception: one gang")
    assert ana.entries() == before
    ana.change(stage(4), priority=3)
    assert ana.entries()[ID]["reservation-definition"]["priority"] == "0"
    assert ana.held() == [(HOUR, HOUR + 10 * MINUTE, 4)]

    assert ana.delete().status == 200
    assert ana.entries() == {} and queue.ok("list")["promises"] == []
    fails(ana.delete(), 400, "already been deleted")
    ana.change(stage(2))
    assert ana.held() == [(HOUR, HOUR + 10 * MINUTE, 2)]
    assert ana.delete().status == 200
    ana.book(stage(3))
    assert ana.held() == [(HOUR, HOUR + 10 * MINUTE, 3)]


def test_as_time_passes(ana, queue):
    ana.book(stage(4), stage(4, duration=20 * MINUTE), interpreter=0)
    ana.book(stage(4), stage(4), id=OTHER, interpreter=2)
    rows = ana.rows()
    move_clock(queue, HOUR + MINUTE)
    assert ana.rows() == rows
    assert ana.delete(OTHER).status == 200
    fails(ana.delete(OTHER), 400, "already been deleted")

    move_clock(queue, 2 * HOUR - MINUTE)
    ana.book(stage(4), stage(4, duration=20 * MINUTE), interpreter=0)
    assert queue.ok("list")["promises"] == []  # its work has run, and is not booked again
    assert ana.delete().status == 200
    move_clock(queue, 2 * HOUR)
    fails(ana.submit(definition()), 400, "in the past")
    assert list(ana.entries()) == [ID] and ana.rows() == rows

    ana.change(deadline=NOW + 3 * HOUR)
    assert ana.rows() == [(HOUR, 2 * HOUR, 0), (2 * HOUR, 2 * HOUR + 10 * MINUTE, 8),
                          (2 * HOUR + 10 * MINUTE, 3 * HOUR, 0)]
    move_clock(queue, 2 * HOUR + MINUTE)
    ana.change(arrival=NOW + 4 * HOUR, deadline=NOW + 5 * HOUR)
    assert ana.held() == [(4 * HOUR, 4 * HOUR + 10 * MINUTE, 8)]
    move_clock(queue, 5 * HOUR + DAY - 1000)
    assert list(ana.entries()) == [ID]
    move_clock(queue, 5 * HOUR + DAY)
    assert ana.entries() == {}


def test_milliseconds(ana):
    ana.book(arrival=NOW + HOUR + 250.5, deadline=NOW + 2 * HOUR + 750)
    assert ana.rows() == [(HOUR + 250, HOUR + 1000, 0), (HOUR + 1000, HOUR + 601_000, 8),
                          (HOUR + 601_000, 2 * HOUR + 750, 0)]
    ana.change(stage(2 * CORES, CORES, 30 * MINUTE), arrival=NOW + HOUR + 250,
               deadline=NOW + 2 * HOUR + 250)
    assert ana.rows() == [(HOUR + 250, 2 * HOUR, CORES), (2 * HOUR, 2 * HOUR + 250, 0)]
    ana.change(stage(duration=HOUR))
    assert ana.entries()[ID]["resource-allocations"]["endTime"] == str(NOW + 2 * HOUR)
    ana.change(arrival=0, deadline=2**63 - 1)
    assert ana.held() == [(0, 10 * MINUTE, 8)]


def test_selecting(ana):
    ana.book()
    ana.book(id=OTHER, arrival=NOW + 3 * HOUR, deadline=NOW + 4 * HOUR)
    for start, end, expected in [
            (-100, -100, [ID, OTHER]), ("", "", [ID, OTHER]), (NOW + 2 * HOUR - 1, -1, [ID, OTHER]),
            (NOW + 2 * HOUR, -1, [OTHER]), (0, NOW + HOUR - 1, []), (0, NOW + HOUR, [ID]),
            (NOW + 2 * HOUR, NOW + 3 * HOUR - 1, []), (2**63 - 1, -1, [])]:
        assert list(ana.entries(start_time=start, end_time=end)) == expected
    assert list(ana.entries(reservation_id=OTHER, start_time=1, end_time=2)) == [OTHER]
    assert ana.entries(reservation_id="reservation_1_1") == {}
    assert len(ana.entries(reservation_id="")) == 2
    for query, status, words in [
            ({"start_time": 2, "end_time": 1}, 400, "before the start-time"),
            ({"end_time": "soon"}, 400, "end-time: 'soon'"), ({"queue": "nil"}, 400, "no pool"),
            ({"queue": b"\xff"}, 400, "queue"), ({"reservation_id": b"\xff"}, 404, "the form")]:
        fails(ana.send("GET", "list", **query), status, words)


def test_recurring(ana, queue):
    ana.book(stage(CORES, duration=HOUR), period=str(DAY))
    fails(ana.submit(definition(arrival=NOW + 400 * DAY + HOUR,
                                deadline=NOW + 400 * DAY + 2 * HOUR), OTHER), 400, "no plan")
    later = NOW + 9 * DAY
    assert list(ana.entries(start_time=later, end_time=later + HOUR)) == [ID]
    assert ana.entries(start_time=later - 22 * HOUR, end_time=later + HOUR - 1) == {}
    move_clock(queue, DAY + HOUR + MINUTE)
    assert ana.rows() == [(DAY + HOUR, DAY + 2 * HOUR, CORES)]
    assert ana.entries()[ID]["reservation-definition"]["recurrence-expression"] == str(DAY)

    window = {"arrival": NOW + DAY + 3 * HOUR, "deadline": NOW + DAY + 4 * HOUR}
    ana.change(period=12 * HOUR, **window)
    occurrences = queue.ok("show", id=f"ana/{ID}", duration="1d")["occurrences"]
    assert [seconds(each["arrival"]) * 1000 - NOW - DAY for each in occurrences] == [
        3 * HOUR, 15 * HOUR]
    ana.change(**window)
    assert ["repeat" in promise for promise in queue.ok("list")["promises"]] == [False]
    ana.change(period=DAY, **window)
    move_clock(queue, 3 * DAY)
    assert ana.delete().status == 200
    assert ana.entries() == {} and queue.ok("list")["promises"] == []


def test_bad_requests(ana, queue):
    ana = User(ana.server, token=ana.server.token("ana"))  # only then may a body be large
    for terms, status, words in [
            (None, 400, "reservation-definition"), ({}, 400, "reservation-requests"),
            (definition(*[stage()] * 1001), 400, "1 to 1000"), (definition(7), 400, "an object"),
            (definition(interpreter=4), 503, "interpreter"),
            (definition(interpreter=-1), 503, "interpreter"),
            (definition({**stage(), "capability": None}), 503, "capability"),
            (definition(stage(0)), 400, "num-containers"),
            (definition(stage(8, 3)), 400, "multiple"),
            (definition(stage(8, 0)), 400, "min-concurrency"),
            (definition(stage(10**9), stage(1)), 400, "limit"),
            (definition(stage(duration=0)), 400, "duration"),
            (definition(stage(duration=HOUR + 1)), 400, "too short"),
            (definition(*[stage(duration=HOUR)] * 2, interpreter=2), 400, "too short"),
            (definition(stage(memory=-1)), 400, "memory"),
            (definition(stage(1, memory=16385)), 400, "a node has"),
            (definition(arrival="soon"), 400, "arrival: 'soon'"),
            (definition(arrival=1e30), 400, "arrival"), (definition(arrival=[1]), 400, "arrival"),
            (definition(arrival=NOW + 2 * HOUR), 400, "after the arrival"),
            (definition(arrival=EPOCH, deadline=EPOCH + 3600), 400, "milliseconds since 1970"),
            (definition(arrival=NOW + 4000 * DAY, deadline=NOW + 4001 * DAY), 400, "horizon"),
            (definition(**{"reservation-name": "n" * 4097}), 400, "limit"),
            (definition(deadline=NOW + 3 * HOUR, period=HOUR), 400, "shorter"),
            *[(definition(period=period), 400, "recurrence-expression")
              for period in ("-1", "daily", 5 * HOUR, 90 * MINUTE, 7 * DAY)]]:
        fails(ana.submit(terms), status, words)
    for id, status in [(None, 400), (7, 400), ("reservation_a_b", 400), ("application_1_1", 404),
                       ("reservation_1", 404), ("reservation_1_2_3", 404)]:
        for answer in ana.submit(definition(), id), ana.update(definition(), id), ana.delete(id):
            fails(answer, status, "reservation-id")
    for name, words in (None, "queue is missing"), ("", "queue"), ("nil", "no pool 'nil'"):
        fails(ana.submit(definition(), queue=name), 400, words)
    for body in b"", b"[]", b"{", b"\xff":
        fails(ana.send("POST", "submit", body), 400, "JSON object")
    fails(ana.send("GET", "submit"), 405, "POST")
    fails(ana.send("GET", "lists"), 404, "only")
    assert queue.ok("list", all=True)["promises"] == []


def test_a_claim_counts_only_if_it_is_switched_on(queue):
    with Server(queue) as server:
        claimant = User(server)
        for route in "new-reservation", "submit", "update", "delete":
            fails(claimant.send("POST", route, {}), 401, "--yarn-trust-user-name")
        for path in "/cluster?user.name=ana", ROUTES + "list?user.name=ana":
            answer = server.request("GET", path, None, None, {"Cookie": "hadoop.auth=u=ana"})
            assert answer.status == 401 and "Set-Cookie" not in answer.headers
        User(server, token=server.token("bob")).book()
    assert queue.ok("show", id=f"bob/{ID}")["state"] == "scheduled"


def test_who_is_asking(ana, queue):
    server = ana.server
    assert server.request("GET", ROUTES + "list", token=None).status == 401
    fails(server.request("GET", ROUTES + "list?user.name=ana", token="wrong"), 401, "unknown")
    fails(server.request("POST", ROUTES + "submit", b"<a/>", headers={"Content-Type": "text/xml"}),
          415, "application/json")
    assert server.request("GET", "/v1/list?user.name=ana", token=None).status == 401
    fails(User(server, "a\nb").send("GET", "list"), 401, "no user's name")
    fails(User(server, "eve").submit(definition()), 400, "not a member of the project 'eve'")

    name = "zoë; x=1"
    queue.ok("project.set", project=name, members=[name])
    cookie = User(server, name).send("GET", "list").headers["Set-Cookie"].split(";")[0]
    body = {"queue": "default", "reservation-id": ID, "reservation-definition": definition()}
    assert server.request("POST", ROUTES + "submit", body, None,
                          {"Cookie": f"a=b; {cookie}; {cookie}"}).status == 202
    assert ana.entries()[ID]["user"] == name

    proven = User(server, token=server.token("bob"))
    proven.claim = {"user.name": name}
    for other in ana, proven, User(server, "admin"):
        fails(other.update(definition(stage(1))), 400, "or an admin")
        fails(other.delete(), 400, "or an admin")
    admin = User(server, token=server.admin)
    admin.change(stage(1))
    assert ana.entries()[ID]["user"] == name
    assert admin.delete().status == 200


def test_one_project_for_all(queue):
    queue.ok("project.set", project="hadoop", members=["ana", "bob"])
    with Server(queue, "--yarn-trust-user-name", "--yarn-project", "hadoop") as server:
        User(server).book()
        assert [promise["id"] for promise in queue.ok("list")["promises"]] == [f"hadoop/{ID}"]
        fails(User(server, "bob").delete(), 400, "only 'ana' or an admin")
        fails(User(server, "eve").submit(definition(), OTHER), 400, "not a member")
        assert User(server).delete().status == 200


def test_policy_and_approval(ana, queue):
    queue.ok("policy.set", pool="default", project="bob", max_nodes=1)
    fails(User(ana.server, "bob").submit(definition(stage(CORES)), OTHER), 400, "1 node")
    queue.ok("pool.set", pool="default", approval_above=1)
    fails(ana.submit(definition()), 400, "needs an admin's approval")
    assert queue.ok("list", all=True)["promises"] == []
    ana.book(stage(1))
    before = ana.entries()
    for change in definition(period=DAY), definition(stage(CORES)):
        fails(ana.update(change), 400, "needs an admin's approval")
    assert ana.entries() == before and queue.ok("list", state="pending")["promises"] == []
    User(ana.server, token=ana.server.admin).change(stage(12))
    assert ana.held() == [(HOUR, HOUR + 10 * MINUTE, 12)]


def old_note(user, terms):
    """As version 0.1.0 stored it."""
    return json.dumps({"user": user, "acceptance-time": NOW, "reservation-definition": terms},
                      separators=(",", ":"))


def test_a_note_makes_nothing_another_users(ana, queue):
    queue.ok("contract", pool="default", project="bob", name=ID, cores=1, duration=60,
             deadline="+1d", note=old_note("ana", definition()), **{"as": "bob"})
    assert ana.entries() == {}
    ana.book()
    assert ana.held() == [(HOUR, HOUR + 10 * MINUTE, 8)]
    queue.ok("update", id=f"ana/{ID}", note=old_note("bob", definition()), **{"as": "ana"})
    assert ana.entries()[ID]["user"] == "ana"
    assert not {"yarn", "note"} & set(queue.ok("update", id=f"ana/{ID}", note=""))


def test_another_users_id_is_no_repeat(ana):
    bob = User(ana.server, "bob")
    bob.book()
    fails(ana.submit(definition()), 400, "in use by another user")


def test_list_follows_an_update_from_elsewhere(ana, queue):
    ana.book()
    queue.ok("update", id=f"ana/{ID}", deadline=EPOCH + 3 * 3600, mode="order", stages=[
        {"nodes": 1, "duration": 60},
        {"slots": 4, "gang": 2, "slot": {"cores": 2, "memory": "1G"}, "duration": 120}])
    listed = ana.entries()[ID]["reservation-definition"]
    now = definition(stage(1, 1, MINUTE, 16384, 8), stage(4, 2, 2 * MINUTE, 1024, 2),
                     deadline=NOW + 3 * HOUR, interpreter=2)
    assert ana.submit(now).status == ana.submit(listed).status == 202
    fails(ana.submit(definition()), 400, "different definition")
    assert sum((end - start) * cores for start, end, cores in ana.held()) == 24 * MINUTE
    ana.change()
    assert ana.held() == [(HOUR, HOUR + 10 * MINUTE, 8)]


def test_a_body_may_have_a_root_element(ana):
    assert ana.send("POST", "submit", {"reservation-submission-context": {
        "queue": "default", "reservation-id": ID,
        "reservation-definition": definition()}}).status == 202
    assert list(ana.entries()) == [ID]


def test_list_does_not_read_the_pools_history(ana, queue):
    """Reading a row of it would fail."""
    ana.book()
    queue.ok("lease", pool="default", project="ana", name="old", nodes=1, duration=60)
    move_clock(queue, 3 * DAY)
    queue.ok("atomic", requests=[{"op": "pool.list"}])
    assert ana.entries() == {}
    with contextlib.closing(sqlite3.connect(queue.db, isolation_level=None)) as db:
        assert db.execute("UPDATE promise SET nodes = 0 WHERE outcome = 1").rowcount >= 2
    assert ana.entries() == {}
    assert ana.server.post("list", all=True).status == 503


def test_what_the_release_stored_is_kept_and_not_believed(site):
    """Ana submitted the first. Bob made the second, with a note that names her. Ana's third waits
    for approval."""
    shutil.copy(ROOT / "tests/samples/yarn/format-4.db", site.db)
    with Server(site, "--yarn-trust-user-name") as server:
        ana = User(server)
        assert {id: entry["user"] for id, entry in ana.entries().items()} == {
            ID: "ana", OTHER: "bob"}
        ana.book()
        fails(ana.submit(definition(), OTHER), 400, "in use by another user")
        third = definition(stage(CORES, duration=HOUR), arrival=NOW + DAY, deadline=NOW + 2 * DAY)
        fails(ana.submit(third, "reservation_1_0003"), 400, "awaits an admin's approval")
        site.ok("approve", id="ana/reservation_1_0003")
        assert ana.submit(third, "reservation_1_0003").status == 202
        assert len(ana.entries()) == 3
    assert not any("note" in each for each in site.ok("list")["promises"])


def test_two_servers_share_everything(either):
    queue = add_queue(either)
    with (Server(queue, "--yarn-trust-user-name") as first,
          Server(queue, "--yarn-trust-user-name") as second, ThreadPoolExecutor(8) as threads):
        users = [User(first), User(second)] * 4
        ids = {user.send("POST", "new-reservation").json["reservation-id"] for user in users}
        assert len(ids) == len(users)
        for id in ids:
            list(threads.map(lambda user: user.book(stage(1), id=id), users))
        assert len(queue.ok("list", all=True)["promises"]) == len(ids)
        assert users[0].entries() == users[1].entries() and set(users[0].entries()) == ids


def test_allocations_keep_their_definitions_and_fit_together(ana):
    chance = random.Random(6)
    booked, refusals = {}, 0
    for _ in range(20):
        id = f"reservation_1_{chance.randrange(5):04}"
        arrival = NOW + HOUR + chance.randrange(30 * MINUTE)
        stages = [stage(gang * chance.randint(1, 3), gang, chance.randint(1, 10) * MINUTE)
                  for gang in chance.choices(range(1, CORES), k=chance.randint(1, 2))]
        terms = definition(*stages, arrival=arrival, interpreter=chance.randint(1, 3),
                           deadline=arrival + chance.randrange(21 * MINUTE, HOUR))
        if id in booked and chance.random() < 0.2:
            assert ana.delete(id).status == 200
            del booked[id]
            continue
        answer = (ana.update if id in booked else ana.submit)(terms, id)
        if answer.status == 400:
            fails(answer, 400, "no plan")
            refusals += 1
        else:
            booked[id] = terms
        rows = {id: rows_of(entry) for id, entry in ana.entries().items()}
        assert set(rows) == set(booked)
        for id, terms in booked.items():
            starts, ends, _ = zip(*rows[id])
            assert (*starts, terms["deadline"] - NOW) == (terms["arrival"] - NOW, *ends)
            area = sum(each["num-containers"] * each["duration"]
                       for each in terms["reservation-requests"]["reservation-request"])
            rounding = area - sum((end - start) * cores for start, end, cores in rows[id])
            assert 0 <= rounding < 1000 * CORES
        every = sum(rows.values(), [])
        for time, _, _ in every:
            assert sum(cores for start, end, cores in every if start <= time < end) <= CORES
    assert 0 < refusals < 15


def test_containers_may_have_gpus(queue, ana):
    queue.ok("pool.set", pool="default", gpus=1)
    nodes = queue.ok("pool.list")["pools"][0]["nodes"]
    gpus = {"resourceInformation": [{"name": "yarn.io/gpu", "value": 1}]}

    def with_gpus(count):
        request = stage(count)
        request["capability"]["resourceInformations"] = gpus
        return definition(request)

    assert ana.submit(with_gpus(nodes + 1)).status == 400
    assert ana.submit(with_gpus(nodes)).status == 202
    held = [row["resource"].get("resourceInformations")
            for row in as_list(ana.entries()[ID]["resource-allocations"])]
    assert {"resourceInformation": [{"name": "yarn.io/gpu", "value": str(nodes)}]} in held
