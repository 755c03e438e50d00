"""A throwaway PostgreSQL on loopback, from Debian's package."""

import os
import random
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

# PostgreSQL won't run as root.
OWNER: dict[str, Any] = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}


def program(name: str) -> Path:
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda p: float(p.parts[-3]))


def quiet_port() -> int:
    """Below the ports that the kernel hands out, so that none takes it during a restart."""
    while True:
        with socket.socket() as probe:
            port = random.SystemRandom().randrange(20000, 32000)
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


class Postgres:
    """Unless it is `durable`, what it commits survives its own crash but not the machine's."""

    def __init__(self, durable: bool = False) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="earmark-postgres-"))
        self.port = quiet_port()
        self.password = secrets.token_hex(8)
        self.settings = {"port": self.port, "listen_addresses": "127.0.0.1", "fsync": durable,
                         "unix_socket_directories": ""}
        self.process: subprocess.Popen[bytes] | None = None
        self.env = dict(os.environ)
        self.sites = 0
        (self.folder / "password").write_text(self.password)
        if OWNER:
            shutil.chown(self.folder, **OWNER)
        # Its collation is not that of bytes, as at most sites.
        subprocess.run([program("initdb"), "-D", "data", "-U", "earmark", "--pwfile=password",
                        "--auth=md5", "--encoding=UTF8", "--locale=C", "--locale-provider=icu",
                        "--icu-locale=en-US", "--no-sync"],
                       cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **OWNER)

    def __enter__(self) -> "Postgres":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        """Returns once it takes connections. It may be running already."""
        if self.process:
            return
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [program("postgres"), "-D", "data",
                 *(f"--{name}={value}" for name, value in self.settings.items())],
                cwd=self.folder, stdout=log, stderr=log, env=self.env, **OWNER)
        while subprocess.run([program("pg_isready"), "-q", "-d", self.url()]).returncode:
            assert self.process.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.05)

    def stop(self) -> None:
        """As in a crash: nobody is waited for, and the next start has to recover."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        self.process = None

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://earmark:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_site(self, **settings: str) -> str:
        """The URL of an empty schema, with any further settings for its sessions."""
        self.sites += 1
        settings["search_path"] = f"site{self.sites}"
        execute(self.url(), f"CREATE SCHEMA site{self.sites}")
        return self.url() + "?options=" + "%20".join(f"-c{k}%3D{v}" for k, v in settings.items())


def psql(url: str) -> list[str]:
    return [str(program("psql")), "-XAtq", "-v", "ON_ERROR_STOP=1", "-d", url]


def execute(url: str, sql: str) -> list[str]:
    """The rows, with | between their columns."""
    return subprocess.run([*psql(url), "-c", sql], check=True, stdout=subprocess.PIPE,
                          encoding="utf-8").stdout.splitlines()
