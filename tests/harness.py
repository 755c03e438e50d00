"""Running the sanitized earmark as a user or a program would."""

import calendar
import json
import os
import pty
import subprocess
import termios
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("EARMARK_TEST_BUILD", "build-test")
PROGRAM = str(BUILD / "earmark")
PLAIN_BUILD = ROOT / os.environ.get("EARMARK_PLAIN_BUILD", "build")  # not sanitized
OPTIMISED = str(PLAIN_BUILD / "earmark")  # much quicker to start
EPOCH = 1803859200  # 2027-03-01, a Monday
HOUR, DAY = 3600, 86400
SANITIZERS = {
    "G_SLICE": "always-malloc",
    "G_DEBUG": "fatal-warnings",
    "ASAN_OPTIONS": "exitcode=99:quarantine_size_mb=64",
    "UBSAN_OPTIONS": "halt_on_error=1:exitcode=99:print_stacktrace=1",
}


def real_data(name):
    """A file of real data, which is kept outside the project."""
    path = Path(os.environ.get("EARMARK_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"skipped: the real data has no {name}")
    return path


def seeds(always, in_all):
    """So many seeds for a test, of which all but the first few are exhaustive."""
    return [pytest.param(seed, marks=[pytest.mark.exhaustive] * (seed >= always))
            for seed in range(in_all)]


def utc(seconds):
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def seconds(text):
    return None if text is None else calendar.timegm(time.strptime(text, "%Y-%m-%dT%H:%M:%SZ"))


def environment(**more):
    return {"PATH": f"{BUILD}:{os.environ['PATH']}", "TZ": "UTC", **SANITIZERS, **more}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Site:
    def __init__(self, folder, name="test.db", program=PROGRAM):
        self.program = program
        self.folder = folder
        self.db = folder / name
        self.now = EPOCH
        self.env = environment(HOME=str(folder), EARMARK_DB=str(self.db))
        self.process = None

    def command(self, words):
        clock = [] if self.now is None else ["--now", str(self.now)]
        return [self.program, *clock, *words]

    def run(self, *words, status=0, **options):
        options = {"encoding": "utf-8", "cwd": ROOT, "env": self.env, "timeout": 120, **options}
        done = subprocess.run(self.command(words), capture_output=True, **options)
        assert done.returncode == status, (done.stdout, done.stderr)
        return done

    def start(self, *words, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        return subprocess.Popen(self.command(words), env=self.env, encoding="utf-8",
                                stderr=subprocess.DEVNULL, **options)

    def on_terminal(self, *words, columns=0):
        """All that the command writes, when both its outputs are a terminal."""
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, columns))
        process = subprocess.Popen(self.command(words), env=self.env, cwd=ROOT, stdout=theirs,
                                   stderr=theirs)
        os.close(theirs)
        output = b""
        try:
            while block := os.read(ours, 4096):
                output += block
        except OSError:  # how Linux says that the other end is closed
            pass
        os.close(ours)
        assert process.wait() in (0, 1)
        return output.decode()

    def send(self, line):
        """One line to a batch that stays running, which must answer without waiting for more."""
        self.process = self.process or self.start("batch")
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline())

    def ask(self, op, **fields):
        return self.send(json.dumps({"op": op, "now": self.now, **fields}))

    def ok(self, op, **fields):
        reply = self.ask(op, **fields)
        assert reply["ok"], reply
        return reply

    def restart(self):
        if self.process:
            self.process.communicate()
            assert self.process.returncode in (0, 1, 2, 3)
        self.process = None
