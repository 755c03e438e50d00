"""PostgreSQL over TLS."""

import json
import shutil
import subprocess

import pytest

from postgres import OWNER, Postgres, execute


def certify(folder, name):
    """Makes NAME.key, and NAME.crt for localhost, which is its own authority."""
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", f"/CN={name}", "-addext",
                    "subjectAltName=DNS:localhost", "-keyout", f"{name}.key", "-out",
                    f"{name}.crt"], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def secure():
    server = Postgres()
    certify(server.folder / "data", "server")
    certify(server.folder, "stranger")
    if OWNER:
        shutil.chown(server.folder / "data" / "server.key", **OWNER)
    server.settings["ssl"] = True
    with server:
        yield server


def verified(server, host="localhost", authority="data/server.crt"):
    url = server.new_site().replace("127.0.0.1", host)
    return f"{url}&hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={server.folder / authority}"


def test_a_verified_connection_carries_large_writes_and_outlives_a_restart(site, secure):
    """A pipeline of many records is where TLS's own buffering could leave a wait unanswered."""
    site.env["EARMARK_DB"] = verified(secure) + "&application_name=secured"
    site.ok("pool.add", pool="p", nodes=3000)
    lease = {"op": "lease", "pool": "p", "project": "a", "nodes": 1, "duration": "1h"}
    site.run("batch", input=(json.dumps(lease) + "\n") * 3000)
    assert site.ask(**lease)["error"] == "refused"
    assert execute(secure.url(), "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)"
                                 " WHERE application_name = 'secured' LIMIT 1") == ["t"]
    secure.stop()
    secure.start()
    assert site.ok("verify")["disagreements"] == []
    assert "3000 promises" in site.run("backup", site.db).stdout


@pytest.mark.parametrize("mistake, message", [
    ({"authority": "stranger.crt"}, "certificate verify failed"),
    ({"authority": "absent.crt"}, "does not exist"),
    ({"host": "127.0.0.1"}, "does not match host name"),
])
def test_a_server_that_is_not_proved_gets_nothing(site, secure, mistake, message):
    said = site.run("list", "--db", verified(secure, **mistake), status=3).stderr
    assert message in said and secure.password not in said
    assert execute(secure.url(), f"SELECT 1 FROM pg_tables WHERE schemaname = 'site{secure.sites}'"
                   ) == []


def test_tls_that_is_required_is_not_done_without(site, postgres):
    url = postgres.new_site()
    assert "SSL was required" in site.run("list", "--db", f"{url}&sslmode=require", status=3).stderr
    site.env["PGSSLMODE"] = "require"
    assert "SSL was required" in site.run("list", "--db", url, status=3).stderr
