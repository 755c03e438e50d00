"""How a server learns who is asking: tokens, a Unix socket, MUNGE and a proxy. And TLS."""

import http.server
import json
import os
import pwd
import re
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from harness import DAY, Site, seconds, wait_for
from serving import Server, UnixConnection

ME = pwd.getpwuid(os.getuid()).pw_name
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="skipped: it takes root to be another")


def whoami(server, token=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    answer = server.request("GET", "/v1/whoami", token=token, headers=headers)
    return (answer.json["user"], answer.json["admin"]) if answer.status == 200 else answer.status


def test_a_tokens_life(either):
    with Server(either) as server:
        made = server.ok("token.add", user="alice", label="laptop")
        other = server.ok("token.add", user="alice", expires="never")
        assert seconds(made["expires"]) - seconds(made["added"]) == 365 * DAY
        assert other["expires"] is None and made["token"] != other["token"]
        assert whoami(server, made["token"]) == ("alice", False)
        listed = server.post("token.list", made["token"])
        assert {token["token_id"] for token in listed.json["tokens"]} == {
            made["token_id"], other["token_id"]}
        assert b"emk_" not in listed.body

        admins = server.ok("token.list", user="admin")["tokens"][0]["token_id"]
        assert server.post("token.revoke", made["token"], token_id=admins).status == 404
        server.ok("token.revoke", made["token"], token_id=other["token_id"])
        assert "revoked" in server.ask("whoami", other["token"])["message"]
        either.run("token", "revoke", made["token_id"])
        assert whoami(server, made["token"]) == 401
        assert server.ok("token.list", user="alice")["tokens"] == []
        assert [token["state"] for token in
                server.ok("token.list", user="alice", all=True)["tokens"]] == ["revoked"] * 2

        brief = server.ok("token.add", user="bob", duration=1)["token"]
        wait_for(lambda: whoami(server, brief) == 401)
        assert "expired" in server.ask("whoami", brief, now=0)["message"]


def test_no_secret_is_stored_or_logged(server):
    secret = server.ok("token.add", user="alice", key="k")["token"]
    assert server.ok("token.add", user="alice", key="k")["token"] is None
    assert whoami(server, secret) == ("alice", False)
    assert server.request("GET", f"/v1/whoami?token={secret}", token=None).status == 401
    assert secret not in server.ask("token.revoke", token_id=secret)["message"]
    for path in server.site.folder.iterdir():
        assert secret[-20:].encode() not in path.read_bytes(), path


@pytest.fixture
def open_folder():
    """One that every user may reach, with a path short enough for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def as_user(user, *command):
    return subprocess.run(command, user=user, capture_output=True, text=True, check=True).stdout


def test_a_unix_socket_knows_its_peer(pool, open_folder):
    address = f"unix:{open_folder}/s"
    with Server(pool, listen=address) as server:
        assert whoami(server) == (ME, True)
        assert whoami(server, server.token("alice")) == ("alice", False)
        assert whoami(server, X_Forwarded_For="192.0.2.1") == 401
        assert whoami(server, Sec_Fetch_Site="same-origin") == 401
        assert f"You are {ME}, an admin" in server.client(None).run("whoami").stdout
        assert "in use" in pool.run("serve", "--test-clock", "--listen", address, status=3).stderr
        server.kill()
    with Server(pool, "--proxy", f"unix:{ME}", listen=address, token=server.admin) as server:
        assert whoami(server) == 401
        assert whoami(server, X_Remote_User="alice") == ("alice", False)
    assert not (open_folder / "s").exists()


@needs_root
def test_other_users_on_a_unix_socket(site, open_folder):
    with Server(site, "--admins", "daemon", listen=f"unix:{open_folder}/s"):
        ask = "curl", "-s", "--unix-socket", f"{open_folder}/s", "http://localhost/v1/whoami"
        for user, admin in ("nobody", False), ("daemon", True):
            assert json.loads(as_user(user, *ask)) == {
                "ok": True, "user": user, "admin": admin, "projects": []}
        assert "no user with the ID 54321" in as_user(54321, *ask)


class Munge:
    """A throwaway munged, with a key of its own."""

    def __init__(self, folder):
        folder.mkdir()
        key, self.socket = folder / "key", str(folder / "socket")
        key.touch(0o600)
        key.write_bytes(os.urandom(128))
        self.process = subprocess.Popen(
            ["/usr/sbin/munged", "--foreground", f"--key-file={key}", f"--socket={self.socket}",
             f"--pid-file={folder}/pid", f"--seed-file={folder}/seed"], stderr=subprocess.DEVNULL)
        wait_for(lambda: os.path.exists(self.socket) and (folder / "pid").exists())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def header(self, *options, user=None):
        return "MUNGE " + as_user(user, "munge", "-S", self.socket, *(options or ["-n"])).strip()


def test_munge(site, open_folder):
    with (Munge(open_folder / "ours") as ours, Munge(open_folder / "theirs") as theirs,
          Server(site, "--munge-socket", ours.socket) as server):
        credential = ours.header()
        assert whoami(server, Authorization=credential) == (ME, True)
        for bad in credential, theirs.header(), ours.header("-s", "for slurm"), "MUNGE rubbish":
            assert whoami(server, Authorization=bad) == 401

        client = server.client(None)
        client.env["EARMARK_MUNGE_SOCKET"] = ours.socket
        client.ok("pool.add", pool="p", nodes=1)
        assert client.ok("log")["entries"][0]["user"] == ME
        client.restart()
        credential = ours.header()
        ours.__exit__()
        assert whoami(server, Authorization=credential) == 503
        assert "EARMARK_TOKEN is not set, and MUNGE" in client.run("list", status=2).stderr


@pytest.mark.parametrize("lost", [1, 2])
def test_a_write_whose_answer_is_lost_is_not_denied(pool, open_folder, lost):
    """A relay loses the answer to the first lease that has a credential, or to the second."""
    granted = []

    class Relay(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            answer = server.request("POST", self.path, body, None, self.headers)
            granted.extend([answer] * (answer.status == 200))
            self.close_connection = answer.status == 200 and len(granted) == lost
            if not self.close_connection:
                self.send_response_only(answer.status)
                for name, value in answer.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body)

    with (Munge(open_folder / "m") as munge, Server(pool, "--munge-socket", munge.socket) as server,
          http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay):
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        client = server.client(None)
        client.env["EARMARK_SERVER"] = f"http://127.0.0.1:{relay.server_port}"
        client.env["EARMARK_MUNGE_SOCKET"] = munge.socket
        replies = [client.ask("lease", pool="p", project="a", nodes=1, duration="1h")
                   for _ in range(lost)]
        client.restart()
        relay.shutdown()
    assert len(pool.ok("list")["promises"]) == lost
    assert replies[-1]["ok"] if lost == 2 else "may or may not" in replies[-1]["message"]


@needs_root
def test_another_user_by_munge(site, open_folder):
    with Munge(open_folder / "m") as munge, Server(site, "--munge-socket", munge.socket) as server:
        assert whoami(server, Authorization=munge.header(user="nobody")) == ("nobody", False)


def test_only_a_named_proxy_is_believed(site):
    with Server(site, "--proxy", "127.0.0.2/31") as server:
        assert whoami(server, X_Remote_User="alice", X_Forwarded_For="127.0.0.2") == 401
        assert whoami(server, Authorization="MUNGE credential") == 401


def test_a_proxys_groups_count_only_in_the_header_that_is_named_and_for_that_user(site):
    def projects(server, fields=None, token=None, **headers):
        return server.request("POST", "/v1/whoami", fields or {}, token, headers).json["projects"]

    site.ok("project.set", project="lab", groups=["ml lab"])
    alice = {"X-Remote-User": "alice", "X-Groups": "staff, ml lab"}
    with Server(site, "--proxy", "127.0.0.1") as server:
        assert projects(server, **alice) == []
    with Server(site, "--proxy", "127.0.0.1", "--proxy-groups-header", "X-Groups", "--admins",
                "alice") as server:
        assert projects(server, **alice) == ["lab"]
        assert projects(server, **{**alice, "X-Groups": "ml labs,lab"}) == []
        assert projects(server, {"as": "bob"}, **alice) == []
        assert projects(server, token=server.token("bob"), **alice) == []


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    with Server(Site(tmp_path_factory.mktemp("proxied")), "--proxy", "127.0.0.1", "--admins", "eve",
                "--proxy-header", "X-User") as server:
        yield server


def test_a_proxy_names_the_user(proxied):
    assert whoami(proxied, X_User="alice") == ("alice", False)
    assert whoami(proxied, X_User="eve") == ("eve", True)
    assert whoami(proxied, X_User="root") == ("root", False)
    assert whoami(proxied, "the.sign-ons.own", X_User="alice") == ("alice", False)
    assert whoami(proxied, proxied.admin) == ("admin", True)
    assert whoami(proxied) == whoami(proxied, X_Remote_User="alice") == 401
    assert whoami(proxied, X_User="a" * 256) == whoami(proxied, X_User=b"\xff") == 401
    assert whoami(proxied, X_User="eve", x_user="alice") == 401


@pytest.mark.parametrize("headers, status", [
    ({}, 200),
    ({"Sec-Fetch-Site": "same-origin", "Origin": "https://portal.example"}, 200),
    ({"Origin": "http://portal.example", "Host": "portal.example"}, 200),
    ({"Origin": "http://portal.example", "X-Forwarded-Host": "portal.example"}, 200),
    ({"Sec-Fetch-Site": "cross-site"}, 403),
    ({"Sec-Fetch-Site": "same-site"}, 403),
    ({"Origin": "http://portal.example.evil.example", "Host": "portal.example"}, 403),
    ({"Origin": "null"}, 403),
    ({"Content-Type": "text/plain"}, 415),
    ({"Content-Type": "text/plain; application/json"}, 415),
    ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
])
def test_no_other_site_makes_a_browser_act(proxied, headers, status):
    end = proxied.ok("feed")["seq"]
    answer = proxied.request("POST", "/v1/pool.add", {"pool": f"p{end}", "nodes": 1}, None,
                             {"X-User": "eve", **headers})
    assert answer.status == status and "Access-Control-Allow-Origin" not in answer.headers
    assert proxied.ok("feed")["seq"] - end == (status == 200)


def test_a_link_changes_nothing(proxied):
    for method in "GET", "HEAD", "OPTIONS":
        assert proxied.request(method, "/v1/pool.add?pool=x&nodes=1", token=None,
                               headers={"X-User": "eve"}).status == 405


def certificate(folder, name):
    files = folder / f"{name}.pem", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]],
                   check=True, capture_output=True)
    return files


def test_tls(pool):
    cert, key = certificate(pool.folder, "ours")
    with Server(pool, "--tls-cert", cert, "--tls-key", key) as server:
        assert re.fullmatch(r"https://127.0.0.1:\d+", server.url)
        server.ca_file = cert
        assert whoami(server, server.admin) == ("admin", True)
        client = server.client()
        assert "certificate" in client.run("whoami", status=3).stderr
        client.env["EARMARK_CA_FILE"] = str(cert)
        assert "You are admin" in client.run("whoami").stdout
    serve = "serve", "--test-clock", "--listen", "0", "--tls-cert", str(cert)
    assert "has no PRIVATE KEY" in pool.run(*serve, status=2).stderr
    assert "the certificate's own" in pool.run(
        *serve, "--tls-key", str(certificate(pool.folder, "theirs")[1]), status=2).stderr


def test_a_renewed_certificate_is_taken_up_and_a_bad_one_is_not(pool):
    cert, key = certificate(pool.folder, "served")
    new_cert, new_key = certificate(pool.folder, "new")
    expired = subprocess.check_output(
        ["openssl", "x509", "-in", new_cert, "-signkey", new_key, "-days", "-1"])
    first = cert.read_text()
    with Server(pool, "--tls-cert", cert, "--tls-key", key, "--listen",
                f"unix:{pool.folder}/s") as server:
        def shown():
            return ssl.get_server_certificate(("127.0.0.1", int(server.url.split(":")[-1])))

        def is_passed_over(why):
            wait_for(lambda: why in server.log())
            return shown() == first

        server.ca_file = cert
        earlier = server.connect()
        earlier.connect()
        cert.write_bytes(new_cert.read_bytes())
        assert is_passed_over("the certificate's own")
        cert.unlink()
        assert is_passed_over("No such file")
        key.write_bytes(new_key.read_bytes())
        cert.write_bytes(expired)
        assert is_passed_over("has expired")
        cert.write_bytes(new_cert.read_bytes())
        wait_for(lambda: shown() == new_cert.read_text())
        assert whoami(server, server.admin) == ("admin", True)
        for connection in earlier, UnixConnection(f"{pool.folder}/s"):
            connection.request("GET", "/healthz")
            assert connection.getresponse().status == 200
            connection.close()
