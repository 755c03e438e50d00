"""What is particular to PostgreSQL: URLs, passwords, and a database that comes and goes."""

import json
import signal
import socket
import subprocess
import sys

import pytest

from harness import OPTIMISED, ROOT, Site, environment
from postgres import execute, program
from relay import Relay

ACCEPTANCE = ROOT / "tests" / "acceptance"
LEASE = {"pool": "p", "project": "a", "nodes": 1, "duration": "1h"}


def move(site, url):
    site.env["EARMARK_DB"] = url
    site.ok("pool.add", pool="p", nodes=2)


def names(site):
    return [promise["name"] for promise in site.ok("list")["promises"]]


@pytest.mark.parametrize("cases", sorted(ACCEPTANCE.glob("cases/*.case")), ids=lambda p: p.stem)
def test_acceptance(postgres, cases):
    env = environment()
    env["PATH"] = f"{program('psql').parent}:{env['PATH']}"
    done = subprocess.run([sys.executable, ACCEPTANCE / "run", OPTIMISED, cases, "--postgres",
                           postgres.url()], env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("url, message", [
    ("mysql://u:hunter2@127.0.0.1:{port}/db", "the only kind of URL"),
    ("postgresql://u:hunter2@hunter2@127.0.0.1:{port}/db", "@ as %40"),
    ("postgresql://u:hunter2/hunter2@127.0.0.1:{port}/db", "/ as %2F"),
    ("postgresql://127.0.0.1:{port}?password=hunter2@hunter2", "@ as %40"),
    ("postgresql://u:hunter2%zz@127.0.0.1:{port}/db", "% as %25"),
    ("postgresql://127.0.0.1:{port}/db?password=hunter2&hunter2", "not of the form"),
    ("postgresql://u:hunter2@[127.0.0.1:{port}/db", "not of the form"),
    ("postgresql:/u:hunter2@127.0.0.1:{port}/db", "name a PostgreSQL database as"),
    ("host=127.0.0.1 port={port} password=hunter2", "name a PostgreSQL database as"),
])
def test_a_mistaken_url_is_not_repeated(site, postgres, url, message):
    said = site.run("list", "--db", url.format(port=postgres.port), status=2).stderr
    assert message in said and "hunter2" not in said


@pytest.mark.parametrize("url", ["postgresql://earmark:hunter2@{host}/postgres",
                                 "postgres://earmark@{host}/postgres?password=hunter2",
                                 "postgresql://earmark:hunter2?&@{host}/postgres"])
def test_a_wrong_password_is_not_repeated(site, postgres, url):
    host = f"127.0.0.1:{postgres.port}"
    said = site.run("list", "--db", url.format(host=host), status=3).stderr
    assert f"//earmark@{host}/postgres can't be opened" in said and "authentication failed" in said
    assert "hunter2" not in said


def test_the_right_password_is_never_shown(site, postgres):
    url = postgres.new_site()
    for status, *words in [
        (0, "pool", "add", "p", "--nodes", "1"),
        (1, "lease", "p", "--project", "a", "--nodes", "2", "--duration", "1h"),
        (2, "list", "p", url),
        (0, "backup", site.db),
        (2, "restore", site.db),
        (0, "restore", url, "--force"),
    ]:
        done = site.run(*words, "--db", url, status=status)
        said = done.stdout + done.stderr
        assert "postgresql://earmark@" in said and postgres.password not in said


def test_the_password_may_be_kept_out_of_the_url(site, postgres):
    url = postgres.new_site().replace(f":{postgres.password}", "")
    (site.folder / ".pgpass").touch(0o600)
    (site.folder / ".pgpass").write_text(f"*:*:*:earmark:{postgres.password}\n")
    (site.folder / ".config").mkdir()
    (site.folder / ".config" / "earmark.conf").write_text(f"db = {url}\n")
    del site.env["EARMARK_DB"]
    assert site.run("list").stderr == f"earmark: created the database {url}\n"


def test_an_offer_keeps_all_of_the_url_but_its_password(site, postgres):
    plain = postgres.new_site().replace(f":{postgres.password}", "")
    url = plain.replace("?", f"?password={postgres.password}&")
    site.run("pool", "add", "p", "--nodes", "1", "--db", url)
    assert f"--db '{plain}'" in site.run("lease", "p", "--project", "a", "--nodes", "2",
                                         "--duration", "1h", "--db", url, status=1).stdout


def test_of_several_hosts_the_one_that_is_up_is_used(site, postgres):
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        move(site, postgres.new_site().replace("@", f"@127.0.0.1:{down.getsockname()[1]},"))
    assert site.ok("pool.list")["pools"][0]["nodes"] == 2


def test_of_several_hosts_each_says_why_it_would_not_do(site, postgres):
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        url = postgres.url().replace(f"{postgres.password}@",
                                     f"wrong@127.0.0.1:{down.getsockname()[1]},")
        said = site.run("list", "--db", url, status=3).stderr
    assert "Connection refused" in said and "authentication failed" in said
    assert said.count("\n") == 1


def test_the_variables_of_libpq_go_before_our_defaults_and_after_the_url(site, postgres):
    site.env["EARMARK_DB"] = url = postgres.new_site()
    for variable, value, parameter, message in [
        ("PGCONNECT_TIMEOUT", "soon", "connect_timeout=9", "connect_timeout"),
        ("PGTARGETSESSIONATTRS", "standby", "target_session_attrs=primary", "not in hot standby"),
    ]:
        env = {**site.env, variable: value}
        assert message in site.run("list", env=env, status=3).stderr
        site.run("list", "--db", f"{url}&{parameter}", env=env)


def test_a_child_of_fork_leaves_its_parent_the_connection(site, postgres):
    url = postgres.new_site()
    script = """$| = 1; my $earmark = Earmark->new; $earmark->pool_list;
                print "open\\n"; <STDIN>;
                if (!fork) { $earmark->pool_add('p', nodes => 3); exit }
                wait; print $earmark->pool_list->{pools}[0]{nodes}, "\\n"; <STDIN>"""
    env = environment(EARMARK_DB=url + "&application_name=forks",
                      EARMARK_LIBRARY=str(ROOT / "build" / "libearmark.so"))
    sessions = "SELECT pid FROM pg_stat_activity WHERE application_name = 'forks'"
    with subprocess.Popen(["perl", "-Ibindings/perl/lib", "-MEarmark", "-e", script], cwd=ROOT,
                          env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as perl:
        assert perl.stdout.readline() == b"open\n"
        parents, = execute(url, sessions)
        perl.stdin.write(b"\n")
        assert perl.stdout.readline() == b"3\n"
        assert parents in execute(url, sessions)


def test_a_database_that_will_not_do(site, postgres):
    execute(postgres.url(), "CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0"
                            " LOCALE_PROVIDER libc")
    for url, message in [
        (postgres.url("absent"), 'database "absent" does not exist'),
        (postgres.url("latin"), "encoding UTF8"),
        (postgres.new_site(default_transaction_read_only="on"), "read-only"),
        (postgres.url() + "?options=-csearch_path%3Dabsent", "lacks the schema"),
    ]:
        assert message in site.run("list", "--db", url, status=3).stderr


def test_names_sort_by_their_bytes(site, postgres):
    move(site, postgres.new_site())
    users = ["Zed", "_x", "amy", "o'neil ?1 $1 \\", "émile"]
    site.ok("project.set", project="a", members=users[::-1])
    site.restart()
    assert site.ok("project.list")["projects"][0]["members"] == users


def test_no_guess_while_it_is_away_and_no_help_to_recover(site, postgres):
    move(site, postgres.new_site())
    site.ok("lease", name="before", **LEASE)
    postgres.stop()
    for reply in site.ask("list"), site.ask("check", pool="p"), site.ask("lease", **LEASE):
        assert reply["error"] == "unavailable" and "may or may not" not in reply["message"]
    postgres.start()
    site.ok("lease", name="later", **LEASE)
    assert names(site) == ["before", "later"]


def test_a_restart_between_requests_goes_unnoticed(site, postgres):
    move(site, postgres.new_site())
    site.ok("lease", **LEASE, name="before")
    postgres.stop()
    postgres.start()
    site.ok("lease", **LEASE, name="since")
    assert names(site) == ["before", "since"]


def test_a_standby_that_took_over_may_have_another_history(site, postgres):
    url = postgres.new_site()
    move(site, url + "&application_name=cut")
    site.ok("lease", name="lost", **LEASE)
    execute(url,
            "UPDATE promise SET name = 'other'; SELECT pg_terminate_backend(pid, 60000)"
            " FROM pg_stat_activity WHERE application_name = 'cut'")
    assert names(site) == ["other"]


@pytest.mark.parametrize("cut_at, stored, unknown", [
    (b"COMMIT\0", True, True),  # the answer to the commit, since its statement is prepared
    (b"second", False, False),
])
def test_the_connection_breaks_during_a_write(site, postgres, cut_at, stored, unknown):
    with Relay(postgres) as relay:
        move(site, relay.carry(postgres.new_site()))
        site.ok("lease", name="first", **LEASE)
        relay.cut_at = cut_at
        reply = site.ask("lease", name="second", key="k", **LEASE)
        assert reply["error"] == "unavailable"
        assert ("may or may not have been stored" in reply["message"]) == unknown
        assert site.ask("lease", dry_run=True, **LEASE)["ok"] != stored
        site.ok("lease", name="second", key="k", **LEASE)
        assert names(site) == ["first", "second"]


def test_silence_is_not_waited_for_without_end(site, postgres):
    with Relay(postgres) as relay:
        move(site, relay.carry(postgres.new_site(lock_timeout="1ms")))
        relay.silent = True
        assert "silent for 5 seconds" in site.ask("list")["message"]
        relay.silent = False
        assert names(site) == []


def test_a_hung_writer_loses_the_lock_and_its_write(site, postgres):
    url = postgres.new_site()
    site.env["EARMARK_DB"] = url
    site.ok("pool.add", pool="p", nodes=1_000_000)
    hung = Site(site.folder)
    hung.env["EARMARK_DB"] = url + "%20-cidle_in_transaction_session_timeout%3D2s"
    (site.folder / "in").write_text((json.dumps({"op": "lease", **LEASE}) + "\n") * 5000)
    with open(site.folder / "out", "w") as out:
        process = hung.start("batch", str(site.folder / "in"), stdout=out)
    holders = ("SELECT pid FROM pg_stat_activity JOIN pg_locks USING (pid) WHERE"
               " locktype = 'advisory' AND state = 'idle in transaction' AND query LIKE 'INSERT%'")
    try:
        while True:
            process.send_signal(signal.SIGSTOP)
            if execute(url, holders):
                break
            assert process.poll() is None
            process.send_signal(signal.SIGCONT)
            execute(url, "SELECT pg_sleep(0.01)")
        site.ok("lease", name="other", **LEASE)
    finally:
        process.send_signal(signal.SIGCONT)
    assert process.wait() == 3
    replies = [json.loads(line) for line in (site.folder / "out").read_text().splitlines()]
    assert {reply["name"] for reply in replies if reply["ok"]} == set(names(site)) - {"other"}
