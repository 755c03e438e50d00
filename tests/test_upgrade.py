"""The last release, built from the history: its sites open whole, and what its manual and examples
do still works."""

import json
import re
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from harness import EPOCH, HOUR, OPTIMISED, PLAIN_BUILD, ROOT, Site
from postgres import execute
from serving import Server
from test_manual import NOW, examples_in, transcript

RELEASE = "8ddcd67"  # version 0.1.0
pytestmark = pytest.mark.exhaustive


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Its tree, with the program, the library and the C example in `build`."""
    folder = tmp_path_factory.mktemp("release")
    tree = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if tree.returncode:
        pytest.skip("skipped: the history lacks the release")
    subprocess.run(["tar", "-x", "-C", folder], input=tree.stdout, check=True)
    output_of("meson", "setup", "build", "-Dbuildtype=plain", cwd=folder)
    output_of("ninja", "-C", "build", "earmark", "examples/embed", cwd=folder)
    return folder


def old_program(release):
    return str(release / "build" / "earmark")


def answers(site, program, requests):
    done = subprocess.run([program, "--now", str(site.now), "batch"], env=site.env,
                          input="".join(json.dumps(request) + "\n" for request in requests),
                          capture_output=True, encoding="utf-8")
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(replies) == len(requests), done.stderr
    return replies


def losses(old, new, path=""):
    """Where a reply no longer says what it did. It may say more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [loss for key in old
                for loss in losses(old[key], new.get(key), f"{path} {old.get('id', '')} {key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [loss for pair in zip(old, new) for loss in losses(*pair, path)]
    return [] if old == new else [f"{path}: {old} became {new}"]


def stored_rows(site):
    """Each table's rows, as objects."""
    url = site.env["EARMARK_DB"]
    if "://" in url:
        tables = execute(url, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema"
                              " AND tablename <> 'earmark_format'")
        return {table: list(map(json.loads, execute(url, f"SELECT row_to_json(t) FROM {table} t")))
                for table in tables}
    with closing(sqlite3.connect(url)) as db:
        db.row_factory = sqlite3.Row
        tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {table: list(map(dict, db.execute(f"SELECT * FROM {table}"))) for table, in tables}


def upgrade(site):
    """Every value that was stored must still be, and `verify` must agree."""
    before = stored_rows(site)
    site.run("pool", "list")
    after = stored_rows(site)
    for row in after["detail"]:
        row["note"] = row["note"] or row["yarn_submission"]
    for table, rows in before.items():
        kept = [{column: row[column] for column in rows[0]} for row in after[table] if rows]
        assert [row for row in rows if row not in kept] == [], table
    assert answers(site, site.program, [{"op": "verify"}])[0]["disagreements"] == []
    return before


# The release had some of these wrong. samples/format-4.jsonl has the right ones for this site.
CORRECTED = {"leased", "reserved", "free", "steps"}
YARN = "/ws/v1/cluster/reservation/"
YARN_BOOKING = {
    "queue": "default", "reservation-id": "reservation_1798268506608_0007",
    "reservation-definition": {
        "arrival": (EPOCH + 200 * HOUR) * 1000, "deadline": (EPOCH + 202 * HOUR) * 1000,
        "reservation-name": "etl", "reservation-requests": {
            "reservation-request-interpreter": 1, "reservation-request": [
                {"num-containers": 2, "min-concurrency": 1, "duration": 600000,
                 "capability": {"memory": 2048, "vCores": 1}}]}}}


def test_a_site_that_uses_every_feature(release, either):
    site, old = either, old_program(release)
    sample = runpy.run_path(release / "tests" / "samples" / "make.py")
    replies = answers(site, old, [
        *sample["SITE"], *sample["PAST"], *sample["PRESENT"],
        {"op": "pool.add", "pool": "default", "nodes": 2, "cores": 8, "memory": "32G"},
        {"op": "project.set", "project": "ana", "members": ["ana"]},
        {"op": "token.add", "user": "ana"}])
    assert [reply for reply in replies if not reply["ok"]] == []
    token, site.now = replies[-1]["token"], sample["NOW"]
    listing = YARN + "list?queue=default&include-resource-allocations=true"
    with Server(site, program=old, token=token) as server:
        assert server.request("POST", YARN + "submit", YARN_BOOKING).status == 202
        listed = server.request("GET", listing).json
    copy = Site(site.folder, "copy.db")
    copy.now = site.now
    output_of(old, "backup", copy.db, env=site.env)
    expected = answers(copy, old, sample["QUESTIONS"])
    for promise in (promise for reply in expected for promise in reply.get("promises", [])):
        if promise["id"] == "ana/" + YARN_BOOKING["reservation-id"]:
            promise["note"] = None  # YARN's `list` has what that held

    assert all(upgrade(site).values())
    with Server(site, token=token) as server:
        assert listed["reservations"] and server.request("GET", listing).json == listed
    replies = answers(site, site.program, [*sample["QUESTIONS"], {"op": "verify"}])
    for question, before, after in zip(sample["QUESTIONS"], expected, replies):
        unstable = CORRECTED | sample["UNSTABLE"].get(question["op"], set())
        assert losses(sample["without"](before, unstable), after) == [], question
    assert replies[-1]["disagreements"] == []
    refused = subprocess.run([old, "list"], env=site.env, capture_output=True, encoding="utf-8")
    assert refused.returncode == 3 and "newer version" in refused.stderr


REFUSED_WRONGLY = "a lease in a reservation that is still waiting counts once"  # by the release


def test_an_upgrade_before_any_step_of_a_case(release, tmp_path):
    """The release answers the steps up to there, and this version the rest."""
    runner = runpy.run_path(release / "tests" / "acceptance" / "run")
    cases = [case for path in sorted(release.glob("tests/acceptance/cases/*.case"))
             for case in runner["read_cases"](path) if case[0] != REFUSED_WRONGLY]
    faults = {}
    for number, (title, steps) in enumerate(cases):
        old = Site(tmp_path, f"old-{number}.db", old_program(release))
        for done, (_, line, _) in enumerate(steps, 1):
            old.send(line)
            old.now = json.loads(line)["now"] if '"now":' in line else old.now
            new = Site(tmp_path, f"new-{number}-{done}.db", OPTIMISED)
            new.now = old.now
            if not old.db.exists():
                continue
            with closing(sqlite3.connect(old.db)) as db, closing(sqlite3.connect(new.db)) as copy:
                db.backup(copy)
            verify = (0, '{"op":"verify"}', {"disagreements": []})
            for _, request, expected in [verify, *steps[done:], verify]:
                reply = new.send(request)
                if not runner["matches"](expected, reply):
                    faults.setdefault(title, (done, request, expected, reply))
            new.restart()
            new.db.unlink()
        old.restart()
    assert len(cases) > 100 and faults == {}


LIVE = """
import sys, pathlib
from simulation.history import History
with History(pathlib.Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]) as history:
    for _ in range(100):
        history.step()
    print(history.sites[0].db, history.now)
"""


@pytest.mark.parametrize("seed", range(5))
def test_a_random_history(release, site, seed):
    """The release's own simulation makes it."""
    site.env["EARMARK_DB"], site.now = output_of(
        sys.executable, "-c", LIVE, site.folder, str(seed), old_program(release),
        cwd=release / "tests").split()
    questions = [{"op": "list", "all": True}, {"op": "log"}, {"op": "pool.list"},
                 {"op": "policy.list"}, {"op": "usage", "start": EPOCH, "by": "promise"}]
    expected = answers(site, old_program(release), questions)
    assert all(reply["ok"] for reply in expected)
    assert upgrade(site)["promise"]
    assert losses(expected, answers(site, site.program, questions)) == []


def follow(release, site, page):
    examples = list(examples_in((release / page).read_text()))
    commands = [f"ln -sfn '{release}/examples' examples", *(command for command, _ in examples)]
    assert examples
    for (command, shown), (output, status) in zip(examples, transcript(site, commands)[1:],
                                                  strict=True):
        comment = command.partition(" # ")[2]
        assert status == (comment == "refused"), (command, output)
        if shown and shown.startswith("{"):
            assert losses(json.loads(shown), json.loads(output)) == [], command
        elif shown:
            words = iter(output.split())  # more may come between them
            assert all(word in words for word in shown.split()), (command, output)
        if comment in ("priority", "normal"):
            assert re.search(f"Tier: +{comment}", output), command


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in [
    "concepts", "testbeds", "deadlines", "policy", "operations"])])
def test_a_guide_can_still_be_followed(release, site, page):
    follow(release, site, page)


def test_the_apis_examples_still_work(release, site):
    site.now = NOW
    with Server(site) as server:
        site.env.update(EARMARK_SERVER=server.url, EARMARK_TOKEN=server.admin)
        follow(release, site, "docs/api.md")


def test_every_command_keeps_its_options(release, site):
    old = old_program(release)
    commands = re.findall(r"^  ([a-z][\w-]*(?: [a-z]+)?) +[A-Z]", output_of(old, "help"), re.M)
    assert len(commands) > 30
    for command in commands:
        before, after = (
            set(re.findall(r"--[a-z-]+", output_of(program, *command.split(), "--help")))
            for program in (old, OPTIMISED))
        assert before - after == set(), command


def test_the_c_example_as_it_was_built_and_built_again(release, pool):
    env = {**pool.env, "LD_LIBRARY_PATH": str(PLAIN_BUILD)}
    output_of("cc", "-Werror", "-o", pool.folder / "embed", release / "examples" / "embed.c",
              f"-I{ROOT}/include", f"-L{PLAIN_BUILD}", "-learmark")
    for program in (release / "build" / "examples" / "embed", pool.folder / "embed"):
        assert f"=> {PLAIN_BUILD}/libearmark.so" in output_of("ldd", program, env=env)
        calendar, reply = output_of(program, env=env).splitlines()
        assert calendar == "20 nodes short at 1000; it could start at 2000"
        assert reply.startswith('{"ok":true,"pools":[{"pool":"p"')


@pytest.mark.parametrize("module", ["old", "new"])
def test_the_perl_example_and_tests(release, site, module):
    site.now = None
    site.run("pool", "add", "d710", "--nodes", "160")
    env = {**site.env, "EARMARK_LIBRARY": str(PLAIN_BUILD / "libearmark.so"),
           "PERL5LIB": str((release if module == "old" else ROOT) / "bindings" / "perl" / "lib")}
    assert re.fullmatch(r"class/\S+ has 160 nodes\n20 more would be 20 short\n",
                        output_of("perl", "examples/embed.pl", cwd=release, env=env))
    del env["EARMARK_DB"]
    assert "Result: PASS" in output_of("prove", "bindings/perl/t", cwd=release, env=env)
