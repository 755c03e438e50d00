"""The command line and the libraries, through a server."""

import getpass
import json
import re
import shlex
import socket
import subprocess
import threading

from harness import OPTIMISED, PLAIN_BUILD, ROOT, Site
from serving import Server
from test_placement_model import live

# These need the database itself or a scheduler, or print what is random.
LOCAL = {"serve", "backup", "restore", "token add", "token list", "notify add", "calendar address"}
MORE = ["lease d710 --project late --nodes 160 --start 'tomorrow 09:00' --duration 30d",
        "reserve gpu --project cs --name weekly --nodes 2 --start '2027-03-08 09:00' --duration 2h "
        "--weekly", "show cs/weekly", "list --limit 1", "export csv", "export ics", "log",
        "show no/such", "list --tz Mars", "list --tz Europe/Paris"]


def test_every_command_prints_the_same(tmp_path):
    local, served = (Site(tmp_path, name, OPTIMISED) for name in ("local.db", "served.db"))
    served.env["TZ"] = "Asia/Tokyo"
    overview = local.run("help").stdout.split("Commands:")[1].split("\n\n")[0]
    examples = [re.search("Example: earmark (.*)", local.run(*command.split(), "-h").stdout)[1]
                for command in re.findall(r"^  (\w+(?: \w+)?)  ", overview, re.M)
                if command not in LOCAL and not command.startswith("follow ")]
    examples.sort(key=lambda example: example.startswith("release"))
    token = served.run("token", "add", getpass.getuser(), "--admin").stdout.strip()
    local.run("list")
    with Server(served, token=token) as server:
        remote = server.client()
        local.env["TZ"] = remote.env["TZ"] = "America/Denver"
        statuses = []
        for line in ["pool add d710 --nodes 160", "pool add gpu --nodes g[001-160]",
                     "pool add pc3000 --nodes 160", *examples, *MORE]:
            ours, theirs = (subprocess.run(site.command(shlex.split(line)), env=site.env, cwd=ROOT,
                                           capture_output=True, text=True)
                            for site in (local, remote))
            assert (theirs.stdout, theirs.stderr, theirs.returncode) == (
                ours.stdout, ours.stderr, ours.returncode), line
            statuses.append(ours.returncode)
        assert statuses.count(0) > 30 and {1, 2} <= set(statuses)


def test_a_server_replies_as_the_database_does(site):
    """Many of these need a search, and so are tried in a hurry, undone, and tried again."""
    transcript = live(site.folder, "pins", 301).transcript
    token = site.run("token", "add", getpass.getuser(), "--admin").stdout.strip()
    with Server(site, token=token) as server:
        for request, reply in transcript:
            assert server.ask(**request) == reply, request


def test_a_batch_keeps_its_clock(tmp_path):
    lines = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in [
        {"op": "pool.add", "pool": "p", "nodes": 1}, {"op": "clock", "now": "+2h"}, "{", [], {},
        {"op": "../healthz"}, {"op": "clok"}, {"op": "clock", "now": "+1h", "bad": 1},
        {"op": "clock", "now": "soon"}, {"op": "clock"}])
    local = Site(tmp_path, "local.db").run("batch", input=lines, status=2).stdout
    with Server(Site(tmp_path)) as server:
        assert server.client().run("batch", input=lines, status=2).stdout == local


def test_where_the_server_and_token_come_from(server):
    client = Site(server.site.folder, "own.db", OPTIMISED)
    conf = client.folder / ".config" / "earmark.conf"
    conf.parent.mkdir()
    conf.write_text(f"server = {server.url}/\ntoken = {server.token('alice')}  # mine\n")

    def taken_for(*options, status=0, **variables):
        done = client.run("whoami", "--json", *options, status=status,
                          env={**client.env, **variables})
        return json.loads(done.stdout).get("user")

    assert taken_for() == getpass.getuser()  # EARMARK_DB counts for more than the file
    del client.env["EARMARK_DB"]
    assert taken_for() == "alice"
    assert taken_for(EARMARK_TOKEN=server.admin + "\r\n") == "admin"
    assert taken_for("--db", str(client.db), EARMARK_SERVER=server.url) == getpass.getuser()
    assert taken_for("--server", server.url) == "alice"
    assert taken_for("--server", server.url.replace("127.0.0.1", "localhost"), status=2) is None
    assert taken_for(EARMARK_TOKEN="a\r\nX: b", status=2) is None
    for url in "127.0.0.1:1", "ftp://127.0.0.1", "http://user:secret@127.0.0.1":
        message = client.run("list", "--server", url, status=2).stderr
        assert "must be like http://" in message and "secret" not in message
    server.stop()
    assert "can't be reached" in client.run("list", status=3).stderr


def test_a_lost_reply_books_once(server):
    """A relay loses the reply to the second request on a connection, which libcurl sends again."""
    def relay(listener):
        for requests in 2, 1:
            with listener.accept()[0] as connection, connection.makefile("rb") as stream:
                for number in range(requests):
                    head = b"".join(iter(stream.readline, b"\r\n")).decode()
                    body = stream.read(int(re.search(r"Content-Length: (\d+)", head)[1]))
                    reply = server.request("POST", head.split()[1], body).body
                    if number == 0:
                        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s"
                                           % (len(reply), reply))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        client = server.client()
        client.env["EARMARK_SERVER"] = f"http://127.0.0.1:{listener.getsockname()[1]}"
        client.ok("clock")
        made = client.ok("lease", pool="p", project="a", nodes=1, duration="1h")
        client.restart()
    assert [promise["id"] for promise in server.ok("list")["promises"]] == [made["id"]]


def test_perl(site):
    with Server(site) as server:
        done = subprocess.run(
            ["prove", "-I", "bindings/perl/lib", "bindings/perl/t", "::", server.url, server.admin],
            env={**site.env, "EARMARK_LIBRARY": str(PLAIN_BUILD / "libearmark.so")}, cwd=ROOT,
            capture_output=True, text=True)
        assert "Result: PASS" in done.stdout, done.stdout + done.stderr
        assert server.ok("show", id="42/exp")["state"] == "ended"
