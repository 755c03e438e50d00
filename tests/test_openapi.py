"""The OpenAPI document, against what a server really takes and gives. test_acceptance.py holds the
cases' replies to it too."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest

from harness import OPTIMISED, ROOT, Site
from openapi import Checker
from reply_requests import SCRIPTS
from serving import Server

SPECIFICATION = Path("/usr/share/openapi-specification/schemas/v3.0/schema.json")
LEASE = {"pool": "p", "project": "a", "nodes": 1, "duration": "1h"}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Server(Site(tmp_path_factory.mktemp("openapi"))) as server:
        server.ok("pool.add", pool="p", nodes=10)
        yield server


@pytest.fixture(scope="module")
def document(shared):
    return shared.request("GET", "/v1/openapi.json").json


@pytest.fixture
def checker(document):
    return Checker(document)


def test_it_is_valid(document):
    jsonschema.validate(document, json.loads(SPECIFICATION.read_text()))
    assert {f"#/components/{section}/{name}" for section in ("schemas", "responses")
            for name in document["components"][section]} == set(
                re.findall(r'"\$ref": "(.*?)"', json.dumps(document)))
    ids = [method["operationId"] for path in document["paths"].values() for method in path.values()]
    assert len(ids) == len(set(ids))


def test_it_has_every_operations_fields(shared, document):
    catalogue = shared.ok("operations")
    common = {field["name"] for field in catalogue["common"]} - {"op"}

    def schema_of(op):
        post = document["paths"][f"/v1/{op}"]["post"]
        return post["requestBody"]["content"]["application/json"]["schema"]

    assert sum("post" in path for path in document["paths"].values()) == len(
        catalogue["operations"])
    for operation in catalogue["operations"]:
        op = operation["op"]
        assert set(schema_of(op)["properties"]) == common | {f["name"] for f in operation["fields"]}
        assert ("get" in document["paths"][f"/v1/{op}"]) == (
            shared.request("GET", f"/v1/{op}").status != 405)
    validator = jsonschema.Draft4Validator(schema_of("lease"))
    assert validator.is_valid(LEASE) and not validator.is_valid({**LEASE, "nodes": 0})
    jsonschema.validate({"pool": "p", "public_share": 0.25, "rate": "5%"}, schema_of("pool.set"))
    jsonschema.validate({"quota": {"core_hours": 5, "window": "30d"}}, schema_of("policy.set"))


def use_notices(ask):
    """These need what earlier replies gave."""
    ask(op="calendar.address", user="ana")
    secret = ask(op="calendar.address", user="ana")["path"].split("=")[1]
    ask(op="calendar.read", secret=secret)
    subscription = ask(op="notify.add", user="ana", email="ana@example.org")["subscription"]
    ask(op="notify.test", subscription=subscription)
    delivery, = ask(op="notify.claim", mails=1)["deliveries"]
    ask(op="notify.report", subscription=subscription, seq=delivery["seq"], count=0, error="away")
    ask(op="notify.list")
    ask(op="notify.remove", subscription=subscription)


def test_it_describes_all_that_replies_have_and_no_more(shared, document, checker, tmp_path):
    def ask(**request):
        reply = site.send(json.dumps(request))
        checker.check(request, reply)
        assert reply.get("error") != "invalid", reply
        return reply

    for number, script in enumerate(SCRIPTS):
        site = Site(tmp_path, f"{number}.db", OPTIMISED)
        for request in script:
            ask(**request)
        site.restart()

    site = Site(tmp_path, program=OPTIMISED)
    use_notices(ask)
    ask(op="pool.add", pool="p", nodes=1)
    ask(op="lease", **LEASE)
    with closing(sqlite3.connect(site.db)) as db, db:
        db.execute("DELETE FROM log WHERE action = 'lease'")
    assert ask(op="verify")["disagreements"]
    site.restart()

    health = shared.request("GET", "/healthz").json
    assert checker.faults_of_response("GET", "/healthz", 200, health) == []
    assert {f"/v1/{op}" for op in checker.succeeded} == {
        path for path, methods in document["paths"].items() if "post" in methods}
    assert checker.unmet() == []


@pytest.mark.parametrize("method, target, options, status", [
    ("GET", "/v1/forecast?pool=p", {}, 200),
    ("GET", "/v1/forecast?pool=q", {}, 404),
    ("GET", "/v1/forecast?pool=p", {"token": None}, 401),
    ("GET", "/v1/verify?as=bo", {}, 403),
    ("POST", "/v1/lease", {"body": {**LEASE, "nodes": 11}}, 409),
    ("POST", "/v1/lease", {"body": b"{"}, 400),
    ("GET", "/v1/openapi.json", {"token": None}, 401),
    ("GET", "/calendar.ics?secret=x", {}, 404),
])
def test_a_status_has_its_own_schema(shared, checker, method, target, options, status):
    answer = shared.request(method, target, **options)
    assert answer.status == status
    assert checker.faults_of_response(method, target.split("?")[0], status, answer.json) == []


def test_the_other_paths_have_their_media_types(shared, checker):
    for target in "/metrics", "/v1/openapi.json", shared.ok("calendar.address")["path"]:
        answer = shared.request("GET", target)
        assert list(checker.content_of("GET", target.split("?")[0], answer.status)) == [
            answer.headers.get_content_type()]


@pytest.mark.parametrize("schema, source, table", [
    ("Topic", "verify", "topic_names"), ("Event", "model", "event_names"),
    ("State", "api/render", "promise_state_names"), ("Rule", "policy", "rule_names"),
    ("Reason", "policy", "rule_names"), ("Reason", "api/render", "refusals"),
    ("Reason", "api/render", "obstacles"),
])
def test_an_enum_has_the_words_that_no_reply_here_has(checker, schema, source, table):
    text = "".join(path.read_text() for path in (ROOT / "src" / source).glob("*.c"))
    words = re.findall(r'"(\w+)"', re.search(rf"\b{table}\[\w*\] = \{{(.*?)\}};", text, re.S)[1])
    assert words and set(words) - set(checker.schemas[schema]["enum"]) == set()


@pytest.mark.parametrize("damage, fault", [
    (lambda reply: reply.update(extra=1), "Refusal has no extra"),
    (lambda reply: reply["offers"].update(extra=1), "Offers has no extra"),
    (lambda reply: reply["offers"].pop("size"), "Offers lacks size"),
    (lambda reply: reply["conflict"].update(short_by=True), "Shortage.short_by is no integer"),
    (lambda reply: reply["conflict"].update(at="2027-03-01"), "Conflict.at is no time"),
    (lambda reply: reply["conflict"].update({"with": [None]}), "Shortage.with is null"),
    (lambda reply: reply.update(reason="whim"), "Refusal.reason is whim"),
    (lambda reply: reply.update(asked=None), "Grounds.asked is null"),
    (lambda reply: reply.update(policy={"rule": "qos", "limit": [], "used": None}),
     "Violation.limit is of none of its types"),
])
def test_the_checker_finds_a_wrong_reply(shared, checker, damage, fault):
    reply = shared.ask("lease", **{**LEASE, "nodes": 11})
    damage(reply)
    assert checker.faults({"op": "lease"}, reply) == [fault]
