"""Mail and webhooks, against an SMTP server and an HTTP receiver on loopback."""

import asyncio
import email
import email.policy
import hashlib
import hmac
import http.server
import json
import re
import socket
import sqlite3
import ssl
import subprocess
import threading
from contextlib import ExitStack, closing

import pytest
from aiosmtpd.smtp import SMTP, AuthResult

from harness import DAY, HOUR, wait_for
from serving import Server

BOOKING = {"pool": "p", "project": "lab", "nodes": 1, "start": "+1d", "duration": "1d"}
PLAIN = ["--smtp-plain", "--smtp-from", "earmark@example.org", "--smtp"]


class Mailbox:
    """aiosmtpd, on a port that the kernel chooses."""

    def __init__(self, implicit_tls=None, **options):
        self.mails, self.loop = [], asyncio.new_event_loop()
        self.server = self.loop.run_until_complete(self.loop.create_server(
            lambda: SMTP(self, hostname="localhost", loop=self.loop, **options), "127.0.0.1", 0,
            ssl=implicit_tls))
        port = self.server.sockets[0].getsockname()[1]
        self.url = f"smtp{'s' if implicit_tls else ''}://127.0.0.1:{port}"
        self.thread = threading.Thread(target=self.loop.run_forever)

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients = envelope.rcpt_tos
        self.mails.append(mail)
        return "250 OK"

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.server.close()
        self.loop.close()


class Poster(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.status
        if status == 200:
            self.server.posts.append((self.headers, body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Poster) as mock:
        mock.posts, mock.status = [], 200
        mock.url = f"http://127.0.0.1:{mock.server_port}/hooks/s3cret"
        mock.notices = lambda: [notice for _, body in mock.posts
                                for notice in json.loads(body)["notices"]]
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def lab(pool):
    pool.ok("project.set", project="lab", members=["ann", "bo"])
    return pool


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=mail", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", path, "-out", path],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return path, context


def withdraw(site, name="x", reason="no power", user="ann"):
    site.ok("reserve", **BOOKING, name=name, **{"as": user})
    site.ok("release", id=f"lab/{name}", reason=reason)


def state(site):
    return site.ok("notify.list")["subscriptions"][0]


@pytest.mark.parametrize("implicit", [False, True])
def test_mail_goes_with_tls_and_a_password_in_the_readers_zone(lab, certificate, implicit):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"robot", b"p w"),
                          handled=False)

    path, context = certificate
    (lab.folder / "password").write_bytes(b"\xef\xbb\xbfp w\r\n")
    tls = ({"implicit_tls": context, "auth_require_tls": False} if implicit
           else {"tls_context": context, "require_starttls": True, "auth_required": True})
    lab.ok("notify.add", email="ann@example.org", tz="Asia/Tokyo", **{"as": "ann"})
    name = "é" * 40 + "=?x?q?y?= Bcc: eve@example.org"
    withdraw(lab, name, "a fault\r\nBcc: eve@example.org\r\n.\r\nQUIT")
    with Mailbox(authenticator=check, **tls) as box, Server(
            lab, "--smtp", box.url, "--smtp-from", "earmark@example.org", "--smtp-ca", path,
            "--smtp-user", "robot", "--smtp-password-file", lab.folder / "password"):
        wait_for(lambda: state(lab)["sent"] or state(lab)["failures"])
    mail, = box.mails
    assert (mail.recipients, mail["Bcc"], mail.defects) == (["ann@example.org"], None, [])
    assert mail["Subject"] == f"earmark: lab/{name} withdrawn"
    assert mail["Date"].datetime and mail["Message-ID"].endswith("@example.org>")
    for words in "Tue 2027-03-02 09:00 JST", "a fault", "QUIT", "Book again", "notify remove":
        assert words in mail.get_content()


@pytest.mark.parametrize("has_tls", [False, True])
def test_mail_goes_nowhere_without_tls_that_can_be_trusted(lab, certificate, has_tls):
    lab.ok("notify.add", user="ann", email="ann@example.org")
    with Mailbox(tls_context=certificate[1] if has_tls else None) as box, Server(
            lab, "--smtp", box.url, "--smtp-from", "earmark@example.org"):
        assert re.match("Failed: .*SSL", lab.run("notify", "test", "--user", "ann").stdout)
    assert box.mails == []


def test_a_burst_is_one_message_and_several_servers_send_it_once(lab):
    lab.ok("project.set", project="lab", add=["cy"], leads=["cy"])
    for user in "ann", "bo", "cy":
        lab.ok("notify.add", user=user, email=f"{user}@example.org")
    lab.ok("notify.add", project="lab", email="list@example.org", events=["ending"])
    for number in range(30):
        withdraw(lab, f"x{number}", user="bo" if number == 0 else "ann")
    with Mailbox() as box, ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(Server(lab, *PLAIN, box.url))
        wait_for(lambda: len(box.mails) >= 3)
        assert lab.run("notify", "test", "--project", "lab").stdout.startswith("Sent a test")
    assert sorted((mail["To"], mail.get_content().count("was withdrawn"))
                  for mail in box.mails) == [("ann@example.org", 29), ("bo@example.org", 1),
                                             ("cy@example.org", 30), ("list@example.org", 0)]


def test_on_the_real_clock_what_time_brings_is_sent_without_a_write(site, receiver):
    site.now = None
    site.ok("pool.add", pool="p", nodes=3, notice=HOUR)
    site.ok("notify.add", project="lab", webhook=receiver.url)
    with Server(site):
        site.ok("atomic", requests=[{"op": "reserve", **BOOKING, "start": f"+{HOUR + late}s"}
                                    for late in (1, 2)])
        wait_for(lambda: receiver.posts)
    assert [notice["event"] for notice in receiver.notices()] == ["starting"] * 2
    assert len(receiver.posts) == 1


def test_a_webhook_is_signed_and_its_text_is_no_markup(either, receiver):
    either.ok("pool.add", pool="p", nodes=1)
    either.ok("project.set", project="lab", members=["ann"])
    withdraw(either, "before")
    secret = either.ok("notify.add", project="lab", webhook=receiver.url)["secret"]
    reason = "<!channel> @all *a* _b_ `c` ~d~ [e](http://x) <http://x|f> & my_name\n# g"
    reason += " www.x.example :fire:"
    withdraw(either, reason=reason)
    with Server(either):
        wait_for(lambda: state(either)["sent"])
    (headers, body), = receiver.posts
    time, digest = re.fullmatch(r"t=(\d+),sha256=(\w+)", headers["Earmark-Signature"]).groups()
    assert digest == hmac.new(secret.encode(), f"{time}.".encode() + body,
                              hashlib.sha256).hexdigest()
    text = json.loads(body)["text"]
    assert "&lt;!channel&gt;" in text and "my_name" in text
    assert not re.search(r"[<>*`~\n]|@all|\]\(| _b|://|www\.|:fire:", text)
    notice, = receiver.notices()
    assert notice["id"] == "lab/x" and reason in notice["message"]


def test_a_failure_is_shown_and_retried_and_holds_up_nobody(lab, receiver):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        lab.ok("notify.add", user="ann", webhook=receiver.url)
        lab.ok("notify.add", user="bo", webhook=f"http://127.0.0.1:{deaf.getsockname()[1]}/")
        receiver.status = 302
        with Server(lab) as server:
            withdraw(lab)
            wait_for(lambda: server.gauge("earmark_messages_failed_total"))
            assert server.gauge("earmark_subscriptions_failing") == 1
            assert "the receiver answered 302" in lab.run("notify", "list").stdout
            assert "s3cret" not in json.dumps(lab.ok("notify.list", **{"as": "ann"}))
            receiver.status = 200
            wait_for(lambda: server.gauge("earmark_messages_sent_total"))
            assert [each["failures"] for each in lab.ok("notify.list")["subscriptions"]] == [0, 0]
    assert [notice["id"] for notice in receiver.notices()] == ["lab/x"]


def test_pauses_grow_a_lost_claim_runs_out_and_a_day_is_the_limit(lab):
    def shift(seconds):
        with closing(sqlite3.connect(lab.db)) as db, db:
            db.execute("UPDATE subscription SET next_try = next_try - ?1,"
                       " failing_since = max(failing_since - ?1, 0)", [seconds])

    def claim():
        return lab.ok("notify.claim", mails=1)["deliveries"]

    def pause():
        with closing(sqlite3.connect(lab.db)) as db:
            return db.execute("SELECT next_try - unixepoch() FROM subscription").fetchone()[0]

    lab.ok("notify.add", user="ann", email="ann@example.org")
    withdraw(lab)
    first = claim()
    assert first and claim() == []
    shift(pause())
    pauses = []
    while deliveries := claim():
        assert deliveries == first
        lab.ok("notify.report", subscription=first[0]["subscription"], seq=first[0]["seq"],
               count=1, error="away")
        pauses.append(max(pause(), 0))
        shift(pauses[-1])
    assert pauses[0] <= 2 < pauses[4] < pauses[8] < pauses[-1] <= HOUR
    assert DAY - 60 <= sum(pauses[:-1]) <= DAY + HOUR and state(lab)["dropped"] == 1
    withdraw(lab, "y")
    assert [notice["id"] for notice in claim()[0]["notices"]] == ["lab/y"]


@pytest.mark.parametrize("fields, error", [
    ({"webhook": "http://127.0.0.1:1/", "as": "ann"}, "denied"),
    ({"email": "a@example.org", "user": "bo", "as": "ann"}, "denied"),
    ({"email": "a@example.org", "project": "lab", "as": "ann"}, "denied"),
    ({"email": "a@example.org", "events": ["awaits_approval"], "as": "ann"}, "denied"),
    ({"email": "a@example.org\r\nBcc: b@example.org"}, "invalid"),
    ({"email": "a@example.org\n"}, "invalid"),
    ({"email": "a@example.org, b@example.org"}, "invalid"),
    ({"email": "a@example.org", "events": ["begins"]}, "invalid"),
    ({"webhook": "ftp://127.0.0.1:1/"}, "invalid"),
    ({"webhook": "http://127.0.0.1:1/a b"}, "invalid"),
    ({}, "invalid"),
])
def test_a_bad_subscription_is_turned_down(lab, fields, error):
    assert lab.ask("notify.add", **fields)["error"] == error
    assert lab.ok("notify.list")["subscriptions"] == []


@pytest.mark.parametrize("ending", ["revoked_at = 1", "expires_at = 1"])
def test_an_admin_is_told_of_requests_only_while_they_have_the_token(lab, ending):
    def told_of(name):
        lab.ok("reserve", **BOOKING, name=name, **{"as": "ann"})
        deliveries = lab.ok("notify.claim", mails=1)["deliveries"]
        for sent in deliveries:
            lab.ok("notify.report", subscription=sent["subscription"], seq=sent["seq"], count=1)
        return [notice["id"] for sent in deliveries for notice in sent["notices"]]

    lab.ok("pool.set", pool="p", approval_above=1)
    lab.ok("token.add", user="cy", admin=True)
    lab.ok("notify.add", user="cy", email="cy@example.org", events=["awaits_approval"])
    assert told_of("x") == ["lab/x"]
    with closing(sqlite3.connect(lab.db)) as db, db:
        db.execute(f"UPDATE token SET {ending}")
    lab.ok("token.add", user="cy")
    assert told_of("y") == []


def test_a_proxys_admin_is_told_of_requests_only_while_they_are_one(lab, receiver):
    def told_after(name):
        """The withdrawal shows that the server has got past the request."""
        lab.ok("reserve", **BOOKING, name=name, **{"as": "ann"})
        lab.ok("lease", pool="p", project="own", name=name, nodes=1, duration="1d")
        lab.ok("release", id=f"own/{name}")
        wait_for(lambda: f"own/{name}" in [notice["id"] for notice in receiver.notices()])
        wait_for(lambda: state(lab)["sent"])
        return {notice["id"] for notice in receiver.notices()}

    lab.ok("pool.set", pool="p", approval_above=1)
    lab.ok("project.set", project="own", members=["cy"])
    with Server(lab, "--proxy", "127.0.0.1", "--admins", "cy") as server:
        assert server.request("POST", "/v1/notify.add", {"webhook": receiver.url}, token=None,
                              headers={"X-Remote-User": "cy"}).json["user"] == "cy"
        assert told_after("x") == {"lab/x", "own/x"}
    with Server(lab, "--proxy", "127.0.0.1"):
        assert told_after("y") == {"lab/x", "own/x", "own/y"}


def test_the_servers_own_user_is_told_of_requests(lab, receiver):
    lab.ok("pool.set", pool="p", approval_above=1)
    assert "warnings" not in lab.ok("notify.add", webhook=receiver.url)
    lab.ok("reserve", **BOOKING, name="x", **{"as": "ann"})
    with Server(lab):
        wait_for(receiver.notices)
    assert [notice["event"] for notice in receiver.notices()] == ["awaits_approval"]


def test_requests_go_to_a_project_but_not_to_a_user_who_is_no_admin(lab):
    lab.ok("pool.set", pool="p", approval_above=1)
    wanted = {"events": ["awaits_approval"]}
    lab.ok("notify.add", project="lab", email="lab@example.org", **wanted)
    lab.ok("notify.add", project="other", email="other@example.org", **wanted)
    reply = lab.ok("notify.add", user="cy", email="cy@example.org", **wanted)
    assert "'cy' has no admin's token" in reply["warnings"][0]
    lab.ok("reserve", **BOOKING, name="x", **{"as": "ann"})
    assert [sent["email"] for sent in lab.ok("notify.claim", mails=3)["deliveries"]] == [
        "lab@example.org"]


def test_users_see_and_remove_only_their_own(lab):
    ann = lab.ok("notify.add", email="ann@example.org", **{"as": "ann"})["subscription"]
    assert lab.ok("notify.add", user="ann", email="ann@example.org",
                  events=["broken"])["subscription"] == ann
    assert lab.ok("notify.list", **{"as": "bo"})["subscriptions"] == []
    for op in "notify.remove", "notify.test":
        assert lab.ask(op, subscription=ann, **{"as": "bo"})["error"] == "not_found"
    assert lab.ok("notify.remove", **{"as": "ann"})["subscriptions"][0]["events"] == ["broken"]
    assert lab.ok("notify.list")["subscriptions"] == []


@pytest.mark.parametrize("options, words", [
    (["--smtp", "smtp://127.0.0.1:1"], "--smtp-from"),
    (["--smtp-from", "a@example.org"], "need --smtp"),
    ([*PLAIN, "smtp://u:secret@127.0.0.1:1"], "no user or password"),
    ([*PLAIN, "smtp://127.0.0.1:1", "--smtp-user", "u", "--smtp-password-file", "f"], "clear"),
])
def test_a_server_refuses_unsafe_or_partial_settings(lab, options, words):
    lab.now = None
    assert words in lab.run("serve", "--listen", "127.0.0.1:0", *options, status=2).stderr
