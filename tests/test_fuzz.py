"""A short run of each of the fuzzer's targets, with the same inputs every time."""

import os
import subprocess

import pytest

from harness import BUILD, ROOT

TARGETS = sorted(os.listdir(ROOT / "tests" / "fuzz" / "seeds"))
RUNS = {"requests": 300, "import": 300, "command-line": 500, "maui": 1000, "slurm-conf": 1000,
        "swf": 1000, "http": 1000, "kubeconfig": 1000, "kubernetes": 100,
        "slurm": 1000}  # the slow ones


@pytest.mark.parametrize("target", TARGETS)
def test_fuzz(target):
    runs = RUNS.get(target, 2000)
    done = subprocess.run([ROOT / "tests" / "fuzz" / "run", target, "--runs", str(runs)],
                          capture_output=True, errors="replace")
    assert done.returncode == 0 and f"Done {runs} runs" in done.stderr, done.stderr[-8000:]


@pytest.mark.parametrize("target", ["http", "import", "kubeconfig", "kubernetes", "slurm"])
def test_seeds_are_read_to_their_end(target):
    """One that has fallen behind its reader leads the fuzzer no further than its first fault."""
    done = subprocess.run([ROOT / "tests" / "fuzz" / "run", target, "--seeds"],
                          capture_output=True, errors="replace")
    assert (done.returncode, done.stdout) == (0, ""), done.stderr[-8000:]
    assert "Executed" in done.stderr


def test_every_target_has_seeds():
    listed = subprocess.check_output([BUILD / "tests" / "fuzz" / "fuzz"], encoding="utf-8", env={})
    assert sorted(listed.split()) == TARGETS
